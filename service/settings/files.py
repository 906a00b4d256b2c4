"""Imported files and the inbox."""

from datetime import timedelta

from pydantic import Field, PositiveInt

from service.settings.section import Section


class FileSettings(Section):
    max_megabytes: PositiveInt = 20_000
    """The most that one file may hold once unpacked. Five national years of tidy hours are about 2,000."""
    max_workbook_megabytes: PositiveInt = 1_500
    """The most that one workbook, which is read whole into memory, may hold once unpacked. A national month is 250."""
    run_delay: timedelta = Field(default=timedelta(hours=5), ge=timedelta(0))
    """How long after its start a gridded run counts as available, when the import does not say."""
    model_delays: dict[str, timedelta] = Field(default_factory=dict)
    """`run_delay` for particular models, such as `{ cmaq = "PT17H" }`."""
    quiet_time: timedelta = Field(default=timedelta(seconds=3), ge=timedelta(0))
    """How long a file in the inbox must have been unchanged before it is read."""
    copy_time: timedelta = Field(default=timedelta(minutes=10), ge=timedelta(0))
    """How long an unchanged file in the inbox that looks cut short is waited for before it is set aside."""
