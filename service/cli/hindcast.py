"""The hindcast command."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import Format, FormatOption, settings_of

app = typer.Typer()


class Method(StrEnum):
    default = "default"
    persistence = "persistence"
    climatology = "climatology"
    raw_nwp = "raw-nwp"
    paper_regression = "paper-regression"
    paper_regional = "paper-regional"
    paper_wide_area = "paper-wide-area"


@app.command()
def hindcast(
    context: typer.Context,
    train_until: Annotated[str, typer.Option(metavar="DATE", help="The last day to learn from, Korean time.")],
    first: Annotated[str, typer.Option("--from", metavar="DATE", help="The first day of issues.")],
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last day of issues, included.")],
    issue: Annotated[
        list[int] | None, typer.Option(metavar="HH", help="Only the issue at 03, 09, 15 or 21 h; repeatable.")
    ] = None,
    forecaster: Annotated[Method, typer.Option(help="Dustcast's own, a baseline or a recipe of the paper.")] = (
        Method.default
    ),
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write CSV here; .gz compresses it.")] = None,
    form: FormatOption = Format.csv,
) -> None:
    """Train up to a date and replay later issues, for `verify` to score. Nothing is registered or published.

    Each issue sees only what was stamped before its cutoff, but as corrected in today's archive.

    Example: dustcast hindcast --train-until 2024-12-31 --from 2025-01-01 --to 2025-12-31 --output 2025.csv.gz
    """
    from ingest.vocabulary.windows import ISSUE_HOURS, day_span
    from service.cli.output import progress_bar, report
    from service.jobs.hindcast import hindcast as replay
    from service.tables import write_csv

    until, span = day_span(train_until)[1], (day_span(first)[0], day_span(last)[1])
    with progress_bar("Training") as progress:
        rows = replay(
            settings_of(context), until, span, hours=issue or ISSUE_HOURS, name=forecaster.value, progress=progress
        )
    if output:
        write_csv([rows], output)
    else:
        report(rows, form)
    logging.getLogger(__name__).info(
        "Issues replayed: %d. They used today's archive, with any corrections made since.",
        rows["issued"].nunique(),
    )
