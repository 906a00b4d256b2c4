"""Immutable versions of any kind of model, what is live, and who changed that when."""

from registry.store import Registry

__all__ = ["Registry"]
