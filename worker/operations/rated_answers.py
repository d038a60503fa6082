"""What was said up to an answer that somebody gave a thumbs-down."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from worker.agent.history.quotes import quotes_in, text_of
from worker.agent.models.step import Message
from worker.bus.client import Bus
from worker.core.errors import SetupError
from worker.core.foreign_json import Table, string, table
from worker.operations import conversations, feedback, runs
from worker.slack.bindings.conversation.feedback import MOST_VOTES
from worker.slack.place import order_of

MOST_LINES = 20


class Line(NamedTuple):
    user: str
    text: str
    is_prompt: bool
    """It was said to the bot, not only read by it."""


class RatedAnswer(NamedTuple):
    vote: Table
    lines: list[Line]
    """The last is the question."""
    answer: str
    """Empty if it is no longer known."""


async def thumbs_down(bus: Bus, run: str) -> RatedAnswer:
    """`run` is an id from the listing of votes, or its start. Raises `SetupError`."""
    vote = await _vote_on(bus, run.strip().lower())
    record = table(await runs.named(bus, vote["run"]))
    asked = string(record.get("text"))
    stored = await conversations.messages_of(bus, vote["conversation"]) if vote["conversation"] else []
    before = list(_exchanges(cast(list[Message], stored), vote["ts"]))
    # A later question may have been written before the answer began. The run's record tells them apart.
    its_own = [each for each in before if any(line.text == asked for line in each[1])]
    if before:
        earlier, lines, answer = (its_own or before)[-1]
        return RatedAnswer(vote, [*earlier, *lines][-MOST_LINES:], answer)
    if asked:
        return RatedAnswer(vote, [Line(string(record.get("user"), vote["user"]), asked, True)], "")
    raise SetupError(f"the question of run {vote['run']} is no longer kept; it was asked at {vote['link']}")


async def _vote_on(bus: Bus, run: str) -> Table:
    votes = feedback.listing(bus, MOST_VOTES, only_down=True)
    found = {vote["run"]: vote async for vote in votes if run and vote["run"].startswith(run)}
    if len(found) > 1 and run not in found:
        raise SetupError(f'{len(found)} runs with a thumbs-down start with "{run}"; give more of the id')
    if not found:
        raise SetupError(f'no thumbs-down is on a run "{run}"; see `moonbus feedback --down`')
    return found.get(run) or found.popitem()[1]


def _exchanges(messages: list[Message], until: str) -> Iterator[tuple[list[Line], list[Line], str]]:
    """For each answer to a question from before the ts `until`: the earlier lines, its own, and its text."""
    earlier: list[Line] = []
    lines: list[Line] = []
    is_in_time = False
    for message in messages:
        for source, quote in quotes_in([message]):
            lines.append(Line(quote["user"], text_of(source, quote), quote.get("is_prompt", False)))
            is_in_time |= lines[-1].is_prompt and order_of(quote["ts"]) < order_of(until)
        if message["role"] == "assistant" and not message.get("calls"):
            if is_in_time:
                yield earlier, lines, message["text"]
            earlier, lines, is_in_time = [*earlier, *lines][-MOST_LINES:], [], False
