"""Commands for surface maps."""

import typer

app = typer.Typer(name="map", help="Estimate concentrations between the stations.", no_args_is_help=True)
