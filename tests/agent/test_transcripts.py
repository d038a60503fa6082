"""Whatever is cut from a conversation, and wherever, what is left is a transcript that providers accept."""

from itertools import count, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.model import WIRES, ModelServer
from worker.agent.history import transcript
from worker.agent.history.conversation import Conversation
from worker.agent.models import Models
from worker.agent.models.step import Endpoint, Request
from worker.agent.turn.compaction import Compactor
from worker.core.config.settings import Settings

PROMPT = {"role": "user", "text": "and now?"}
texts = st.one_of(st.sampled_from(["", " \n", "é" * 900]), st.text(max_size=30))


def turn_of(ids, seeds, steps, answer):
    """A turn as the loop stores it. Without an answer, it was stopped after its tools."""
    messages = [*seeds, {"role": "user", "text": "question"}]
    for text, results in steps:
        calls = [{"id": f"call{next(ids)}", "name": "look", "arguments": {}} for _ in results]
        messages.append({"role": "assistant", "text": text, "calls": calls})
        for call, result in zip(calls, results, strict=True):
            messages.append({"role": "tool", "id": call["id"], "name": "look", "text": result})
    if answer is not None:
        messages.append({"role": "assistant", "text": answer})
    return {"v": 1, "messages": messages}


@st.composite
def conversations(draw):
    seeds = st.lists(
        st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant"]), "text": texts}), max_size=2
    )
    steps = st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=3)), max_size=3)
    ids = count()
    return [
        turn_of(ids, *each) for each in draw(st.lists(st.tuples(seeds, steps, st.none() | texts), max_size=5))
    ]


def every_request(turns, room):
    """Compacted at each turn, and trimmed as when no summary can be had."""
    for start in range(len(turns) + 1):
        for summary in ("", "what happened"):
            conversation = Conversation("c", turns[start:], summary, start)
            trimmed = Compactor(conversation, None, room, "", _failed=True).history(room)
            for earlier in (
                conversation.messages,
                trimmed,
                transcript.cut_results(conversation.messages, room),
            ):
                yield transcript.acceptable([*earlier, PROMPT])


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None)
@given(conversations(), st.integers(-10, 6000))
def test_a_conversation_cut_at_any_point_is_a_sound_transcript(turns, room):
    for messages in every_request(turns, room):
        assert messages[0]["role"] == "user"
        assert messages[-1]["text"].endswith(PROMPT["text"])
        waiting = []
        for message in messages:
            if message["role"] == "tool":
                assert message["id"] == waiting.pop(0)
            else:
                assert not waiting
                assert message["text"].strip() or message.get("calls")
                waiting = [call["id"] for call in message.get("calls", [])]
        assert all(a["role"] != b["role"] or a["role"] == "tool" for a, b in pairwise(messages))


@pytest.mark.slow
@pytest.mark.parametrize("wire", WIRES)
async def test_every_wire_format_takes_a_conversation_cut_at_any_point(wire):
    ids, seed = count(), {"role": "assistant", "text": "the runbook"}
    turns = [
        turn_of(ids, [seed], [("", ["é" * 900, ""])], "done"),
        turn_of(ids, [], [("looking", ["a"]), ("", ["b" * 900])], None),
        turn_of(ids, [seed], [], ""),
    ]
    models = Models(Settings())
    async with ModelServer() as server:
        server.default = "fine"
        endpoint = Endpoint(f"{wire}:{WIRES[wire]}", server.url, "stand-in-key")
        try:
            for messages in every_request(turns, 500):
                assert (await models.ask(endpoint, Request("", messages, [])))["message"]["text"] == "fine"
        finally:
            await models.close()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(conversations(), st.integers(500, 4000))
def test_what_is_sent_to_be_summarised_keeps_to_its_limit(turns, limit):
    messages = Conversation("c", turns).messages
    assert len(transcript.as_document(messages, limit).encode()) <= limit + len(messages)


def test_a_short_remark_outlives_a_pasted_log_in_what_is_summarised():
    messages = [{"role": "user", "text": "log " * 5000}, {"role": "user", "text": "the ticket is OPS-7"}]
    assert transcript.as_document(messages, 400).endswith("user: the ticket is OPS-7")
