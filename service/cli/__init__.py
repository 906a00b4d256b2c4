"""The command line. Modules here import only Typer until a command runs, so that help is instant."""
