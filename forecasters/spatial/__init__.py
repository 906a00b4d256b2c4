"""Interpolation between stations, which gap filling and surface maps share."""
