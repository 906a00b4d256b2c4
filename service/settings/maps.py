"""Surface maps."""

from service.settings.section import Section


class MapSettings(Section):
    pass
