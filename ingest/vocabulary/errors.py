"""The failure that a user can mend."""


class DustcastError(Exception):
    """Its message is one line that names the cause and the remedy."""
