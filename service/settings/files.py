"""Imported files and the inbox."""

from service.settings.section import Section


class FileSettings(Section):
    pass
