"""Quality control and gap filling."""

from service.settings.section import Section


class QualitySettings(Section):
    pass


class FillerSettings(Section):
    pass
