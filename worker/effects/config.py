"""The `config` module: what handlers may read of their surroundings, at load time or in a run."""

import asyncio
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from worker.core import data
from worker.core.config.file import Config
from worker.core.data import Json
from worker.core.errors import Failure, Misuse, SetupError
from worker.core.folder import Folder
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.effects.summaries import LOOK_UP
from worker.lua.program import Program

_MAX_READ_BYTES = 1024 * 1024


class ConfigFeature(Feature):
    lua_module = Path(__file__).with_suffix(".lua")
    summaries = dict.fromkeys(("config.get", "config.read", "config.git"), LOOK_UP)

    @staticmethod
    def read_while_loading(config: Config, folder: Folder, name: str, arguments: dict[str, Json]) -> Json:
        return ConfigReader(config, folder)(name, arguments)

    def effects(self, program: Program) -> Mapping[str, Effect]:
        reader = ConfigReader(self.settings.config, program.files)
        return {
            "config.get": partial(_get, reader),
            "config.read": partial(_from_disk, reader, "config.read"),
            "config.git": partial(_from_disk, reader, "config.git"),
        }


class ConfigReader:
    """Does the reading, which a run puts behind its journal."""

    def __init__(self, config: Config, folder: Folder) -> None:
        self._config = config
        self._files = folder
        self._folder = folder.path

    def __call__(self, name: str, arguments: dict[str, Json]) -> Json:
        if name == "config.get":
            return self.expanded(arguments["key"], self.as_written(arguments["key"]))
        return self._read(arguments["path"]) if name == "config.read" else self._git()

    def as_written(self, key: str) -> Json:
        """The value under `[handlers]`, by its name or a dotted path, with `${VAR}` still in it."""
        value = self._config.values.get("handlers")
        for part in [key] if isinstance(value, dict) and key in value else key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return data.loads(data.dumps(value))  # TOML has dates

    def expanded(self, key: str, value: Json) -> Json:
        try:
            return self._config.expand(value, f"handlers.{key}")
        except SetupError as error:
            raise Misuse(f"config.get: {error}") from None

    def _read(self, name: str) -> str:
        folder, asked = self._folder.resolve(), self._folder / name.replace("\0", "")
        if (text := self._files.held(asked)) is not None:
            return text
        path = asked.resolve()
        if not path.is_relative_to(folder) or path.name.lower().startswith(".env"):
            raise Failure(f"config.read: {name} is not a file under the handlers folder", "denied")
        if self._files.never_had(asked) or not path.is_file():
            raise Failure(f"config.read: there is no file {name} in the handlers folder", "not_found")
        try:
            return self._files.read(asked, _MAX_READ_BYTES)
        except SetupError as error:
            raise Failure(f"config.read: {error}") from None

    def _git(self) -> dict[str, Json]:
        facts = {"is_repo": False, "working_dir": str(self._folder.resolve())}
        if self._ask_git("rev-parse", "--is-inside-work-tree") != "true":
            return facts
        branch, commit = self._ask_git("branch", "--show-current"), self._ask_git("rev-parse", "HEAD")
        return facts | {"is_repo": True, "branch": branch, "commit": commit}

    def _ask_git(self, *question: str) -> str:
        try:
            command = ["git", *question]
            return subprocess.run(
                command, cwd=self._folder, capture_output=True, text=True, timeout=2, check=True
            ).stdout.strip()
        except (OSError, subprocess.SubprocessError):
            return ""


async def _get(reader: ConfigReader, call: Call, arguments: dict[str, Json]) -> Json:
    key = arguments["key"]

    async def read() -> Json:
        return reader.as_written(key)

    # Variables are put in after the journal, so that their values never reach Redis.
    return reader.expanded(key, await call.scope.once("config.get", key, read))


async def _from_disk(reader: ConfigReader, name: str, call: Call, arguments: dict[str, Json]) -> Json:
    return await call.scope.once(name, arguments, partial(asyncio.to_thread, reader, name, arguments))
