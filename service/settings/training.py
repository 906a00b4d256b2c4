"""How the forecast models are trained."""

from service.settings.section import Section


class TrainingSettings(Section):
    pass
