"""Quality control and gap filling."""

from datetime import date
from typing import Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from ingest.vocabulary.variables import OBSERVED
from service.settings.section import Section


class BlockedStation(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    station: str
    """The station's id."""

    variables: list[str] = Field(default_factory=lambda: list(OBSERVED), min_length=1)
    """The variables to distrust; all of them unless given."""

    first_day: date | None = None
    """The first Korean day to distrust; from the start of the archive unless given."""

    last_day: date | None = None
    """The last Korean day to distrust; until further notice unless given."""

    @field_validator("variables")
    @classmethod
    def _are_observed(cls, variables: list[str]) -> list[str]:
        if not set(variables) <= set(OBSERVED):
            raise ValueError(f"choose among {', '.join(OBSERVED)}")
        return variables

    @model_validator(mode="after")
    def _days_are_in_order(self) -> Self:
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise ValueError("last_day is before first_day")
        return self


class QualitySettings(Section):
    blocked: list[BlockedStation] = Field(default_factory=list)
    """Stations whose readings are flagged, such as `[{station = "111121", variables = ["pm25"], first_day =
    2026-03-01, last_day = 2026-03-09}]`. Without variables or days, all are blocked."""

    spike_ratio: float = Field(default=4.0, gt=1)
    """A reading is a spike when it is this many times both the station's last hours and all its neighbours."""


class FillerSettings(Section):
    training_days: int = Field(default=365, ge=60)
    """The filler learns from this many of the archive's newest days."""
