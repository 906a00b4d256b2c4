"""Commands for the model registry."""

import typer

app = typer.Typer(name="registry", help="Inspect model versions and choose which is live.", no_args_is_help=True)
