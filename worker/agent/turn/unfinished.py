"""What history keeps of a turn that did not reach its end: enough for the next turn to know what was done."""

from collections.abc import Collection, Iterable, Mapping

from worker.agent.models.step import AssistantMessage, Message, RequestedCall, ToolMessage

OUTCOME_UNKNOWN = "Error: the turn ended during this call, so it may or may not have taken effect"
NOT_RUN = "Error: the turn ended before this call was run"
SKIPPED = "Skipped: the user has said more since this call was made, so it was not run"


def with_results(
    step: AssistantMessage,
    results: Mapping[int, ToolMessage],
    not_run: Collection[int] = (),
    *,
    otherwise: str = OUTCOME_UNKNOWN,
) -> list[Message]:
    """A step and a result for each of its calls, which count from 1, since providers insist on that."""
    messages: list[Message] = [step]
    for number, call in enumerate(step.get("calls", []), 1):
        text = NOT_RUN if number in not_run else otherwise
        messages.append(results.get(number, without_result(call, text)))
    return messages


def without_result(call: RequestedCall, why: str) -> ToolMessage:
    return ToolMessage(role="tool", id=call["id"], name=call["name"], text=why, failed=True)


def may_have_changed(messages: Iterable[Message], changing: Collection[str]) -> bool:
    """Whether one of the `changing` tools was called. One that failed may have done half of its work."""
    return any(
        message["role"] == "tool"
        and message["name"] in changing
        and message["text"] not in (NOT_RUN, SKIPPED)
        for message in messages
    )


def last_word(reason: str) -> Message:
    return {"role": "assistant", "text": f"(The turn failed: {reason})"}
