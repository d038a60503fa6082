"""Finds the GGUF file of a `local:` model: on disk, in our cache, or on the Hugging Face Hub."""

import fcntl
import os
import re
import sys
from pathlib import Path

from worker.core.errors import SetupError

_REPOSITORY = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<choice>.+))?")
_PREFERRED = ("q4_k_m", "q8_0", "q4")
_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors")


def gguf_file(model: str) -> Path:
    """`model` is a file, or `OWNER/REPOSITORY`, optionally with `:QUANTISATION` or `/FILE.gguf`."""
    if (named := repository_of(model)) is None:
        return Path(model).expanduser()
    folder = _cache() / re.sub(r"[^\w.-]", "--", model)
    folder.mkdir(parents=True, exist_ok=True)
    # The link is made last, and it dangles if someone has emptied the Hub's own cache.
    ready = folder / "ready"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the system releases it if we are killed
        if not ready.exists():
            file = _download(named["id"], named["choice"], folder)
            ready.unlink(missing_ok=True)
            ready.symlink_to(file)
    return ready.readlink()  # llama.cpp finds further shards by the first one's name


def repository_of(model: str) -> re.Match[str] | None:
    """None for a file. Raises `SetupError` for what is neither."""
    if Path(model).expanduser().is_file():
        return None
    named = _REPOSITORY.fullmatch(model)
    if not named or named["id"].lower().endswith(".gguf"):
        raise SetupError("no such file; name a GGUF file, or a Hugging Face repository as OWNER/NAME")
    return named


def choose(files: list[str], choice: str | None) -> list[str]:
    """The shards of one GGUF file in a repository, or nothing if it has none."""
    ggufs = sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name.lower())
    firsts = [name for name in ggufs if not _LATER_SHARD.search(name)]
    wanted = [choice.lower()] if choice else [*_PREFERRED, ""]
    first = next((name for part in wanted for name in firsts if part in name.lower()), None)
    if first is None and choice:
        raise SetupError(
            f'no GGUF file matches "{choice}"; the repository has: {", ".join(firsts) or "none"}'
        )
    stem = first and re.sub(r"-00001-of-\d{5}\.gguf$", "", first)
    return [name for name in ggufs if name == first or _LATER_SHARD.sub("", name) == stem]


def _cache() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or usual).expanduser().absolute() / "moonbus" / "models"


def _download(repository: str, choice: str | None, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    from worker.agent.models.local.convert import convert, read_config

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name))  # it resumes, and draws the progress bar

    print(f"Downloading {repository}; this happens once.", file=sys.stderr, flush=True)
    try:
        files = list_repo_files(repository)
        if shards := choose(files, choice):
            return min(map(fetch, shards))
        weights = sorted(filter(_WEIGHTS.fullmatch, files))
        if not (weights and {"config.json", "tokenizer.json"} <= set(files)):
            raise SetupError("the repository has no GGUF file; name one that has")
        config = read_config(fetch("config.json"))  # before the large download
        fetch("tokenizer.json")
        fetch("tokenizer_config.json")
        sources = list(map(fetch, weights))
    except SetupError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise SetupError(f"cannot be downloaded; check its name and the network ({reason})") from None
    convert(config, sources, folder / "partial.gguf")
    return (folder / "partial.gguf").replace(folder / "model.gguf")
