"""Filling and scoring anyone's own table, without a home."""
