"""Gridded model runs as regional six-hour values."""
