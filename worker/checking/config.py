"""What loading does not notice in the config file and the environment."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from worker.checking.faults import Fault
from worker.core.config.file import TABLES, Config, is_table
from worker.core.config.settings import Settings, variable_of
from worker.core.errors import did_you_mean
from worker.core.files import read_text


def foreign_tables(config: Config) -> Iterator[Fault]:
    for name, value in config.values.items():
        if is_table(value) and name not in TABLES:
            message = f"{config.path}: unknown table [{name}]{did_you_mean(name, TABLES)}; it is ignored"
            yield Fault.of(message, is_certain=False)


def unset_variables(config: Config) -> Iterator[Fault]:
    """Report each unset `${VAR}`, then give it a dummy value so that the checks can go on."""
    read = {name: value for name, value in config.values.items() if name in TABLES or not is_table(value)}
    for variable in sorted(Config(config.path, read).variables() - os.environ.keys()):
        line = _line_with(config.path, rf"[^#]*\$\{{{variable}\}}")
        hint = did_you_mean(variable, os.environ, 0.85) or "; set it in the environment or in .env"
        yield Fault(f"{config.path}:{line}: the variable {variable} is not set{hint}")
        os.environ[variable] = "https://unset.invalid"  # fits wherever a URL or any text is expected


def misspelt_variables(config: Config) -> Iterator[Fault]:
    known = {
        *map(variable_of, Settings.model_fields),
        "MOONBUS_CONFIG",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
    }
    env_file = Path(".env")
    for name in sorted({name.upper() for name in os.environ} - known - config.variables()):
        line = _line_with(env_file, rf"\s*(export\s+)?{re.escape(name)}\s*=") if env_file.is_file() else None
        if (line or name.startswith("MOONBUS_")) and (hint := did_you_mean(name, known, 0.88)):
            place = f"{env_file}:{line}" if line else "the environment"
            yield Fault(f"{place}: nothing reads {name}{hint}", is_certain=False)


def _line_with(path: Path, pattern: str) -> int | None:
    lines = enumerate(read_text(path).split("\n"), 1)
    return next((number for number, line in lines if re.match(pattern, line, re.IGNORECASE)), None)
