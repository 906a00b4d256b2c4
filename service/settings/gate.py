"""When a new version may go live, and how long versions are kept."""

from service.settings.section import Section


class GateSettings(Section):
    pass


class RegistrySettings(Section):
    pass
