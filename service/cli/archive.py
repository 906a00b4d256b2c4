"""Commands that move tables into and out of the archive."""

import typer

app = typer.Typer()
