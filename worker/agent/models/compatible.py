"""Chat Completions as compatible servers really speak it. Importing this imports OpenAI's SDK."""

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel

from worker.agent.models.failures import our_code
from worker.core import data


class CompatibleChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """pydantic-ai's hook for repairs. Without them it refuses good answers over fields we never read."""
        answer = response.model_dump(warnings=False)
        with our_code():
            _repair(answer, self.model_name)
        return LenientChatCompletion.model_validate(answer)


def _repair(answer: dict[str, data.Json], model: str) -> None:
    answer.update(
        id=answer.get("id") or "unnamed", model=answer.get("model") or model, object="chat.completion"
    )
    for index, choice in enumerate(_objects(answer, "choices")):
        choice["index"] = index
        for call in _objects(choice.get("message"), "tool_calls"):
            function = call.get("function")
            if isinstance(function, dict) and not isinstance(function.get("arguments"), str):
                function["arguments"] = data.dumps(function.get("arguments") or {})


def _objects(parent: data.Json, name: str) -> list[dict[str, data.Json]]:
    """The objects in the list `parent[name]`. Any other shape is left for the validation to refuse."""
    items = parent.get(name) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
