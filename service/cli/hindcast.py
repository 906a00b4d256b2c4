"""The hindcast command."""

import typer

app = typer.Typer()
