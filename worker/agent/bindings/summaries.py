"""What run records and spans keep of the agent's journal entries."""

from dataclasses import replace

from worker.agent.history.quotes import quotes_in, text_of
from worker.agent.turn.prompts import joined
from worker.core import data
from worker.core.data import Json
from worker.core.run import Action
from worker.effects.summaries import TEXT_CHARACTERS, WITHOUT_RESULT, Facts, Summary, clip, excerpt


def _turn_start(start: Json) -> Facts:
    draft = data.loads(start["plan"])
    tools = ", ".join(name for group in draft["tools"].values() for name in group)
    system = joined(*(section["content"] for section in draft["sections"]))
    return {"prompt": clip(draft["prompt"]), "system": clip(system), "tools": clip(tools)}


def _step(step: Json) -> Facts:
    counts = {name: step[name] for name in ("model", "input_tokens", "output_tokens", "stop_reason")}
    calls = ", ".join(call["name"] for call in step["message"].get("calls", []))
    rest = {"calls": excerpt(calls), "tries": step.get("tries")}
    return (
        counts | {"text": clip(step["message"]["text"])} | {name: fact for name, fact in rest.items() if fact}
    )


def _steering(taken: Json) -> Facts:
    said = [text_of(*each) for each in quotes_in(taken["messages"])] if taken else []
    return {"text": clip("\n".join(said))} if said else {}


def _tool_call(subject: Json, _also: Action | None) -> Facts:
    return {"tool": clip(subject[0], 64), "arguments": excerpt(subject[1], TEXT_CHARACTERS)}


def _tool_result(message: Json) -> Facts:
    return {"result": clip(message["text"]), "failed": message.get("failed", False)}


SUMMARIES = {
    "agent.ask": Summary(
        of_result=lambda response: {"stop_reason": response["stop_reason"]},
        operation="invoke_agent",
        is_notable=True,
        subjects=lambda conversation, _: [conversation] if conversation else [],
    ),
    "agent.step": Summary(of_result=_step, operation="chat"),
    # What happens inside a tool call may show its result before the output filters have seen it.
    "tool.call": Summary(_tool_call, _tool_result, "execute_tool", seals=True),
    "agent.steer": Summary(of_result=_steering),
    "agent.attachments": Summary(
        of_result=lambda taken: {"names": excerpt([each["name"] for each in taken])}, seals=True
    ),
    "history.open": Summary(of_result=_turn_start),
    "history.read": replace(WITHOUT_RESULT, only_reads=True),
    **{
        f"history.{name}": WITHOUT_RESULT
        for name in ("append", "compact", "forget", "set_aside", "page", "wake")
    },
}
