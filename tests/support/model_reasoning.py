"""The providers' rules for the reasoning that a request sends back, for the stand-in model."""

import hashlib
import json

from tests.support.model_script import require

_BINDING = ("claude-sonnet-5-5", "claude-opus-5-5")


class Signatures:
    def __init__(self):
        self._due = {}  # by wire format and tool call id: what must come back with that call
        self._prefixes = {}  # by signature: the request that a model bound it to

    def issue(self, seen, number, call_id):
        signature = f"signed-{seen.wire}-{number}"
        if _binds(seen):  # such a model takes a tool call without its thinking
            self._prefixes[signature] = _digest(seen, len(seen.messages))
        elif call_id:
            self._due[seen.wire, call_id] = signature
        return signature

    def check(self, seen):
        if seen.wire == "openai-chat":
            return _check_deepseek(seen)
        binding = seen.body.get("thinking", {}).get("block_binding")
        has_beta = "thinking-binding-controls" in seen.headers.get("anthropic-beta", "")
        require(not binding or has_beta, "thinking.block_binding: Extra inputs are not permitted")
        for index, message in enumerate(seen.messages):
            for signature in message.get("signatures", []):
                require(str(signature).startswith(f"signed-{seen.wire}-"), "Invalid signature in thinking.")
                require(
                    signature not in self._prefixes
                    or self._prefixes[signature] == _digest(seen, index)
                    or binding == {"prefix_mismatch_behavior": "drop_block"},
                    "Invalid `signature`. The block is bound to a different conversation.",
                )
        if seen.results:
            last = next(each for each in reversed(seen.messages) if each["role"] == "assistant")
            due = self._due.get((seen.wire, last["calls"][0]["id"]))
            require(not due or due in last["signatures"], "The thinking of a tool call must be sent back.")
        return None


def _binds(seen):
    return any(name in seen.model for name in _BINDING)


def _digest(seen, count):
    prefix = json.dumps([seen.system, seen.tools, seen.messages[:count]], default=repr)
    return hashlib.sha256(prefix.encode()).hexdigest()


def _check_deepseek(seen):
    if seen.model.startswith("deepseek") and seen.tools:
        answers = [each for each in seen.body["messages"] if each["role"] == "assistant"]
        require(
            all("reasoning_content" in each for each in answers),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )
