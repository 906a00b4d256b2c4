"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from service.settings import Settings

DEFAULT_HOME = Path("~/.local/share/dustcast")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
FromOption = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day, Korean time.")]
ToOption = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day, included.")]


def settings_of(context: typer.Context) -> "Settings":
    """The settings of the home that the command line names."""
    from service.settings import load_settings

    return load_settings(context.obj)
