"""The forecaster's desk and the webhook."""

from datetime import timedelta

from pydantic import Field, SecretStr, field_validator

from service.settings.section import Section


class DeskSettings(Section):
    hosts: list[str] = Field(default_factory=list)
    """Host names, beside localhost and this machine's own, under which the desk answers. Name a reverse proxy here."""


class WebhookSettings(Section):
    url: SecretStr | None = None
    """Where each new issue is announced with a JSON POST. It is treated as a secret. Unset: nothing is sent."""

    secret: SecretStr | None = None
    """Signs each announcement: X-Dustcast-Signature holds `sha256=` and the HMAC of the body."""

    attempts: int = Field(default=4, ge=1, le=10)
    """Tries in a row. After those the daemon tries again every hour, until a newer issue takes over."""

    pause: timedelta = Field(default=timedelta(seconds=2), ge=timedelta(0), le=timedelta(minutes=1))
    """The wait before the second try. It doubles for each later one."""

    timeout: timedelta = Field(default=timedelta(seconds=10), gt=timedelta(0))
    """How long one try waits for the receiver."""

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url
