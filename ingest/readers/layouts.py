"""Which reader a table's header calls for."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ingest.archive.batches import Batch
from ingest.readers import airkorea, asos, tidy
from ingest.readers.cells import squash
from ingest.readers.errors import BadFileError
from ingest.readers.options import Options
from ingest.readers.packing import UnknownLayoutError, naming, open_sheets
from ingest.readers.sheets import Sheet

Reader = Callable[[Sheet, Options], Iterator[Batch]]

# The first layout whose headings are all there reads the sheet.
LAYOUTS: list[tuple[set[str], Reader]] = [
    ({"model", "region", "available", "time"}, tidy.read_nwp),
    ({"station", "time"}, tidy.read_observations),
    ({"region", "time"}, tidy.read_regional),
    ({"station", "latitude", "longitude"}, tidy.read_stations),
    ({"station", "address"}, tidy.read_stations),
    ({"station", "region"}, tidy.read_stations),
    ({"권역명", "측정소코드", "측정일시"}, airkorea.read_seoul),
    ({"측정소코드", "측정일시"}, airkorea.read_confirmed),
    ({"측정소명", "측정소주소"}, airkorea.read_station_list),
    ({"날짜", "pm10"}, airkorea.read_web_export),
    ({"지점", "일시"}, asos.read_hours),
    ({"지점", "위도", "경도"}, asos.read_station_list),
]


def read_tables(path: Path, options: Options) -> Iterator[Batch]:
    try:
        with naming(path):
            for sheet in open_sheets(path, _reader, options.limits, lambda share: options.progress(share, 1)):
                if read := _reader(set(map(squash, sheet.header))):
                    yield from read(sheet, options)
    except UnknownLayoutError as error:
        raise BadFileError(
            f"{error}, line 1: no header that Dustcast knows. A tidy table has the columns station,time or region,time "
            "or model,region,available,time or station,latitude,longitude; docs/formats.md lists the other layouts."
        ) from None


def _reader(header: set[str]) -> Reader | None:
    return next((reader for headings, reader in LAYOUTS if headings <= header), None)
