"""Chat Completions as compatible servers really speak it. Importing this imports OpenAI's SDK."""

from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import OpenAIChatModel

from worker.core import data


class CompatibleChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        """pydantic-ai's hook for this. It would refuse a good answer over fields that we never read."""
        response.id = response.id or "unnamed"
        response.model = response.model or self.model_name
        response.object = "chat.completion"
        for index, choice in enumerate(response.choices or ()):
            choice.index = index
            for call in getattr(choice.message, "tool_calls", None) or ():
                function = getattr(call, "function", None)
                if function and not isinstance(function.arguments, str):
                    function.arguments = data.dumps(function.arguments or {})
        return super().validate_completion(response)
