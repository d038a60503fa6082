"""The `local` group of tools: this machine's files and commands."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from pydantic import Field

from worker.agent.tools.blocking import in_thread
from worker.agent.tools.files import Files
from worker.agent.tools.folders import Folders
from worker.agent.tools.shell import ShellConfig, run_command
from worker.core.config.file import ConfigTable
from worker.core.config.settings import Settings
from worker.core.data import Json, mend_text
from worker.core.errors import Failure, SetupError
from worker.core.run import Scope
from worker.core.tool import Tool

NAMES = ("file_read", "file_write", "file_edit", "list_dir", "glob", "grep", "shell")


class FileReadConfig(ConfigTable):
    max_output_bytes: int = Field(default=256 * 1024, ge=1, le=4 * 1024 * 1024)


class LocalConfig(ConfigTable):
    """The keys of a profile that concern the local tools. Folders start from the config file's."""

    read_folders: list[str] = Field(default_factory=lambda: ["."])
    write_folders: list[str] | None = None
    """Without it, the same as `read_folders`."""
    shell_config: ShellConfig = ShellConfig()
    file_read_config: FileReadConfig = FileReadConfig()

    def has_reach_of(self, other: "LocalConfig") -> bool:
        """Whether both lead to the same folders and programs."""
        same_folders = (self.read_folders, self.write_folders) == (other.read_folders, other.write_folders)
        return same_folders and self.shell_config.allowed_commands == other.shell_config.allowed_commands


def local_tools(local: LocalConfig, settings: Settings) -> list[Tool]:
    """Writes and `shell` come with `approval = {}`; a profile's `tool_approval` may lift that."""
    home = settings.config.folder.resolve()
    writable = local.read_folders if local.write_folders is None else local.write_folders
    protected = [settings.handlers_folder, settings.config.path, Path(".env"), Path(".moonbus")]
    folders = Folders(home, local.read_folders, writable, protected)
    files = Files(folders, local.file_read_config.max_output_bytes)
    return [*_file_tools(files), _shell(local.shell_config, home)]


def _file_tools(files: Files) -> list[Tool]:
    folder = _text("The folder; by default the working folder.")
    read = {
        "path": _text("The file."),
        "offset": {"type": "integer", "minimum": 0, "description": "The first line to read, from 1."},
        "limit": {"type": "integer", "minimum": 1, "description": "How many lines to read."},
    }
    glob = {"pattern": _text("Such as *.log or **/*.yaml."), "path": folder}
    grep = {
        "pattern": _text("A regular expression."),
        "path": _text("A file or folder; by default the working folder."),
        "glob": _text("Only in files with such a name, such as *.log."),
    }
    write = {"path": _text("The file."), "content": _text("Its whole new text.")}
    edit = {
        "path": _text("The file."),
        "old_string": _text("Text that occurs exactly once in the file."),
        "new_string": _text("What to put in its place."),
    }
    reader, writer = partial(_file_tool, read_only=True), partial(_file_tool, approval={})
    return [
        reader("file_read", "Read a text file.", files.read, read, ["path"]),
        reader("list_dir", "List a folder. The names of folders end in /.", files.list_dir, {"path": folder}),
        reader("glob", "Find files by name.", files.glob, glob, ["pattern"]),
        reader("grep", "Find lines in files. Gives path:line:text.", files.grep, grep, ["pattern"]),
        writer("file_write", "Create or replace a file.", files.write, write, required=write),
        writer("file_edit", "Replace a passage of a file.", files.edit, edit, required=edit),
    ]


def _file_tool(
    name: str, about: str, work: Callable[..., str], fields: Json, required: Iterable[str] = (), **flags: Json
) -> Tool:
    return Tool(name, about, _schema(fields, [*required]), partial(_run, work), "builtin", **flags)


def _shell(config: ShellConfig, home: Path) -> Tool:
    async def run(arguments: dict[str, Json], _: Scope) -> Json:
        return await run_command(config, home, arguments["cmd"], arguments.get("args") or [])

    allowed = ", ".join(config.allowed_commands) or "none"
    properties = {"cmd": _text("The program."), "args": {"type": "array", "items": {"type": "string"}}}
    return Tool(
        "shell",
        f"Run a program. There is no shell: no pipes, globs or variables. Allowed programs: {allowed}.",
        _schema(properties, ["cmd"]),
        run,
        "builtin",
        approval={},
        timeout=config.timeout_seconds + 5,  # its own limit comes first, and keeps the output so far
    )


async def _run(work: Callable[..., str], arguments: dict[str, Json], _: Scope) -> Json:
    try:
        return mend_text(await in_thread(partial(work, **arguments)))
    except OSError as error:
        raise Failure(f"{arguments.get('path', '.')}: {error.strerror}") from None
    except SetupError as error:
        raise Failure(str(error)) from None


def _text(description: str) -> dict[str, Json]:
    return {"type": "string", "description": description}


def _schema(properties: Json, required: list[str]) -> dict[str, Json]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
