"""Immutable versions of any kind of model, what is live, and who changed that when."""
