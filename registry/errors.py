"""Failures of the registry that an operator can mend."""


class RegistryError(Exception):
    """Its message is one line that names the cause and the remedy."""


class DamagedVersion(RegistryError):
    """A version's files are absent or differ from what was registered."""
