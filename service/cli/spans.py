"""The days that --from and --to choose."""

import pandas as pd

from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.windows import day_span


def span_of(first: str | None, last: str | None) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    start, end = day_span(first)[0] if first else None, day_span(last)[1] if last else None
    if start and end and start >= end:
        raise DustcastError(f"--from {first} is after --to {last}; swap them.")
    return start, end
