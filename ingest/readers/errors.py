"""Why a file is not imported."""

from ingest.vocabulary.errors import DustcastError


class BadFileError(DustcastError):
    """The fault is the file's, so other files can still be imported."""


class CutShortError(BadFileError):
    """The file may still be being copied."""


class NeedsStationsError(BadFileError):
    """The file can be read once the archive knows its stations."""
