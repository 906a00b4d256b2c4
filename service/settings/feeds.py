"""The live feeds."""

from service.settings.section import Section


class FeedSettings(Section):
    pass


class AirKoreaSettings(Section):
    pass


class KmaSettings(Section):
    pass


class OpenMeteoSettings(Section):
    pass


class GfsSettings(Section):
    pass
