"""The forecaster's desk and the webhook."""

from service.settings.section import Section


class DeskSettings(Section):
    pass


class WebhookSettings(Section):
    pass
