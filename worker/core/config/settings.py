"""Settings, from the environment, then `.env`, then the top level of the config file."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

from dotenv.parser import parse_stream
from pydantic import ByteSize, Field, PrivateAttr, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from worker.core import secrets
from worker.core.config.file import Config, is_table
from worker.core.errors import SetupError, did_you_mean
from worker.core.files import read_text, shipped
from worker.core.foreign_json import table

_UNPREFIXED = re.compile(r"redis_url|port|slack_\w+_(token|secret)")
_CREDENTIAL = re.compile(r".*_(TOKEN|SECRET|PASSWORD|API_KEY|SECRET_KEY)")
_REDIS_SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "redis+cluster", "rediss+cluster")


def variable_of(field: str) -> str:
    """The environment variable of a setting."""
    return field.upper() if _UNPREFIXED.fullmatch(field) else f"MOONBUS_{field.upper()}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        alias_generator=variable_of, env_ignore_empty=True, str_strip_whitespace=True, frozen=True
    )

    redis_url: str | None = Field(None, repr=False)
    namespace: str = Field("moonbus", pattern=r"^[\w.:-]{1,64}$")
    handlers: Path | None = None
    model: str | None = None
    model_timeout_seconds: float = Field(300, gt=0, le=3600)
    """Too low cuts long answers off; too high lets a hung server hold a thread."""
    model_silence_seconds: float = Field(60, gt=0, le=3600)
    """Too low gives up on a model that thinks before it writes; too high leaves people at a dead stream."""

    secret_key: str | None = Field(None, repr=False)
    """Signs releases and encrypts OAuth tokens. A worker that has it runs no unsigned Lua from Redis."""
    public_url: str | None = Field(None, pattern=r"^https?://[^\s?#{}/][^\s?#{}]*$")
    """The gateway as browsers reach it. Logins to MCP servers come back there."""

    slack_bot_token: str | None = Field(None, repr=False)
    slack_signing_secret: str | None = Field(None, repr=False)
    slack_app_token: str | None = Field(None, repr=False)
    slack_api_url: str = Field("https://slack.com/api/", pattern=r"^https?://\S+/api/$")

    webhook_token: str | None = Field(None, repr=False)
    grafana_secret: str | None = Field(None, repr=False)
    pagerduty_secret: str | None = Field(None, repr=False)
    github_secret: str | None = Field(None, repr=False)
    incident_channel: str | None = Field(None, pattern=r"^[^\s:]+$")
    """Handlers read it as `config.get("incident_channel")`."""

    host: str = "127.0.0.1"
    port: int = Field(3000, ge=1, le=65535)
    metrics_port: int = Field(9464, ge=0, le=65535)
    console_token: str | None = Field(None, repr=False)
    """Without it, the console makes one up at each start and prints it in its link."""
    console_host: str = "127.0.0.1"
    console_url: str | None = Field(None, pattern=r"^https?://[^\s?#{}/@]+/?$")
    """The console as browsers reach it, if that is not by a loopback address. It refuses any other name."""
    console_show_private: bool = False
    """Whether the console shows what was said in direct messages and private channels."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    concurrency: int = Field(256, ge=1, le=100_000)
    """Too low leaves a worker idle while its runs wait on models; too high costs memory."""
    lease_seconds: float = Field(15, ge=0.5, le=3600)
    """Too low takes runs from a worker that merely paused; too high delays answers after a crash."""
    max_backlog: int = Field(1_000_000, ge=1)
    max_thread_backlog: int = Field(10_000, ge=1)
    """Too low refuses a burst; too high lets a runaway sender fill Redis."""
    run_records: int = Field(1_000_000, ge=0, le=1_000_000)
    """The most run records that are kept. 0 keeps none."""
    run_record_bytes: ByteSize | None = Field(None, ge=100_000)
    """Too low forgets a run before anyone asks about it; too high costs Redis memory."""
    run_record_days: float = Field(14, gt=0, le=400)

    _config: Config = PrivateAttr(default_factory=Config)

    @classmethod
    def load(cls) -> Self:
        """Read all three sources. `.env` also reaches `os.environ`, where model SDKs look for keys."""
        _load_env_file(Path(".env"))
        config = _find_config()
        from_file = _settings_in(config)
        try:
            settings = cls(**from_file)
        except ValidationError as error:
            raise SetupError(_explain(error, config, from_file)) from None
        settings._config = settings._with_own_values(config)
        for name, value in (*from_file.items(), *os.environ.items()):
            if _CREDENTIAL.fullmatch(name):
                secrets.remember(str(value).strip())
        secrets.remember(unquote(urlsplit(settings.redis_url or "").password or ""))
        return settings

    @property
    def config(self) -> Config:
        return self._config

    @contextmanager
    def rereading_config(self) -> Iterator[None]:
        """Read the config file's tables again, and keep them unless the block raises. Settings stay."""
        before, self._config = self._config, self._with_own_values(_find_config())
        try:
            yield
        except BaseException:
            self._config = before
            raise

    @property
    def handlers_folder(self) -> Path:
        if self.handlers is None:
            return Path("handlers") if Path("handlers").is_dir() else shipped("handlers")
        if not self.handlers.is_dir():
            raise SetupError(f"MOONBUS_HANDLERS: {self.handlers} is not a folder")
        return self.handlers

    def require(self, field: str, purpose: str) -> str:
        """The value of a setting that the command cannot do without."""
        value = getattr(self, field)
        if not value:
            raise SetupError(f"{variable_of(field)} is not set; it is needed {purpose}")
        return str(value)

    def _with_own_values(self, config: Config) -> Config:
        """Add the settings that are meant for handlers to the `[handlers]` table."""
        if not self.incident_channel:
            return config
        handlers = table(config.values.get("handlers")) | {"incident_channel": self.incident_channel}
        return Config(config.path, config.values | {"handlers": handlers})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the config file's values arrive as arguments

    @field_validator("redis_url")
    @classmethod
    def _known_scheme(cls, url: str | None) -> str | None:
        if url and urlsplit(url).scheme not in _REDIS_SCHEMES:
            raise ValueError("must start with " + ", ".join(f"{scheme}://" for scheme in _REDIS_SCHEMES))
        return url

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> str:
        return str(level).strip().lower()


def _load_env_file(path: Path) -> None:
    if not path.is_file():
        return
    taken = {name.upper() for name, value in os.environ.items() if value}
    for line in parse_stream(io.StringIO(read_text(path))):
        text = line.original.string  # it includes the blank lines before it
        blank_lines = text.removesuffix(text.lstrip()).count("\n")
        place = f"{path}:{line.original.line + blank_lines}"
        if line.error or (line.key and line.value is None):
            raise SetupError(f"{place}: expected NAME=value")
        if line.key and line.value and line.key.upper() not in taken:
            _set_variable(line.key, re.sub(r"^[“‘](.*)[”’]$", r"\1", line.value), place)


def _set_variable(name: str, value: str, place: str) -> None:
    try:
        os.environ[name] = os.environ[name.upper()] = value
    except UnicodeEncodeError:
        encoding = sys.getfilesystemencoding()
        problem = f"{name} has a character that the locale's encoding ({encoding}) lacks"
        raise SetupError(f"{place}: {problem}; start moonbus with PYTHONUTF8=1 or a UTF-8 locale") from None
    except ValueError as error:
        raise SetupError(f"{place}: no variable can hold this ({error})") from None


def _find_config() -> Config:
    if named := os.environ.get("MOONBUS_CONFIG", "").strip():
        if not Path(named).is_file():
            raise SetupError(f"MOONBUS_CONFIG: {named} is not a file")
        return Config.read(Path(named))
    default = Config()
    return Config.read(default.path) if default.path.is_file() else default


def _settings_in(config: Config) -> dict[str, Any]:
    """The file's top-level settings, written as `model` or as `MOONBUS_MODEL`, by variable name."""
    found = {}
    for key, value in config.values.items():
        name = key.removeprefix("moonbus_")
        if is_table(value):
            continue
        if name in Settings.model_fields:
            found[variable_of(name)] = config.expand(value, key)
        elif name not in _AGENT_KEYS:
            known = (*Settings.model_fields, *_AGENT_KEYS)
            raise SetupError(f'{config.path}: unknown setting "{key}"{did_you_mean(name, known)}')
    return found


_AGENT_KEYS = ("base_url", "api_key_env", "default_agent", "$schema")
"""Top-level keys of the config file that are not settings; the agent's profiles read them."""


def _explain(error: ValidationError, config: Config, from_file: dict[str, Any]) -> str:
    fault = error.errors()[0]
    name = str(fault["loc"][0]).upper()
    source = f" (from {config.path})" if name in from_file and not os.environ.get(name) else ""
    shown = "" if name == "REDIS_URL" or _CREDENTIAL.fullmatch(name) else f", not {fault['input']!r}"
    problem = re.sub(r"^(Value error,|Input|String) ", "", fault["msg"]).split(", unable")[0]
    return f"{name}{source} {problem}{shown}"
