"""Commands that serve, back up and restore."""

import typer

app = typer.Typer()
