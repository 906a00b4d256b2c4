"""Measurements, run as `python -m benchmarks.NAME`, with the libraries set up as the command sets them up."""

from service.environment import tame_libraries

tame_libraries()
