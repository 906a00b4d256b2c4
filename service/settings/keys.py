"""Which settings are secret."""

from operator import attrgetter
from typing import get_args

from pydantic import SecretStr

from service.settings import Settings

SECRET_SETTINGS = [
    f"{section}.{name}"
    for section, outer in Settings.model_fields.items()
    for name, field in getattr(outer.annotation, "model_fields", {}).items()
    if SecretStr in (field.annotation, *get_args(field.annotation))
]


def keys_found(settings: Settings) -> list[str]:
    """The names of the secret settings that have a value."""
    return [name for name in SECRET_SETTINGS if attrgetter(name)(settings)]
