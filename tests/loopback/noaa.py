"""NOAA's bucket of GFS files and their indexes."""

import re
import struct
import threading
from functools import cache, lru_cache
from itertools import accumulate

import eccodes
import numpy as np
import pandas as pd

from ingest.vocabulary.windows import HOUR
from tests.loopback import world

PUBLISHED_AFTER = 4 * HOUR
NUMBERS = {
    "TMP": (0, 0),
    "RH": (1, 1),
    "UGRD": (2, 2),
    "VGRD": (2, 3),
    "PRES": (3, 0),
    "HGT": (3, 5),
    "HPBL": (3, 196),
    "APCP": (1, 8),
    "DSWRF": (4, 192),
}
LEVELS = {
    "2 mb": (100, 200),
    "850 mb": (100, 85000),
    "925 mb": (100, 92500),
    "surface": (1, 0),
    "2 m above ground": (103, 2),
    "10 m above ground": (103, 10),
}
STATES = [
    ("TMP", "2 mb"),
    *((name, level) for level in ("850 mb", "925 mb") for name in ("HGT", "TMP", "RH", "UGRD", "VGRD")),
    ("PRES", "surface"),
    *((name, "2 m above ground") for name in ("TMP", "RH")),
    *((name, "10 m above ground") for name in ("UGRD", "VGRD")),
]
_encoding = threading.Lock()


class Noaa:
    def __init__(self, whole_globe):
        self.whole_globe = whole_globe
        self.stale_indexes = set()
        """The runs whose indexes point into the middle of messages."""

    def answer(self, path, query, now):
        day, hour, step, index = re.fullmatch(
            r"gfs\.(\d+)/(\d\d)/atmos/gfs\.t\2z\.pgrb2\.0p25\.f(\d+)(\.idx)?", path
        ).groups()
        start = pd.Timestamp(f"{day}T{hour}00")
        if start + PUBLISHED_AFTER > now:
            return 404, "<Error><Code>NoSuchKey</Code></Error>"
        with _encoding:
            lines, content = _file(start, int(step), self.whole_globe)
        if index:
            shift = 40 * (start in self.stale_indexes)
            text = "".join(f"{n}:{at + shift}:d={day}{hour}:{label}:\n" for n, (at, label) in enumerate(lines, 1))
            return 200, text, {"Last-Modified": f"{start + PUBLISHED_AFTER:%a, %d %b %Y %H:%M:%S} GMT"}
        first, last = query["range"].removeprefix("bytes=").split("-")
        return 206, content[int(first) : int(last) + 1 if last else None]


@lru_cache(maxsize=32)
def _file(start, step, whole_globe):
    bucket = (step - 1) // 6 * 6
    fields = [(name, level, None, f"{step} hour fcst") for name, level in STATES]
    fields += [("APCP", "surface", since, f"{since}-{step} hour acc fcst") for since in (bucket, 0)]
    fields += [("DSWRF", "surface", bucket, f"{bucket}-{step} hour ave fcst")]
    fields += [("HPBL", "surface", None, f"{step} hour fcst")]
    messages = [_message(start, step, *field[:3], whole_globe) for field in fields]
    offsets = accumulate(map(len, messages), initial=0)
    lines = [(at, f"{name}:{level}:{period}") for at, (name, level, _, period) in zip(offsets, fields, strict=False)]
    return lines, b"".join(messages)


def _message(start, step, name, level, since, whole_globe):
    valid = [start + step * HOUR]
    value = {
        "TMP": world.temperature(valid)[0] + 273.15,
        "UGRD": world.wind_speed(valid)[0],
        "VGRD": 0,
        "RH": 60,
        "PRES": 100500,
        "HGT": 1400,
        "HPBL": 800,
        "DSWRF": 200,
        "APCP": 0.5 * (step - (since or 0)),
    }[name]
    keys = {
        **dict(zip(("parameterCategory", "parameterNumber"), NUMBERS[name], strict=True)),
        **dict(zip(("typeOfFirstFixedSurface", "scaledValueOfFirstFixedSurface"), LEVELS[level], strict=True)),
        "scaleFactorOfFirstFixedSurface": 0,
        "dataDate": int(f"{start:%Y%m%d}"),
        "dataTime": start.hour * 100,
    }
    if since is not None:
        keys = {"productDefinitionTemplateNumber": 8, **keys, "typeOfStatisticalProcessing": int(name == "APCP")}
    keys["stepRange"] = str(step) if since is None else f"{since}-{step}"
    message = eccodes.codes_new_from_message(_grid(whole_globe))
    for key, setting in keys.items():
        eccodes.codes_set(message, key, setting)
    content = bytearray(eccodes.codes_get_message(message))
    # The grid is packed once, and each field only moves the reference value that the packed ones are counted from.
    struct.pack_into(">f", content, eccodes.codes_get(message, "offsetSection5") + 11, value)
    eccodes.codes_release(message)
    return bytes(content)


@cache
def _grid(whole_globe):
    """A small even field around Korea, or one with the size, packing and roughness of the real ones."""
    north, south, west, east, spacing = (90, -90, 0, 359.75, 0.25) if whole_globe else (40, 32, 123, 132, 1)
    rows, columns = int((north - south) / spacing) + 1, int((east - west) / spacing) + 1
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {"deleteLocalDefinition": 1, "centre": 7, "localTablesVersion": 1, "generatingProcessIdentifier": 96}
    keys |= {
        "Ni": columns,
        "Nj": rows,
        "iDirectionIncrementInDegrees": spacing,
        "jDirectionIncrementInDegrees": spacing,
    }
    for end, latitude, longitude in (("First", north, west), ("Last", south, east)):
        keys |= {f"latitudeOf{end}GridPointInDegrees": latitude, f"longitudeOf{end}GridPointInDegrees": longitude}
    for key, setting in keys.items():
        eccodes.codes_set(message, key, setting)
    values = np.zeros(rows * columns)
    eccodes.codes_set_values(message, values)
    if whole_globe:
        values = np.random.default_rng(0).random(rows * columns) / 500
        values[:2] = 0, 1
        eccodes.codes_set(message, "packingType", "grid_complex_spatial_differencing")
        eccodes.codes_set(message, "bitsPerValue", 14)
        eccodes.codes_set_values(message, values)
    return eccodes.codes_get_message(message)
