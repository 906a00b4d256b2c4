"""Logs, on standard error."""

import logging


def start_logging(prefix: str = "") -> None:
    """Show Dustcast's own progress, and only the warnings of its libraries."""
    logging.basicConfig(format=f"{prefix}%(message)s", force=True)
    for package in ("ingest", "forecasters", "registry", "service"):
        logging.getLogger(package).setLevel(logging.INFO)
