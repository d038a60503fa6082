"""Anthropic's Messages wire format, for the stand-in model."""

import json
import re

from tests.support.model_images import images_in, with_images
from tests.support.model_script import Seen, pieces, require, text_of

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Messages:
    name, path = "anthropic", "/v1/messages"

    def error(self, fault):
        message = fault.message or "prompt is too long: 200001 tokens > 200000 maximum"
        if fault.code == "insufficient_quota":
            message = "Your credit balance is too low to access the Anthropic API."
        kind = _ERROR_TYPES.get(fault.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, fault):
        return "error", self.error(fault)

    def tools(self, body):
        return [(t["name"], t.get("description", ""), t["input_schema"]) for t in body.get("tools", [])]

    def read(self, body):
        require(0 <= body.get("temperature", 0) <= 1, "temperature: range: 0..1")
        require(json.dumps(body).count('"cache_control":') <= 4, "At most 4 blocks may have cache_control.")
        messages = [message for sent in body["messages"] for message in self._messages(sent)]
        require(messages and messages[0]["role"] == "user", "The first message must use the user role.")
        require(messages[-1]["role"] != "assistant", "The conversation must end with a user message.")
        sampling = body.get("temperature"), body.get("top_p"), body["max_tokens"]
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        system, stream = text_of(body.get("system")), bool(body.get("stream"))
        return Seen(self.name, body["model"], system, messages, {}, *sampling, schema, stream, body)

    def _messages(self, sent):
        content = sent["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        require(blocks, "All messages must have non-empty content.")
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "Text blocks must be non-empty.")
        if sent["role"] == "assistant":
            uses = [block for block in blocks if block["type"] == "tool_use"]
            for use in uses:
                require(re.fullmatch(r"[a-zA-Z0-9_-]+", use["id"]), "tool_use.id does not match the pattern.")
                require(isinstance(use["input"], dict), "tool_use.input should be a valid dictionary.")
            calls = [{"id": use["id"], "name": use["name"], "arguments": use["input"]} for use in uses]
            signatures = [block["signature"] for block in blocks if block["type"] == "thinking"]
            return [{"role": "assistant", "text": text_of(blocks), "calls": calls, "signatures": signatures}]
        messages = []
        for block in blocks:
            if block["type"] == "tool_result":
                content = block.get("content")
                require(
                    not (block.get("is_error") and images_in(content)),
                    "tool_result: all content must be type `text` if `is_error` is true",
                )
                result = {"role": "tool", "id": block["tool_use_id"], "text": text_of(content)}
                messages.append(with_images(result, content))
            elif block["type"] == "image":
                if not messages or messages[-1]["role"] != "user":
                    messages.append({"role": "user", "text": ""})
                messages[-1].setdefault("images", []).extend(images_in([block]))
            else:
                messages.append({"role": "user", "text": block["text"]})
        return messages

    def whole(self, step):
        answer, content = step.answer, []
        if answer.thinking:
            content.append({"type": "thinking", "thinking": answer.thinking, "signature": step.signature})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call_id, name, arguments in step.calls:
            content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        usage = {
            "input_tokens": step.input_tokens - answer.cached_tokens,
            "cache_read_input_tokens": answer.cached_tokens,
            "output_tokens": step.output_tokens,
        }
        stop = answer.stop or ("tool_use" if step.calls else "end_turn")
        head = {"id": f"msg_{step.number}", "type": "message", "role": "assistant", "model": step.model}
        return {**head, "content": content, "stop_reason": stop, "stop_sequence": None, "usage": usage}

    def events(self, step):
        for kind, fields in self._events(self.whole(step), step.answer.chunk):
            yield kind, {"type": kind, **fields}

    def _events(self, message, size):
        begun = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield "message_start", {"message": message | begun}
        for index, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                raw = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
                empty, kind, key, text = {"input": {}}, "input_json_delta", "partial_json", raw
            else:
                key = block["type"]
                empty, kind, text = dict.fromkeys(block.keys() - {"type"}, ""), f"{key}_delta", block[key]
            yield "content_block_start", {"index": index, "content_block": block | empty}
            deltas = [{"type": kind, key: piece} for piece in pieces(text, size)]
            if "signature" in block:
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
            yield "content_block_stop", {"index": index}
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield "message_delta", {"delta": delta, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
        yield "message_stop", {}
