import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio.transform import Affine

from ingest.rasters import CRS, mean_around, shares_around
from ingest.vocabulary.errors import DustcastError

# In the west half, on the line between the halves, in the part without data, and outside.
POINTS = Transformer.from_crs(4326, CRS, always_xy=True).transform(
    np.array([127.02, 127.05, 127.08, 128.0]), np.array([37.08, 37.08, 37.02, 37.08])
)


def halves(path, west, east, crs="EPSG:4326"):
    band = np.where(np.arange(100) < 50, west, east) * np.ones((100, 1))
    band[60:] = 255
    place = {"crs": crs, "transform": Affine(0.001, 0, 127, 0, -0.001, 37.1), "nodata": 255}
    with rasterio.open(path, "w", "GTiff", 100, 100, 1, dtype=np.result_type(west).name, **place) as file:
        file.write(band, 1)
    return path


def test_means_leave_out_what_has_no_data(tmp_path):
    means = mean_around(halves(tmp_path / "height.tif", np.int16(0), 100), *POINTS)
    assert means[0] == 0
    assert 35 < means[1] < 65
    assert np.isnan(means[2:]).all()


def test_shares_of_classes(tmp_path):
    shares = shares_around(halves(tmp_path / "cover.tif", np.uint8(0), 50), *POINTS)
    assert list(shares) == [0, 50]
    np.testing.assert_allclose(shares[50], [0, 0.5, np.nan, np.nan], atol=0.11)


def test_unusable_rasters_are_named(tmp_path):
    (tmp_path / "text.tif").write_text("no")
    with pytest.raises(DustcastError, match="cannot be read as a raster"):
        mean_around(tmp_path / "text.tif", *POINTS)
    with pytest.raises(DustcastError, match="projection"):
        mean_around(halves(tmp_path / "lost.tif", 1.0, 2, crs=None), *POINTS)
    with pytest.raises(DustcastError, match="not class codes"):
        shares_around(halves(tmp_path / "ndvi.tif", 0.25, 0.5), *POINTS)
    with pytest.raises(DustcastError, match="covers the map"):
        mean_around(tmp_path / "ndvi.tif", POINTS[0][3:], POINTS[1][3:])
