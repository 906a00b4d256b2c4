"""Commands that run and check the feeds."""

import typer

app = typer.Typer()
