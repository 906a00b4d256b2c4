"""What the layouts share in naming and placing stations."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.archive.batches import Batch, Rank
from ingest.readers.cells import Cells
from ingest.readers.repeats import without_repeats
from ingest.readers.sheets import Sheet
from ingest.vocabulary.variables import NETWORKS, UNKNOWN_NETWORK

KOREAN_NETWORKS = {
    "도시대기": "urban",
    "도로변대기": "roadside",
    "교외대기": "rural",
    "항만": "port",
    "국가배경농도": "background",
    "국가배경농도(도서)": "background",
}
NETWORK_SPELLINGS = {network: network for network in (*NETWORKS, UNKNOWN_NETWORK)} | KOREAN_NETWORKS

Rows = Callable[[Cells], pd.DataFrame]


def station_id(text: str) -> str:
    """A code that has been through a column of numbers comes back as 111121.0."""
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def weather_station(number: object) -> str:
    return f"asos-{number}"


def numbered(cells: Cells, name: Callable[[str], str] = str) -> pd.Series:
    """A provider numbers its stations, and a spreadsheet may have grouped the digits."""

    def named(text: str) -> str | None:
        number = re.fullmatch(r"(\d+|\d{3}[,. ]\d{3})(\.0+)?", text)
        return name(re.sub(r"\D", "", number[1])) if number else None

    ids = cells.texts("station", named)
    cells.refuse(ids.isna(), "station", "is not a station's number; mend or remove the row")
    return ids


def positions(cells: Cells, name: str) -> NDArray[np.float64]:
    degrees = cells.readings(name)
    limit = 90 if name == "latitude" else 180
    cells.refuse(
        np.abs(degrees) > limit, name, f"is beyond {limit} degrees; check that latitude and longitude are not swapped"
    )
    return degrees


def observed(sheet: Sheet, columns: dict[str, int], hours: Rows, stations: Rows, rank: Rank) -> Iterator[Batch]:
    """The hours of a provider's sheet, after the stations that it describes beside them."""
    mentioned: list[pd.DataFrame] = []

    def parts() -> Iterator[pd.DataFrame]:
        for cells in sheet.cells(columns):
            mentioned.append(stations(cells.where(~cells.texts("station").duplicated().to_numpy())))
            yield hours(cells)

    for rows in without_repeats(sheet.source, parts(), ["station", "time"]):
        yield Batch("stations", mentioned.pop(), Rank.PROVISIONAL)
        yield Batch("observations", rows, rank)
