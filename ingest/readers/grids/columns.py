"""A NetCDF file's variables at the sampled cells."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from pyproj import Proj

from ingest.readers.grids.points import Sample, sample_grid
from ingest.readers.grids.quantities import converted
from ingest.readers.grids.reduction import Field

Centres = tuple[xr.DataArray, xr.DataArray]
"""The latitude and longitude of a grid's cells."""


@dataclass(frozen=True)
class Columns:
    dataset: xr.Dataset
    axes: tuple[Hashable, ...]
    """The dimensions of the grid's rows and columns."""
    sample: Sample

    @staticmethod
    def at_points(
        dataset: xr.Dataset, latitude: xr.DataArray, longitude: xr.DataArray, points: pd.DataFrame
    ) -> "Columns":
        latitude, longitude = xr.broadcast(latitude, longitude)
        sample = sample_grid(latitude.to_numpy().astype(float), longitude.to_numpy().astype(float), points)
        return Columns(dataset, latitude.dims, sample)

    def pick(self, grid: xr.DataArray) -> xr.DataArray:
        """With a last dimension `point`. Only the box around the points is read."""
        cells = dict(zip(self.axes, (self.sample.rows, self.sample.columns), strict=True))
        box = grid.isel({axis: slice(index.min(), index.max() + 1) for axis, index in cells.items()}).compute()
        picked = box.isel({axis: xr.Variable("point", index - index.min()) for axis, index in cells.items()})
        # Beyond this lie only the fill values of NetCDF and the I/O API.
        return picked.astype(float).where(abs(picked) < 1e30).transpose(..., "point")

    def read(self, variable: str, grid: xr.DataArray, unit: str = "") -> np.ndarray:
        """In the variable's unit, from the file's or else from `unit`."""
        return converted(variable, self.pick(grid).to_numpy(), grid.attrs.get("units") or unit, grid.name)

    def fields(self, variable: str, begins: ArrayLike, ends: ArrayLike, values: np.ndarray) -> list[Field]:
        steps = zip(pd.DatetimeIndex(begins), pd.DatetimeIndex(ends), values, strict=True)
        return [Field(variable, begin, end, self.sample.regions, row) for begin, end, row in steps]


def projected(crs: object, x: np.ndarray, y: np.ndarray, axes: tuple[Hashable, ...]) -> Centres:
    east, north = np.meshgrid(x, y)
    longitude, latitude = Proj(crs)(east, north, inverse=True)
    return xr.DataArray(latitude, dims=axes), xr.DataArray(longitude, dims=axes)
