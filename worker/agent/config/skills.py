"""The parts of a prompt that live in files: skills, and the project's AGENTS.md."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from worker.core import data
from worker.core.errors import SetupError, did_you_mean
from worker.core.files import read_text, syntax_hint
from worker.core.folder import Folder

MAX_PROMPT_FILE_BYTES = 256 * 1024

_RULE = re.compile(r"---\s*")
_FRONT_MATTER_LINE = re.compile(r"[\w-]+\s*:.*|\s+.*|- .*|#.*|")
_JSON_KEYS = ("system_prompt", "initial_prompt")


@dataclass(frozen=True, slots=True)
class Skill:
    system_prompt: str
    initial_prompt: str = ""


class Skills:
    """Finds the files at once and reads each when it is first asked for."""

    def __init__(self, handlers_folder: Folder, config_folder: Path) -> None:
        named = os.environ.get("PONY_SKILLS_DIR", "").strip()
        self.folders = [Path(named).expanduser()] if named else []
        self.folders += [handlers_folder.path / "skills", config_folder / ".pony" / "skills"]
        self._read: dict[str, Skill] = {}
        self._paths: dict[str, Path] = {}
        self._files = handlers_folder
        # Today's profiles may name a skill that a stored release lacks. Then the one on disk stands in.
        for folder, glob in product(self.folders, (handlers_folder.glob, Folder(handlers_folder.path).glob)):
            found = (*glob(folder, "*"), *glob(folder, "*/*"))
            for path in sorted(found, key=lambda path: path.suffix.lower()):
                if path.suffix.lower() in (".json", ".md") and not path.name.startswith("."):
                    self._paths.setdefault(path.relative_to(folder).with_suffix("").as_posix(), path)

    def add_to_release(self) -> None:
        """Read the files of all skills, since a hook may ask for any of them later."""
        for path in self._paths.values():
            with suppress(SetupError):  # it is reported if the skill is ever used
                self._files.read(path, MAX_PROMPT_FILE_BYTES)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def get(self, name: str, wanted_by: str) -> Skill:
        if name not in self._paths:
            places = ", ".join(map(str, self.folders))
            raise SetupError(
                f'{wanted_by}: unknown skill "{name}"{did_you_mean(name, self._paths)}; '
                f"looked for {name}.json and {name}.md in {places}"
            )
        if name not in self._read:
            path = self._paths[name]
            text = self._files.read(path, MAX_PROMPT_FILE_BYTES)
            if not text.strip():
                raise SetupError(f"{path}: the skill is empty")
            self._read[name] = (
                _from_json(path, text) if path.suffix.lower() == ".json" else _from_markdown(text)
            )
        return self._read[name]


def project_instructions() -> str:
    """The nearest AGENTS.md at or above the working folder, or ""."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "AGENTS.md").is_file():
            return read_text(folder / "AGENTS.md", MAX_PROMPT_FILE_BYTES).strip()
    return ""


def _from_json(path: Path, text: str) -> Skill:
    try:
        values = data.parse(text)
    except ValueError as error:
        raise SetupError(f"{path}: not JSON: {error}{syntax_hint(text, str(error))}") from None
    if not isinstance(values, dict):
        raise SetupError(f"{path}: expected an object with system_prompt or initial_prompt")
    for key, value in values.items():
        if key in _JSON_KEYS and not isinstance(value, str | None):
            raise SetupError(f"{path}: {key} must be a string")
        if key not in _JSON_KEYS and (hint := did_you_mean(key, set(_JSON_KEYS) - values.keys())):
            raise SetupError(f'{path}: unknown key "{key}"{hint}')
    if not values.keys() & set(_JSON_KEYS):
        raise SetupError(f"{path}: expected an object with system_prompt or initial_prompt")
    return Skill(*((values.get(key) or "").strip() for key in _JSON_KEYS))


def _from_markdown(text: str) -> Skill:
    lines = text.strip().split("\n")
    rules = _rules_in(lines)
    start = 0
    if len(rules) > 1 and rules[0] == 0 and all(map(_FRONT_MATTER_LINE.fullmatch, lines[1 : rules[1]])):
        start, rules = rules[1] + 1, rules[2:]
    end = rules[0] if rules else len(lines)
    return Skill("\n".join(lines[start:end]).strip(), "\n".join(lines[end + 1 :]).strip())


def _rules_in(lines: list[str]) -> list[int]:
    """Where `---` stands outside code blocks; inside one it is, as a rule, YAML."""
    rules, fenced = [], False
    for number, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not fenced and _RULE.fullmatch(line):
            rules.append(number)
    return rules
