"""The daemon, retention and backups."""

from service.settings.section import Section


class DaemonSettings(Section):
    pass


class RetentionSettings(Section):
    pass


class BackupSettings(Section):
    pass
