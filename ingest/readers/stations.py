"""What the layouts share in naming and placing stations."""

import re

import numpy as np
from numpy.typing import NDArray

from ingest.readers.cells import Cells
from ingest.vocabulary.variables import NETWORKS

KOREAN_NETWORKS = {
    "도시대기": "urban",
    "도로변대기": "roadside",
    "교외대기": "rural",
    "항만": "port",
    "국가배경농도": "background",
    "국가배경농도(도서)": "background",
}
NETWORK_SPELLINGS = {network: network for network in (*NETWORKS, "unknown")} | KOREAN_NETWORKS


def station_id(text: str) -> str:
    """A code that has been through a column of numbers comes back as 111121.0 or 111,121."""
    number = re.fullmatch(r"(\d+|\d{1,3}(?:,\d{3})+)(?:\.0+)?", text)
    return number[1].replace(",", "") if number else text


def weather_station(number: object) -> str:
    return f"asos-{station_id(str(number))}"


def positions(cells: Cells, name: str) -> NDArray[np.float64]:
    degrees = cells.readings(name)
    limit = 90 if name == "latitude" else 180
    cells.refuse(
        np.abs(degrees) > limit, name, f"is beyond {limit} degrees; check that latitude and longitude are not swapped"
    )
    return degrees
