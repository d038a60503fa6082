"""How the parts use a run's journal without knowing about Redis."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import Event

T = TypeVar("T")

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)
"""The id of the run that this task works for, once it has a journal."""


class Action(NamedTuple):
    """A function from a feature's `*.redis.lua`, which runs inside Redis together with a journal write."""

    name: str
    arguments: dict[str, Json]

    def for_script(self) -> dict[str, Json]:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        return {"name": self.name, "arguments": given}


def together(*actions: Action | None) -> Action | None:
    """One action that does all these, none of which may fail."""
    given = [action for action in actions if action]
    if len(given) > 1:
        return Action("together", {"actions": [each.for_script() for each in given]})
    return given[0] if given else None


class WithAction(NamedTuple):
    """A result for `Scope.once`, and an action to commit in the same write."""

    result: Json
    action: Action


class Checkpoint(NamedTuple):
    """All that the journal keeps of the work before it."""

    state: Json
    time: float


class Scope(Protocol):
    """One place in a run's journal, named by a path such as `3:agent.ask/step2/call1`.

    A scope holds at most one entry, written by `once`, `commit`, `limit_time` or `wait`; work of several
    parts gives each part a `child`. Every attempt must ask for the same things at the same paths.
    An entry keeps a digest of its name and *subject* (what it acts on: a target, a tool, a question;
    never a credential), and an attempt that asks for something else there ends as a dead letter.
    """

    @property
    def event(self) -> Event: ...

    @property
    def handler(self) -> str:
        """The name of the run's handler."""

    @property
    def was_parked(self) -> bool:
        """Whether the run has parked or been a dead letter before."""

    @property
    def key(self) -> str:
        """Names this place, on every attempt and worker: an idempotency key, and a wait's address."""

    @property
    def now(self) -> float:
        """The time of the last entry that the calling branch consumed; at first, the event's."""

    @property
    def branch(self) -> Sequence[tuple[str, int]]:
        """The calling branch, as the path of each `gather` that it is in and its position there."""

    @property
    def is_recorded(self) -> bool:
        """Whether this attempt knows of an entry at this place."""

    @property
    def has_begun(self) -> bool:
        """Whether it knows of one at this place or below."""

    def child(self, name: str | int) -> "Scope":
        """The place `name` below this one. Names are letters, digits, `_`, `-` and `.`."""

    def effect(self, number: int, name: str) -> "Scope":
        """The child for a coroutine's effect `number`. On every attempt it must be the same effect."""

    def coroutine_returned(self, effects: int) -> None:
        """Raises `Fatal` if an earlier attempt had more effects here, since their work would be lost."""

    async def once(
        self,
        name: str,
        subject: Json,
        work: Callable[[], Awaitable[Json]],
        *,
        recover: Callable[[float], Awaitable[Json]] | None = None,
        also: Action | None = None,
    ) -> Json:
        """Return the recorded result, or else do `work` and record its result or `Failure`.

        Without `recover`, work that a crash cut short is simply done again. With it, the intent is
        recorded first, and an attempt that finds an intent with no result calls `recover` with the
        intent's time instead. `also` commits together with a successful result. If the action is known
        only at the end, `work` returns it in a `WithAction` instead.

        `work` may use children of this scope. All entries below it are dropped when this one commits,
        so whatever must outlast it belongs beside it, or is written after it.
        """

    async def commit(self, action: Action, subject: Json = None) -> Json:
        """Run `action` in Redis exactly once, in the same script that records its result."""

    async def apply(self, action: Action) -> None:
        """Run an action that is harmless to repeat. It passes the fence, and leaves no entry."""

    async def checkpoint(self, name: str, state: Json) -> Checkpoint:
        """Replace all entries below this place with `state`. Later work must use children with new names."""

    def last_checkpoint(self) -> Checkpoint | None:
        """Where a replay goes on."""

    async def if_abandoned(self, action: Action) -> None:
        """Have `action` applied when work above this place ends, times out or reaches a checkpoint.

        No replay comes here after that, so this is how work that was cut short gives back what it holds.
        """

    def require(self, condition: Callable[[], Awaitable[None]]) -> None:
        """Await `condition` before anything is done here or below that is not a replay.

        It may wait, at a place outside this one, and that does not move `now`.
        """

    async def guard(self) -> None:
        """Call before an outside call that `once` does not start itself, such as a retry.

        Raises an `Interrupt` if the lease is gone or the worker is handing its runs back.
        """

    async def expect(self, name: str, subject: Json, seconds: float, terms: Json = None) -> None:
        """Open a wait at this place. From now on the first answer sent to `key` is kept.

        `terms` is for whoever answers, such as who may approve.
        """

    async def wait(self) -> Json:
        """Return the answer to `expect`, or None when its seconds are over.

        Parks the run once every sibling branch has finished or waits too.
        """

    async def gather(self, branches: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        """Run branches, each in its own scope, side by side. Never use asyncio for that: parking counts them.

        An exception is raised once all branches have ended, so no call is cut off in flight.
        """

    async def limit_time(
        self,
        seconds: float,
        work: Callable[[], Awaitable[T]],
        *,
        parked: bool = True,
        also: Callable[[Failure], Action | None] | None = None,
    ) -> T:
        """Run `work`, which uses children of this scope, or raise `Failure` with the code `timeout`.

        A timeout is recorded, so every later attempt sees the same outcome. With `parked`, the time
        runs from the first attempt and through parks. Without it, the limit is for each stretch of
        actual work: time spent in `wait` does not count. The action that `also` makes commits with a
        timeout, after which no replay enters `work` again.
        """

    async def limit_waits(self, deadline: float, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`, or raise TimeoutError once it is in a `wait` below this place at the time `deadline`.

        No call is cut off in flight. The timeout is not recorded: the caller must do that.
        """


async def outcome_unknown(_intent_time: float) -> Json:
    """The `recover` of a call that must not be repeated."""
    raise Failure(
        "the worker stopped while this call was in flight, so it may or may not have taken effect",
        "outcome_unknown",
    )
