"""Filling the hours that stations missed."""
