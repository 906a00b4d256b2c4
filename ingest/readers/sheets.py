"""Delimited text and workbooks as sheets: title rows, a header, and cells in stretches of bounded size."""

import csv
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import reduce
from itertools import chain, islice
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from python_calamine import CalamineWorkbook

from ingest.readers.cells import Cells, clean, squash
from ingest.readers.errors import BadFileError

log = logging.getLogger(__name__)

BLOCK_BYTES = 16 << 20
BLOCK_ROWS = 50_000
HEADER_WITHIN = 30
MOST_COLUMNS = 1000
SEPARATORS = ",;\t|"

IsHeader = Callable[[set[str]], object]
"""Whether these squashed headings are those of a table that the caller can read."""

Stretch = tuple[np.ndarray, list[pa.Array]]


@dataclass(frozen=True)
class Sheet:
    source: str
    titles: list[str]
    header: list[str]
    header_line: int
    stretches: Iterator[Stretch]
    separator: str = ","

    def refuse(self, cause: str) -> BadFileError:
        return BadFileError(f"{self.source}, line {self.header_line}: {cause}.")

    def find(self, spellings: dict[str, str]) -> dict[str, int]:
        """The position of each column that has one of these headings, under the name that the heading maps to."""
        known = {squash(heading): name for heading, name in spellings.items()}
        return self.positions([known.get(squash(heading)) for heading in self.header])

    def positions(self, names: Sequence[str | None]) -> dict[str, int]:
        for name in filter(None, names):
            if names.count(name) > 1:
                raise self.refuse(f"two columns hold {name}; remove one")
        return {name: position for position, name in enumerate(names) if name}

    def cells(self, positions: dict[str, int]) -> Iterator[Cells]:
        """The chosen columns, without blank rows, comments and repeats of the header."""
        for lines, columns in self.stretches:
            chosen = {name: columns[position] for name, position in positions.items()}
            cells = Cells(self.source, lines, chosen, self.separator).where(self._holds_data(columns))
            if len(cells.lines):
                yield cells

    def _holds_data(self, columns: list[pa.Array]) -> np.ndarray:
        first = next(position for position, heading in enumerate(self.header) if heading)
        leading = pc.utf8_trim(columns[first].fill_null(""), " \t\xa0\ufeff")
        alone = reduce(pc.and_, (column.is_null() for column in columns[first + 1 :]), pa.scalar(True))
        blank = pc.and_(alone, pc.or_(pc.equal(leading, ""), pc.starts_with(leading, "#")))
        return ~pc.or_(blank, pc.equal(pc.utf8_trim(leading, '"'), self.header[first])).to_numpy(zero_copy_only=False)


def decode(data: bytes, errors: str = "strict") -> str:
    """Korean providers write UTF-8 or CP949."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp949", errors)


def text_sheets(source: str, file: IO[bytes], is_header: IsHeader) -> Iterator[Sheet]:
    blocks = _blocks(source, file)
    _, text = next(blocks, (1, ""))
    top = text.split("\n", HEADER_WITHIN)
    for number, line in enumerate(top[:HEADER_WITHIN]):
        for separator in SEPARATORS:
            header = [clean(cell) for _, row in _rows(source, number + 1, line, separator) for cell in row]
            if _is_header(header, is_header):
                body = chain([(number + 2, "\n".join(top[number + 1 :]))], blocks)
                stretches = (_split(source, *block, separator, header) for block in body if block[1])
                yield Sheet(source, top[:number], header, number + 1, stretches, separator)
                return


def workbook_sheets(
    source: str, file: IO[bytes], is_header: IsHeader, progress: Callable[[float], None]
) -> Iterator[Sheet]:
    book = CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        page = book.get_sheet_by_name(name, load_merged_cells=False)
        if not page.height:
            continue
        rows = page.iter_rows()
        titles: list[str] = []
        for number, row in enumerate(islice(rows, HEADER_WITHIN), 1):
            header = [clean(_cell_text(cell) or "") for cell in row]
            if _is_header(header, is_header):
                stretches = _stretches(rows, number + 1, page.total_height + 1, progress)
                yield Sheet(f"{source}, sheet {name}", titles, header, number, stretches)
                break
            titles.append(" ".join(header))
        else:
            log.warning("%s: left out sheet %r, which has no header that Dustcast knows.", source, name)


def _is_header(row: list[str], is_header: IsHeader) -> bool:
    return len(row) <= MOST_COLUMNS and bool(is_header(set(map(squash, row))))


def _blocks(source: str, file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """Whole rows of text, with the number of their first line."""
    line = 1
    while data := file.read(BLOCK_BYTES):
        rest = file.readline(BLOCK_BYTES)
        if len(rest) == BLOCK_BYTES:
            raise BadFileError(f"{source} has a line longer than {BLOCK_BYTES >> 20} MB, so it is not a table.")
        data += rest
        # A quoted cell may run over the end of a line.
        for _ in range(HEADER_WITHIN):
            if b'"' in data and data.count(b'"') % 2:
                data += file.readline(BLOCK_BYTES)
        try:
            text = decode(data)
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise BadFileError(f"{source}, line {line}: not UTF-8 or CP949 text; save it as UTF-8 CSV.") from None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        yield line, text
        line += text.count("\n")


def _split(source: str, line: int, text: str, separator: str, header: list[str]) -> Stretch:
    """Arrow splits text that has one full row to a line; the rest needs the slower module that counts lines."""
    names = [str(position) for position in range(len(header))]
    with suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        if len(table) == text.count("\n") + (not text.endswith("\n")) and not text.count('"') % 2:
            return line + np.arange(len(table)), [column.combine_chunks() for column in table.columns]
    rows = {number: _fitted(source, number, row, header) for number, row in _rows(source, line, text, separator, True)}
    return np.array(list(rows)), _columns(rows.values())


def _rows(source: str, line: int, text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    read = 0
    try:
        for row in reader:
            yield line + read, row
            read = reader.line_num
    except csv.Error as error:
        raise BadFileError(f"{source}, line {line + read}: not valid CSV ({error}); check its quotes.") from None


def _fitted(source: str, line: int, row: list[str], header: list[str]) -> list[str]:
    """A row with cells to spare or too few cannot say which value belongs to which column."""
    width = len(header)
    if not "".join(row).strip(" \t\x1a") or row[0].startswith("#"):
        return [""] * width
    if any(header[len(row) :]) or "".join(row[width:]).strip():
        raise BadFileError(f"{source}, line {line}: {len(row)} cells under {width} headings; mend or remove the row.")
    return (row + [""] * width)[:width]


def _stretches(rows: Iterator[list], line: int, height: int, progress: Callable[[float], None]) -> Iterator[Stretch]:
    while block := list(islice(rows, BLOCK_ROWS)):
        yield line + np.arange(len(block)), _columns(block)
        line += len(block)
        progress(min(line / height, 1))


def _columns(rows: Iterable[list]) -> list[pa.Array]:
    columns = map(pd.factorize, np.array(list(rows), dtype=object).T)
    return [pa.array(map(_cell_text, distinct), pa.string()).take(codes) for codes, distinct in columns]


def _cell_text(cell: object) -> str | None:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, date):
        # A spreadsheet keeps a time as a fraction of a day, which can fall just short of the second.
        return pd.Timestamp(cell).round("s").isoformat()
    return str(cell) or None
