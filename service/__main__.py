"""Run the command line as `python -m service`."""

from service.cli.main import main

main()
