"""Settings, read from the environment. Each is declared once, with its help."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from driftgauge.errors import InputError
from driftgauge.tables import Limits

PREFIX = "DRIFTGAUGE_"


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    data_dir: Path = Field(Path("driftgauge-data"), description="The folder for the SQLite database and the admin key.")
    database_url: SecretStr | None = Field(
        None, description="A SQLite or PostgreSQL URL. By default SQLite, in the data folder."
    )
    api_key: SecretStr | None = Field(
        None, description="The admin key. By default the first start makes and saves one."
    )
    tick_seconds: float = Field(0.5, gt=0, le=60, description="How often the scheduler looks for due work.")
    check_threads: int = Field(4, ge=0, le=64, description="How many monitors are checked at once. With 0, none is.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least level that is logged."
    )

    @field_validator("api_key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else None
        if text is not None and not (text and text.isascii() and text.isprintable()):
            raise ValueError("it must be printable ASCII")
        return SecretStr(text) if text else None


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{PREFIX}{str(error['loc'][0]).upper()} is wrong: {error['msg']}.") from None
