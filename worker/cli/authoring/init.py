"""`moonbus init`: a starter project."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from worker.checking.reference import editor_files
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.files import shipped

STARTER = Path(__file__).parent / "starter"


def write_project(folder: Path) -> None:
    for name, content in _files():
        path = folder / name
        print(f"{'wrote' if write_new(path, content) else 'kept '} {path}")
    print("\nNext: " + ("" if folder == Path() else f"cd {folder} && ") + "moonbus chat")


def _files() -> Iterator[tuple[str, bytes]]:
    handlers = shipped("handlers")
    for path in sorted(handlers.rglob("*")):
        if path.is_file():
            yield f"handlers/{path.relative_to(handlers)}", path.read_bytes()
    for name, text in editor_files():
        yield name, text.encode()
    for name in ("slack-manifest.yaml", "slack-agent-manifest.yaml"):
        yield name, shipped(f"deploy/{name}").read_bytes()
    yield "moonbus.toml", (STARTER / "moonbus.toml").read_bytes()
    for name in ("env.example", "gitignore"):  # stored without the dot, which would hide or activate them
        yield f".{name}", (STARTER / name).read_bytes()


def own_handlers(settings: Settings) -> Path:
    """The folder to add a file to, which is never that of the shipped handlers."""
    if settings.handlers is None and settings.handlers_folder == shipped("handlers"):
        raise SetupError("there is no handlers folder here; run `moonbus init` first")
    return settings.handlers_folder


def write_new(path: Path, content: bytes) -> bool:
    """False if the file exists, and is left alone."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(content)
            return True
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
    return False
