"""The child process. It reads one JSON line, answers with one, and serves until its stdin closes."""

import json
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from worker.agent.models.local import CONTEXT_TOKENS
from worker.agent.models.local.fetch import gguf_file
from worker.core.errors import SetupError

_MAX_ANSWER_TOKENS = 2048  # a small model can repeat itself for ever


def main() -> None:
    order = json.loads(sys.stdin.readline())
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)
        try:
            server = _serve(gguf_file(order["model"]), order["key"])
            reply = {"url": server.listening_address}
        except (SetupError, OSError) as error:
            reply = {"error": str(error)}
        parent.write(json.dumps(reply) + "\n")
    watch.join()


def _exit_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def _serve(file: Path, key: str) -> Any:
    with tempfile.TemporaryFile("w+", errors="replace") as logs:
        _redirect_output(logs.fileno())
        import xllamacpp

        try:
            server = xllamacpp.Server(_configured(xllamacpp.CommonParams(), file, key))
        except RuntimeError as error:
            logs.seek(0)
            reason = next((line for line in logs if "error" in line.lower()), str(error))
            raise SetupError(f"llama.cpp cannot load {file}: {reason.strip()}") from None
    _redirect_output(os.open(os.devnull, os.O_WRONLY))
    return server


def _configured(params: Any, file: Path, key: str) -> Any:
    params.model.path = str(file)
    params.hostnames, params.port, params.api_keys, params.ui = ["127.0.0.1"], 0, [key], False
    params.n_ctx, params.n_predict, params.cache_ram_mib = CONTEXT_TOKENS, _MAX_ANSWER_TOKENS, 512
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Its threads wait for each other, so a thread without a core of its own slows all of them.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores, max(2, cores // 2), 8)
    if template := _own_template(file):
        params.chat_template = Path(__file__).with_name(template).read_text(encoding="utf-8")
        params.sampling.temp = 0.2  # at the usual 0.8 such a model rambles
    return params


def _own_template(file: Path) -> str | None:
    """The name of our chat template for a model whose own would lose tools or tool calls without a word."""
    with file.open("rb") as stream:
        head = stream.read(32 * 1024 * 1024)  # `gguf` takes seconds to parse a vocabulary
    if _string_in(head, b"general.architecture") == b"smollm3":
        return "smollm3.jinja"
    template = _string_in(head, b"tokenizer.chat_template")
    return "chatml_tools.jinja" if b"<|im_start|>" in template and b"tool" not in template else None


def _string_in(head: bytes, key: bytes) -> bytes:
    """A value of a GGUF file's header; empty if it has none."""
    rest = head.partition(len(key).to_bytes(8, "little") + key + b"\x08\0\0\0")[2]
    return rest[8 : 8 + int.from_bytes(rest[:8], "little")]


def _redirect_output(descriptor: int) -> None:
    """llama.cpp writes straight to the descriptors."""
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
