"""What a check finds, and how a message about the config file gets its line."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from worker.core.files import read_text

_AT_A_LINE = re.compile(r"[\s(]*(?:at |: )line (\d+),? column \d+.*?(?=;|$)")
_KEY = re.compile(r'(?:unknown (?:setting|table) ["\[])?([\w$.*?-]+)')
_CONFIG_FILE = re.compile(r"(.+?\.(?:toml|json)): (.*)", re.DOTALL | re.IGNORECASE)
_SETTING = re.compile(r"(?:MOONBUS_)?(\w+) \(from (.+?)\)")


@dataclass(frozen=True, slots=True)
class Fault:
    text: str
    """Starts with `file:line:` where there is one."""
    is_certain: bool = True
    """Otherwise it is a warning."""

    @classmethod
    def of(cls, error: Exception | str, *, is_certain: bool = True) -> Self:
        return cls(_with_line(str(error)), is_certain)

    def __str__(self) -> str:
        return self.text if self.is_certain else self.text.replace(": ", ": warning: ", 1)


def key_in(message: str) -> list[str]:
    """The path of the config key that a message is about, or none."""
    about = _CONFIG_FILE.fullmatch(message)
    key = about and _KEY.match(about[2])
    return key[1].split(".") if key else []


def line_of(path: Path, key: list[str]) -> int | None:
    """The line of the deepest part of `key` in the file. TOML and JSON both name the parts in order."""
    text, at = re.sub(r"(?m)^\s*?#.*", lambda comment: "\n" * comment[0].count("\n"), read_text(path)), None
    for part in key:
        pattern = re.compile(
            rf"(?:^|[\[{{,.])[ \t]*[\"']?(?:moonbus_)?({re.escape(part)})[\"']?\s*[=:.\]]", re.I | re.M
        )
        if found := pattern.search(text, at or 0):
            at = found.end(1)
    return None if at is None else text.count("\n", 0, at) + 1


def _with_line(message: str) -> str:
    if setting := _SETTING.match(message):
        message = f"{setting[2]}: {setting[1].lower()}{message[setting.end() :]}"
    about = _CONFIG_FILE.fullmatch(message)
    if not about or not Path(about[1]).is_file() or about[2].startswith(("byte ", "larger ")):
        return message
    if syntax := _AT_A_LINE.search(about[2]):
        return f"{about[1]}:{syntax[1]}: {about[2].replace(syntax[0], '')}"
    line = line_of(Path(about[1]), key_in(message))
    return f"{about[1]}:{line}: {about[2]}" if line else message
