"""Samples, the sites that they come from, and their readings as a table of times by sites."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.vocabulary.distances import positions_km
from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import DAY, day_of, to_korean, to_seconds

SITE = ["station", "latitude", "longitude"]
KEYS = [*SITE, "time"]
MOST_SITES = 3000
MOST_SITE_TIMES = 50_000_000


class Estimates(NamedTuple):
    mean: NDArray
    sd: NDArray


def covariates_of(samples: pd.DataFrame) -> list[str]:
    return [name for name in samples if name not in (*KEYS, "value")]


def sites_of(samples: pd.DataFrame) -> tuple[NDArray, pd.DataFrame]:
    """Each sample's site number, and the sites. A station that moves is a new site."""
    numbers = samples.groupby(SITE, sort=False).ngroup().to_numpy()
    return numbers, samples[SITE].iloc[np.unique(numbers, return_index=True)[1]].reset_index(drop=True)


def find_sites(samples: pd.DataFrame, sites: pd.DataFrame) -> NDArray:
    """Each sample's row in `sites`, or -1."""
    numbered = sites[SITE].assign(number=np.arange(len(sites)))
    return samples[SITE].merge(numbered, how="left", on=SITE)["number"].fillna(-1).to_numpy(int)


def positions_of(samples: pd.DataFrame) -> NDArray:
    return positions_km(samples["latitude"], samples["longitude"])


def days_of(samples: pd.DataFrame) -> NDArray:
    """The number of the Korean day that holds each sample."""
    return (to_seconds(day_of(pd.DatetimeIndex(samples["time"]))) // DAY.total_seconds()).astype(int)


def calendar_of(samples: pd.DataFrame) -> NDArray:
    """The time of day, week and year, as columns."""
    clock = to_korean(pd.DatetimeIndex(samples["time"]))
    season = 2 * np.pi * clock.day_of_year / 365.25
    return np.column_stack([clock.hour, clock.day_of_week, np.sin(season), np.cos(season)])


def means_by(groups: NDArray, values: NDArray, size: int = 0) -> NDArray:
    """The mean of each numbered group, NaN for an empty one."""
    counts = np.bincount(groups, minlength=size)
    return np.bincount(groups, values, size) / np.where(counts, counts, np.nan)


def split_levels(times: NDArray, sites: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """Values as a level for each time plus an offset for each site.

    Unlike a plain mean, an offset does not depend on the seasons in which its site happened to report.
    """
    offsets = np.zeros(sites.max() + 1)
    for _ in range(6):
        levels = means_by(times, values - offsets[sites])
        offsets = means_by(sites, values - levels[times])
    return levels, offsets


@dataclass(frozen=True)
class Panel:
    """Where each known sample falls among the rising times and the sites."""

    times: pd.Index
    sites: pd.DataFrame
    time_numbers: NDArray
    site_numbers: NDArray

    def spread(self, values: NDArray) -> NDArray:
        """The samples' values as (time, site), with repeats averaged and NaN for none."""
        shape = len(self.times), len(self.sites)
        return means_by(self.time_numbers * shape[1] + self.site_numbers, values, shape[0] * shape[1]).reshape(shape)

    def find_times(self, samples: pd.DataFrame) -> NDArray:
        """Each sample's place among the times, or -1."""
        return self.times.get_indexer(samples["time"])


def panel_of(known: pd.DataFrame) -> Panel:
    time_numbers, times = pd.factorize(known["time"], sort=True)
    site_numbers, sites = sites_of(known)
    if len(sites) > MOST_SITES or len(sites) * len(times) > MOST_SITE_TIMES:
        raise DustcastError(
            f"Readings at {len(sites):,} sites and {len(times):,} times are past the limit of {MOST_SITES:,} sites and "
            f"{MOST_SITE_TIMES:,} site-times; split the table by area or period."
        )
    return Panel(times, sites, time_numbers, site_numbers)


def thinned(count: int, most: int) -> NDArray:
    """At most `most` of the numbers below `count`: rising, without a rhythm, and the same every time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
