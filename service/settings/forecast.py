"""What an issue covers and which models feed it."""

from datetime import timedelta

from pydantic import Field

from service.settings.section import Section


class ForecastSettings(Section):
    windows: int = Field(default=10, ge=10, le=12)
    """Six-hour windows per issue. With 12, every issue reaches the end of the day after tomorrow."""

    weather_models: list[str] = Field(default_factory=list)
    """Weather models in order of preference. Empty: the one with the longest archive."""

    chemistry_models: list[str] = Field(default_factory=list)
    """Chemistry models in order of preference. Empty: the one with the longest archive."""

    late_after: timedelta = Field(default=timedelta(minutes=30), gt=timedelta(0))
    """An issue made this long after its time is marked late."""
