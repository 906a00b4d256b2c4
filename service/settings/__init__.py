"""Settings: `dustcast.toml` in the home, overridden by `DUSTCAST_<SECTION>__<KEY>`."""

import os
import tomllib
from functools import cached_property
from pathlib import Path

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NestedSecretsSettingsSource,
    SettingsConfigDict,
    SettingsError,
)
from pydantic_settings import PydanticBaseSettingsSource as Source

from ingest.vocabulary.errors import DustcastError
from ingest.vocabulary.regions import Geography, load_geography
from service.settings.daemon import BackupSettings, DaemonSettings, RetentionSettings
from service.settings.desk import DeskSettings, WebhookSettings
from service.settings.feeds import AirKoreaSettings, FeedSettings, GfsSettings, KmaSettings, OpenMeteoSettings
from service.settings.files import FileSettings
from service.settings.filling import FillerSettings, QualitySettings
from service.settings.forecast import ForecastSettings
from service.settings.gate import GateSettings, RegistrySettings
from service.settings.maps import MapSettings
from service.settings.training import TrainingSettings

SETTINGS_FILE = "dustcast.toml"
REGIONS_FILE = "regions.toml"
SIMULATED_MARK = "SIMULATED"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DUSTCAST_", env_nested_delimiter="__", hide_input_in_errors=True)

    home: Path
    forecast: ForecastSettings = Field(default_factory=ForecastSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    registry: RegistrySettings = Field(default_factory=RegistrySettings)
    quality: QualitySettings = Field(default_factory=QualitySettings)
    filler: FillerSettings = Field(default_factory=FillerSettings)
    feeds: FeedSettings = Field(default_factory=FeedSettings)
    airkorea: AirKoreaSettings = Field(default_factory=AirKoreaSettings)
    kma: KmaSettings = Field(default_factory=KmaSettings)
    open_meteo: OpenMeteoSettings = Field(default_factory=OpenMeteoSettings)
    gfs: GfsSettings = Field(default_factory=GfsSettings)
    files: FileSettings = Field(default_factory=FileSettings)
    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)
    maps: MapSettings = Field(default_factory=MapSettings)
    desk: DeskSettings = Field(default_factory=DeskSettings)
    webhook: WebhookSettings = Field(default_factory=WebhookSettings)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: Source,
        env_settings: Source,
        dotenv_settings: Source,
        file_secret_settings: Source,
    ) -> tuple[Source, ...]:
        # systemd hands over the file `airkorea__key` as the credential `dustcast_airkorea__key`.
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        credentials = NestedSecretsSettingsSource(file_secret_settings, folder, secrets_dir_missing="ok")
        return _SectionsFromEnvironment(settings_cls), credentials, init_settings

    @property
    def archive_path(self) -> Path:
        return self.home / "archive.sqlite"

    @property
    def ledger_path(self) -> Path:
        return self.home / "ledger.sqlite"

    @property
    def models_path(self) -> Path:
        return self.home / "models"

    @property
    def products_path(self) -> Path:
        return self.home / "products"

    @property
    def inbox_path(self) -> Path:
        return self.home / "inbox"

    @property
    def simulated(self) -> bool:
        """Whether this is the demo's home, whose every output is marked."""
        return (self.home / SIMULATED_MARK).exists()

    @cached_property
    def geography(self) -> Geography:
        override = self.home / REGIONS_FILE
        return load_geography(override) if override.exists() else load_geography()


class _SectionsFromEnvironment(EnvSettingsSource):
    """Leaves `DUSTCAST_HOME` to the command line, where `--home` outranks it."""

    def __call__(self) -> dict[str, object]:
        return {section: keys for section, keys in super().__call__().items() if section != "home"}


def load_settings(home: Path) -> Settings:
    path = home / SETTINGS_FILE
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        return Settings(**{**stored, "home": home.resolve()})
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise DustcastError(f"Bad setting {faults}. Mend it in {path} or its DUSTCAST_ variable.") from None
    except tomllib.TOMLDecodeError as error:
        raise DustcastError(f"{path} is not valid TOML: {error}.") from None
    except UnicodeDecodeError:
        raise DustcastError(f"{path} or a credential file is not UTF-8 text; save it as UTF-8.") from None
    except SettingsError as error:
        raise DustcastError(f'A DUSTCAST_ variable is not valid: {error}. Write lists like ["a", "b"].') from None
