"""How the forecast models are trained."""

from pydantic import Field

from service.settings.section import Section


class TrainingSettings(Section):
    seed: int = Field(default=0, ge=0)
    """The same data and seed give the same models."""

    epochs: int | None = Field(default=None, ge=1)
    """Passes over the training rows, within a fixed bound on time. Unset: the tuned number. Few are for trials only."""
