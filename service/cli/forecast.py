"""Commands that train, issue and audit."""

import typer

app = typer.Typer()
