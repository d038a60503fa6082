"""Runs Lua against `Program` itself, for what needs no bus: the sandbox, its caps and its values."""

import itertools

import pytest

from worker.core.errors import LuaError
from worker.core.folder import Folder
from worker.lua.program import Program
from worker.lua.state import Meter
from worker.runtime.features import LUA_MODULES


class EchoHost:
    """Answers each effect with its arguments, unless `perform` is replaced."""

    def __init__(self, seed="run/1", now=1_700_000_000.5):
        self.seed, self.now, self.printed = seed, now, []

    def print(self, text):
        self.printed.append(text)

    async def perform(self, name, arguments):
        return arguments


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.load({})

    def load(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.host, self._scripts = EchoHost(), itertools.count()
        self.program = Program(
            Folder(self.folder), LUA_MODULES, lambda name, arguments: {"region": "eu"}.get(arguments["key"])
        )
        return self.program

    def script(self, source):
        path = self.folder / "scripts" / f"s{next(self._scripts)}.lua"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return self.program.script(path)

    async def call(self, function, *arguments, meter=None):
        return await self.program.call(function, arguments, self.host, meter or Meter())

    async def run(self, source, *arguments):
        return await self.call(self.script(source), *arguments)

    async def error(self, source):
        with pytest.raises(LuaError) as raised:
            await self.run(source)
        return raised.value.message


@pytest.fixture
def lua(tmp_path):
    return Sandbox(tmp_path / "handlers")


@pytest.fixture(scope="module")
def shared_lua(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("lua") / "handlers")
