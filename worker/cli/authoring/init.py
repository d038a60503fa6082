"""`moonbus init`: a starter project."""

from collections.abc import Iterator
from pathlib import Path

from worker.checking.reference import editor_files
from worker.core.errors import SetupError
from worker.core.files import shipped

STARTER = Path(__file__).parent / "starter"


def write_project(folder: Path) -> None:
    for name, content in _files():
        path = folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            written = _write_new(path, content)
        except OSError as error:
            raise SetupError(f"cannot write {path}: {error.strerror}") from None
        print(f"{'wrote' if written else 'kept '} {path}")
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


def _write_new(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True
