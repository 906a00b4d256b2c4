"""The fill command."""

import typer

app = typer.Typer()
