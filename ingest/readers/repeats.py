"""Rows that a file gives twice."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from ingest.readers.errors import BadFileError

# Fingerprints wait on disk in this many piles, and only one pile is in memory at a time.
PILES = 64
FINGERPRINT = np.dtype([("key", "u8"), ("content", "u4"), ("line", "u4")])


def without_repeats(source: str, parts: Iterable[pd.DataFrame], keys: list[str]) -> Iterator[pd.DataFrame]:
    """Pass on rows that are indexed by line, and at their end refuse two with the same keys and other values."""
    with ExitStack() as stack:
        piles = [stack.enter_context(SpooledTemporaryFile(1 << 18)) for _ in range(PILES)]
        for rows in parts:
            prints = _fingerprints(rows, keys)
            chosen = (prints["key"] % PILES).astype(np.uint8)
            ends = np.bincount(chosen, minlength=PILES).cumsum()[:-1]
            for pile, share in zip(piles, np.split(prints[np.argsort(chosen, kind="stable")], ends), strict=True):
                pile.write(share.tobytes())
            repeated = pd.Index(prints["key"]).duplicated()
            yield (rows[~repeated] if repeated.any() else rows).reset_index(drop=True)
        conflicts = []
        for pile in piles:
            pile.seek(0)
            conflicts += _first_conflict(np.frombuffer(pile.read(), FINGERPRINT))
    if conflicts:
        later, earlier = min(conflicts)
        raise BadFileError(
            f"{source}, line {later}: the same {' and '.join(keys)} as line {earlier}, with other values; "
            "remove the wrong one of these duplicates."
        )


def _fingerprints(rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
    prints = np.empty(len(rows), FINGERPRINT)
    prints["key"] = hash_pandas_object(rows[keys], index=False)
    prints["content"] = hash_pandas_object(rows.drop(columns=keys), index=False)
    prints["line"] = rows.index
    return prints


def _first_conflict(prints: np.ndarray) -> list[tuple[int, int]]:
    prints = prints[pd.Index(prints["key"]).duplicated(keep=False)]
    prints = prints[np.argsort(prints["key"], kind="stable")]
    earlier, later = prints[:-1], prints[1:]
    clash = (earlier["key"] == later["key"]) & (earlier["content"] != later["content"])
    return sorted(zip(later["line"][clash].tolist(), earlier["line"][clash].tolist(), strict=True))[:1]
