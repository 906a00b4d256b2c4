"""An invented country whose every value is a function of time, so that all the services agree."""

import numpy as np
import pandas as pd

from ingest.vocabulary.regions import load_geography
from ingest.vocabulary.windows import to_seconds

REGIONS = list(load_geography().regions.values())


def air_stations(count):
    """Dealt out over the regions in turn. In the third round, and every fifth after it, they stand by roads."""
    stations = []
    for number in range(count):
        round_, region = number // len(REGIONS), REGIONS[number % len(REGIONS)]
        stations.append(
            {
                "code": str(100001 + number),
                "name": f"{region.korean}{round_ + 1}동",
                "network": "도로변대기" if round_ % 5 == 2 else "도시대기",
                "address": f"{region.addresses[0]} 중앙로 {number}",
                "latitude": round(region.latitude + 0.01 * (round_ % 6), 4),
                "longitude": round(region.longitude + 0.01 * (round_ // 6), 4),
            }
        )
    return stations


def _waves(times, periods):
    hours = np.asarray(to_seconds(pd.DatetimeIndex(times))) / 3600
    return sum(np.sin(2 * np.pi * hours / period) for period in periods)


def pm25(times, number=0):
    scatter = np.sin(np.asarray(to_seconds(pd.DatetimeIndex(times))) * 1.1 + number * 12.9898) * 43758.5453 % 1
    return np.rint(22 * np.exp(0.4 * _waves(times, (67, 113, 251))) * (0.85 + 0.3 * scatter)).astype(int)


def temperature(times):
    return np.round(12 + 4 * _waves(times, (24, 251)), 1)


def wind_speed(times):
    """Always from the west, and weakest when the air is worst."""
    return np.round(4 - _waves(times, (67, 113, 251)), 1)
