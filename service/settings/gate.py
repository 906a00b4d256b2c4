"""When a new version may go live, and how long versions are kept."""

from pydantic import Field

from service.settings.section import Section


class GateSettings(Section):
    margin: float = Field(default=0.05, ge=0)
    """The share by which a candidate's error may exceed the live version's, overall and on bad days."""

    part_margin: float = Field(default=0.10, ge=0)
    """The same for each area, for winter and for recent weeks, where chance plays a larger part."""

    weeks: int = Field(default=20, ge=7)
    """How many of the latest held-out weeks are scored. One week in eight is held out, so 7 span a year."""

    fewest_days: int = Field(default=5, ge=1)
    """A check with fewer distinct days than this is recorded as untested."""


class RegistrySettings(Section):
    keep: int = Field(default=8, ge=0)
    """The newest versions of each kind that pruning leaves, beside those that are live or needed."""
