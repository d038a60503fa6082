"""OpenAI's two wire formats, Chat Completions and Responses, for the stand-in model."""

import json

from tests.support.model_images import images_in, with_images
from tests.support.model_script import Seen, pieces, require, text_of


def _error(fault):
    message = fault.message or "This model's maximum context length was exceeded."
    kind = "server_error" if fault.status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": fault.code}}


def _raw(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _call(call_id, function):
    return {"id": call_id, "name": function["name"], "arguments": json.loads(function["arguments"])}


def _tools(functions):
    return [(f["name"], f.get("description") or "", f["parameters"]) for f in functions]


def _seen(wire, body, system, messages, max_tokens, schema):
    require(0 <= (body.get("temperature") or 0) <= 2, "Invalid 'temperature': must be from 0 to 2.")
    sampling = body.get("temperature"), body.get("top_p"), max_tokens
    stream = bool(body.get("stream"))
    return Seen(wire, body["model"], "\n\n".join(system), messages, {}, *sampling, schema, stream, body)


class Chat:
    name, path = "openai-chat", "/v1/chat/completions"
    error = staticmethod(_error)

    def tools(self, body):
        require(body.get("tools") != [], "Invalid 'tools': empty array.")
        return _tools(tool["function"] for tool in body.get("tools", []))

    def read(self, body):
        system, messages = [], []
        for sent in body["messages"]:
            role, text = sent["role"], text_of(sent.get("content"))
            require(sent.get("content") is not None or sent.get("tool_calls"), "'content' must not be null.")
            require(sent.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
            require(
                role == "user" or not images_in(sent.get("content")),
                "Image URLs are only allowed for messages with role 'user'.",
            )
            if role in ("system", "developer"):
                system.append(text)
            elif role == "assistant":
                calls = [_call(each["id"], each["function"]) for each in sent.get("tool_calls", [])]
                messages.append({"role": role, "text": text, "calls": calls, "signatures": []})
            elif role == "tool":
                messages.append({"role": role, "id": sent["tool_call_id"], "text": text})
            else:
                messages.append(with_images({"role": role, "text": text}, sent["content"]))
                if "images" in messages[-1] and "tool_call_id=" in text:
                    messages[-1]["of_results"] = True
        max_tokens = body.get("max_completion_tokens", body.get("max_tokens"))
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return _seen(self.name, body, system, messages, max_tokens, schema)

    def whole(self, step):
        message = {"role": "assistant", "content": step.answer.text or None}
        if step.answer.thinking:
            message["reasoning_content"] = step.answer.thinking
        if step.calls:
            message["tool_calls"] = [
                {"id": call_id, "type": "function", "function": {"name": name, "arguments": _raw(arguments)}}
                for call_id, name, arguments in step.calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": self._finish(step)}
        return self._frame(step, "chat.completion", [choice], usage=self._usage(step))

    def events(self, step):
        def chunk(finish=None, **delta):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return None, self._frame(step, "chat.completion.chunk", [choice])

        answer = step.answer
        yield chunk(role="assistant", content="")
        yield from (chunk(reasoning_content=piece) for piece in pieces(answer.thinking, answer.chunk))
        yield from (chunk(content=piece) for piece in pieces(answer.text, answer.chunk))
        for index, (call_id, name, arguments) in enumerate(step.calls):
            function = {"name": name, "arguments": ""}
            yield chunk(
                tool_calls=[{"index": index, "id": call_id, "type": "function", "function": function}]
            )
            for piece in pieces(_raw(arguments), answer.chunk):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk(self._finish(step))
        yield None, self._frame(step, "chat.completion.chunk", [], usage=self._usage(step))
        yield None, "[DONE]"

    def error_event(self, fault):
        return None, _error(fault)

    def _frame(self, step, kind, choices, **rest):
        head = {"id": f"chatcmpl-{step.number}", "object": kind, "created": 1, "model": step.model}
        return {**head, "provider": "stand-in", "choices": choices, **rest}  # OpenRouter's addition

    def _finish(self, step):
        usual = "tool_calls" if step.calls else "stop"
        return {"max_tokens": "length", "refusal": "content_filter"}.get(step.answer.stop, usual)

    def _usage(self, step):
        return {
            "prompt_tokens": step.input_tokens,
            "completion_tokens": step.output_tokens,
            "total_tokens": step.input_tokens + step.output_tokens,
            "prompt_tokens_details": {"cached_tokens": step.answer.cached_tokens},
        }


class Responses:
    name, path = "openai", "/v1/responses"
    error = staticmethod(_error)

    def tools(self, body):
        return _tools(body.get("tools", []))

    def read(self, body):
        system, messages = [body["instructions"]] if body.get("instructions") else [], []
        items = body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind, role = item.get("type", "message"), item.get("role")
            if role in ("system", "developer"):
                system.append(text_of(item["content"]))
            elif role == "user":
                messages.append(
                    with_images({"role": role, "text": text_of(item["content"])}, item["content"])
                )
            elif kind == "function_call_output":
                result = {"role": "tool", "id": item["call_id"], "text": text_of(item["output"])}
                messages.append(with_images(result, item["output"]))
            else:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "text": "", "calls": [], "signatures": []})
                self._add(messages[-1], kind, item, following)
        schema = body.get("text", {}).get("format", {}).get("schema")
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': the minimum is 16.")
        return _seen(self.name, body, system, messages, body.get("max_output_tokens"), schema)

    def _add(self, message, kind, item, following):
        if kind == "reasoning":
            require(following.get("id"), "A reasoning item was provided without its required following item.")
            message["signatures"].append(item.get("encrypted_content"))
        elif kind == "function_call":
            message["calls"].append(_call(item["call_id"], item))
        else:
            message["text"] += text_of(item["content"])

    def whole(self, step):
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(step.answer.stop)
        usage = {
            "input_tokens": step.input_tokens,
            "output_tokens": step.output_tokens,
            "total_tokens": step.input_tokens + step.output_tokens,
            "input_tokens_details": {"cached_tokens": step.answer.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": f"resp_{step.number}",
            "object": "response",
            "created_at": 1,
            "model": step.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": list(self._items(step)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": usage,
        }

    def _items(self, step):
        if step.answer.thinking:
            summary = [{"type": "summary_text", "text": step.answer.thinking}]
            item = {"type": "reasoning", "id": f"rs_{step.number}", "summary": summary}
            yield {**item, "encrypted_content": step.signature}
        if step.answer.text:
            content = [{"type": "output_text", "text": step.answer.text, "annotations": []}]
            item = {"type": "message", "id": f"msg_{step.number}", "role": "assistant"}
            yield {**item, "status": "completed", "phase": step.answer.phase, "content": content}
        for call_id, name, arguments in step.calls:
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
            yield {**item, "name": name, "arguments": _raw(arguments), "status": "completed"}

    def events(self, step):
        for number, (kind, fields) in enumerate(self._events(self.whole(step), step.answer.chunk)):
            yield f"response.{kind}", {"type": f"response.{kind}", "sequence_number": number, **fields}

    def _events(self, response, size):
        begun = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        yield "created", {"response": response | begun}
        for index, item in enumerate(response["output"]):
            if item["type"] == "reasoning":
                empty, kind, text = {"summary": []}, "reasoning_summary_text", item["summary"][0]["text"]
            elif item["type"] == "message":
                empty, kind, text = {"content": []}, "output_text", item["content"][0]["text"]
            else:
                empty, kind, text = {"arguments": ""}, "function_call_arguments", item["arguments"]
            yield "output_item.added", {"output_index": index, "item": item | empty}
            place = {"item_id": item["id"], "output_index": index, "content_index": 0, "summary_index": 0}
            for piece in pieces(text, size):
                yield f"{kind}.delta", {**place, "delta": piece, "logprobs": []}
            yield "output_item.done", {"output_index": index, "item": item}
        yield response["status"], {"response": response}

    def error_event(self, fault):
        return "error", {"type": "error", "code": "server_error", "message": fault.message, "param": None}
