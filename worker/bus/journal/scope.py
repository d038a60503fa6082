"""Replay: the one implementation of `core.run.Scope`, where its methods are described."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Self, TypeVar

from worker.bus.job import run_id_of
from worker.bus.journal.branches import Branches, rewound
from worker.bus.journal.entries import Entry, Journal, digest_of
from worker.core import data, fence
from worker.core.data import Json
from worker.core.errors import Failure, Fatal, Interrupt, Retry
from worker.core.event import Event
from worker.core.run import Action, Checkpoint, WithAction
from worker.core.secrets import mask

T = TypeVar("T")

_NOTHING = '"r":null'
_ANSWER_POLL_SECONDS = 0.25  # only while a sibling branch keeps the run on this worker
_CHECKPOINT, _IF_ABANDONED = "~checkpoint", "~if_abandoned"

_branch: ContextVar[tuple[tuple[str, int], ...]] = ContextVar("branch", default=())


class _WaitedTooLong(Interrupt):
    """Unwinds to the `limit_waits` whose deadline has passed."""


class JournalScope:
    def __init__(
        self,
        journal: Journal,
        branches: Branches,
        event: Event,
        parent: "JournalScope | None" = None,
        path: str = "",
    ) -> None:
        self.event = event
        self._journal = journal
        self._branches = branches
        self._parent = parent
        self._path = path
        self._has_children = False
        self._deadline: float = parent._deadline if parent else math.inf
        """Of the nearest `limit_time` that runs through parks."""
        self._waits_end: float = parent._waits_end if parent else math.inf
        """The earliest deadline of the `limit_waits` around this place."""
        self._conditions: tuple[Callable[[], Awaitable[None]], ...] = parent._conditions if parent else ()
        self._expires = math.inf
        """Of the wait that `expect` opened here."""
        self._limit: _WorkLimit | None = None

    @property
    def handler(self) -> str:
        return self._journal.handler

    @property
    def was_parked(self) -> bool:
        return not self._journal.run.endswith(run_id_of(self._journal.lease.job_id, self.handler))

    @property
    def key(self) -> str:
        return key_of(self._journal.run, self._path)

    @property
    def now(self) -> float:
        return max(self.event.time, self._branches.clock.time)

    @property
    def branch(self) -> Sequence[tuple[str, int]]:
        return _branch.get()

    @property
    def is_recorded(self) -> bool:
        return self._journal.get(self._path) is not None

    @property
    def has_begun(self) -> bool:
        return self.is_recorded or bool(self._journal.below(self._path))

    def child(self, name: str | int) -> Self:
        self._has_children = True
        return type(self)(self._journal, self._branches, self.event, self, self._below(name))

    def effect(self, number: int, name: str) -> Self:
        # An effect may have entries only below its path, so the path itself says which effect it was.
        was = self._journal.earlier_effects.get(self._below(number), name)
        if was != name:
            raise _mismatch(self._below(number), f"it was {was} and is now {name}")
        return self.child(f"{number}:{name}")

    def coroutine_returned(self, effects: int) -> None:
        if (last := self._journal.last_effects.get(self._path, 0)) > effects:
            path = self._below(last)
            raise _mismatch(
                path, f"it was {self._journal.earlier_effects[path]}, and the run now ends before it"
            )

    async def once(
        self,
        name: str,
        subject: Json,
        work: Callable[[], Awaitable[Json]],
        *,
        recover: Callable[[float], Awaitable[Json]] | None = None,
        also: Action | None = None,
    ) -> Json:
        digest = digest_of(name, subject)
        if entry := self._recorded(self._path, digest):
            return self._consume(entry)
        await self._meet_conditions()
        try:
            result = await self._perform(digest, work, recover)
            if isinstance(result, WithAction):
                result, also = result
            body = f'"r":{data.dumps(result)}'
        except Failure as failure:
            body, also = f'"e":{data.dumps([mask(failure.message), failure.code])}', None
        drop = await self._abandon_children() if self._has_children or recover else None
        return self._consume(
            await self._journal.record(self._path, digest, body=body, action=also, drop=drop)
        )

    async def commit(self, action: Action, subject: Json = None) -> Json:
        digest = digest_of(action.name, subject)
        if entry := self._recorded(self._path, digest):
            return self._consume(entry)
        await self._meet_conditions()
        return self._consume(await self._journal.record(self._path, digest, action=action))

    async def apply(self, action: Action) -> None:
        await self._journal.lease.apply(action)

    async def checkpoint(self, name: str, state: Json) -> Checkpoint:
        # Each has a path of its own, since a path is written only once.
        path = self._below(f"{_CHECKPOINT}{self._checkpoints() + 1}")
        body, drop = f'"r":{data.dumps(state)}', await self._abandon_children()
        entry = await self._journal.record(path, digest_of(name, None), body=body, drop=drop)
        return Checkpoint(self._consume(entry), entry.time)

    def last_checkpoint(self) -> Checkpoint | None:
        entry = self._journal.get(self._below(f"{_CHECKPOINT}{self._checkpoints()}"))
        return Checkpoint(self._consume(entry), entry.time) if entry else None

    async def if_abandoned(self, action: Action) -> None:
        await self._note(
            _IF_ABANDONED, digest_of(action.name, None), f'"r":{data.dumps(action.for_script())}'
        )

    def require(self, condition: Callable[[], Awaitable[None]]) -> None:
        self._conditions += (condition,)

    async def guard(self) -> None:
        if self._journal.lease.handing_back:
            raise Retry("the worker is shutting down", after=0, unsent=True)
        await self._journal.lease.guard()

    async def expect(self, name: str, subject: Json, seconds: float, terms: Json = None) -> None:
        opened = await self._note("~wait", digest_of(name, subject), f'"r":{data.dumps(terms)}')
        self._expires = opened.time + seconds
        self._branches.expected[self._path] = name, subject

    async def wait(self) -> Json:
        settled: Entry | float | None = self._journal.get(self._path)
        while not isinstance(settled, Entry):
            if settled is None:
                await self._meet_conditions()
            elif self._expires - settled >= self._waits_end:
                raise _WaitedTooLong(self._waits_end)
            else:
                deadline = min(self._expires, self._deadline, self._waits_end)
                with self._off_the_clock():
                    await self._branches.idle(self._path, deadline, min(settled, _ANSWER_POLL_SECONDS))
            settled = await self._journal.settle(self._path, self._expires)
        return self._consume(settled)

    async def gather(self, branches: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        return await self._branches.gather([partial(self._as_branch, *each) for each in enumerate(branches)])

    async def limit_time(
        self,
        seconds: float,
        work: Callable[[], Awaitable[T]],
        *,
        parked: bool = True,
        also: Callable[[Failure], Action | None] | None = None,
    ) -> T:
        digest = digest_of("timeout", None)
        if entry := self._recorded(self._path, digest):
            return await self._replay_timed(entry, digest, work)
        left = await self._time_left(seconds, digest) if parked else seconds
        timeout = asyncio.timeout(left)
        try:
            if left > 0:
                async with timeout:
                    self._limit = None if parked else _WorkLimit(timeout, seconds)
                    result = await work()
                if parked:  # otherwise a later replay would find the time over
                    self._consume(await self._journal.record(self._path, digest, body=_NOTHING))
                return result
        except TimeoutError:
            if not timeout.expired():
                raise
        finally:
            self._limit = None
        failure = Failure(f"timed out after {seconds:g} s", "timeout")
        await self._abandon_children()
        body, action = f'"e":{data.dumps([failure.message, failure.code])}', also(failure) if also else None
        self._consume(await self._journal.record(self._path, digest, body=body, action=action))
        raise failure

    async def limit_waits(self, deadline: float, work: Callable[[], Awaitable[T]]) -> T:
        self._waits_end = min(self._waits_end, deadline)
        try:
            return await work()
        except _WaitedTooLong as over:
            if over.args[0] != deadline:
                raise
            raise TimeoutError from None

    async def _as_branch(self, position: int, work: Callable[[], Awaitable[T]]) -> T:
        outer = _branch.set((*_branch.get(), (self._path, position)))
        try:
            return await work()
        finally:
            _branch.reset(outer)

    async def _meet_conditions(self) -> None:
        for condition in self._conditions:
            with rewound():  # what follows may have been recorded before the condition had to wait
                await condition()

    async def _abandon_children(self) -> list[str]:
        """Returns the paths of the entries below this place."""
        paths = self._journal.below(self._path)
        for path in paths:
            if path.endswith(_IF_ABANDONED) and (entry := self._journal.get(path)):
                await self.apply(Action(**entry.result))
        return paths

    def _checkpoints(self) -> int:
        prefix = self._below(_CHECKPOINT)
        paths = self._journal.below(self._path)
        return max((int(path.removeprefix(prefix)) for path in paths if path.startswith(prefix)), default=0)

    async def _replay_timed(self, end: Entry, digest: str, work: Callable[[], Awaitable[T]]) -> T:
        """Entries are consumed in their first order, because `now` follows them."""
        if end.failure:
            self._consume(end)  # raises the timeout
        await self._note("~start", digest, _NOTHING)
        result = await work()
        self._consume(end)
        return result

    async def _time_left(self, seconds: float, digest: str) -> float:
        resumed = self._journal.get(self._below("~start"))
        deadline = (await self._note("~start", digest, _NOTHING)).time + seconds
        self._deadline = min(self._deadline, deadline)
        return deadline - await self._journal.clock() if resumed else seconds

    async def _perform(
        self,
        digest: str,
        work: Callable[[], Awaitable[Json]],
        recover: Callable[[float], Awaitable[Json]] | None,
    ) -> Json:
        await self.guard()
        outer = fence.guard.set(self._journal.lease.guard)
        try:
            return await (self._with_intent(digest, work, recover) if recover else work())
        finally:
            fence.guard.reset(outer)

    async def _with_intent(
        self, digest: str, work: Callable[[], Awaitable[Json]], recover: Callable[[float], Awaitable[Json]]
    ) -> Json:
        path = self._below("~intent")
        if intent := self._recorded(path, digest):
            return await recover(intent.time)
        await self._journal.record(path, digest, body=_NOTHING)
        await self._journal.lease.guard()
        try:
            return await work()
        except Retry as retry:
            if retry.unsent:
                await self._journal.erase(path)
            raise

    async def _note(self, name: str, digest: str, body: str) -> Entry:
        """An entry of our own beside this scope's."""
        path = self._below(name)
        entry = self._recorded(path, digest) or await self._journal.record(path, digest, body=body)
        self._consume(entry)
        return entry

    def _recorded(self, path: str, digest: str) -> Entry | None:
        entry = self._journal.get(path)
        if entry and entry.digest != digest:
            was, now = (entry.digest or "a wait ").rpartition(" ")[0], digest.rpartition(" ")[0]
            change = f"{now} acts on something else" if was == now else f"it was {was} and is now {now}"
            raise _mismatch(self._path, change)
        return entry

    def _consume(self, entry: Entry) -> Json:
        self._branches.clock.advance(entry.time)
        return entry.outcome()

    def _off_the_clock(self) -> ExitStack:
        stack = ExitStack()
        for scope in self._lineage():
            if scope._limit:
                stack.enter_context(scope._limit.suspended())
        return stack

    def _lineage(self) -> Iterator["JournalScope"]:
        scope: JournalScope | None = self
        while scope:
            yield scope
            scope = scope._parent

    def _below(self, name: str | int) -> str:
        return f"{self._path}/{name}" if self._path else str(name)


def key_of(run: str, path: str = "") -> str:
    return f"{run}/{path}"


def _mismatch(path: str, change: str) -> Fatal:
    return Fatal(
        f"replay does not match the journal at effect {path}: {change}. The handler was changed, or takes "
        "its path from something that is not journalled; `moonbus dead retry --fresh` starts it over"
    )


class _WorkLimit:
    """A timeout that stands still while anything under it waits, and starts afresh afterwards."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout = timeout
        self._seconds = seconds
        self._waits = 0

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        self._waits += change
        if not self._timeout.expired():
            self._timeout.reschedule(
                None if self._waits else asyncio.get_running_loop().time() + self._seconds
            )
