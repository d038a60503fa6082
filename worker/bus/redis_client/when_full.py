"""Lets accepted work finish on a full Redis.

Past `maxmemory`, Redis refuses every plain command that could store more, but not a script that is marked
`allow-oom`. So a refused command is sent again inside one. Scripts keep their own marks, which is how those
that admit new events are still refused.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import OutOfMemoryError, ResponseError

Command = tuple[Sequence[Any], Any]
"""Its words, and redis-py's options for reading its reply."""

_SCRIPT = Path(__file__).with_suffix(".lua").read_text()


class Client(Redis):
    def __init__(self, pool: ConnectionPool, home: str, *, finishes_work: bool) -> None:
        super().__init__(connection_pool=pool)
        self.home = home
        self._finishes_work = finishes_work

    async def execute_command(self, *words: Any, **options: Any) -> Any:
        try:
            return await super().execute_command(*words, **options)  # type: ignore[no-untyped-call]
        except OutOfMemoryError:
            if not self._finishes_work or _is_script(words):
                raise
        return (await self.insist([(words, options)]))[0]

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        if not self._finishes_work:
            return super().pipeline(transaction, shard_hint)
        return _Pipeline(self, transaction)

    async def insist(self, commands: Sequence[Command]) -> list[Any]:
        """Run `commands` together, however full Redis is."""
        arguments: list[Any] = []
        for (name, *rest), _ in commands:
            words = [*name.split(), *rest]
            arguments += [len(words), *words]
        replies = await self.execute_command("EVAL", _SCRIPT, 1, self.home, *arguments)
        return [self._parsed(reply, *command) for reply, command in zip(replies, commands, strict=True)]

    def _parsed(self, reply: Any, words: Sequence[Any], options: Any) -> Any:
        parse = self.response_callbacks.get(words[0])
        options = {name: value for name, value in options.items() if name != "keys"}
        return parse(reply, **options) if parse else reply


class _Pipeline(Pipeline):
    def __init__(self, client: Client, transaction: bool) -> None:
        super().__init__(client.connection_pool, client.response_callbacks, transaction, None)
        self._client = client

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        commands, is_watching = list(self.command_stack), self.watching
        try:
            replies = await super().execute(raise_on_error=False)
        except OutOfMemoryError:  # a transaction, of which nothing has run
            if is_watching or any(_is_script(words) for words, _ in commands):
                raise
            return await self._client.insist(commands)
        refused = next((n for n, reply in enumerate(replies) if isinstance(reply, OutOfMemoryError)), None)
        if refused is not None:
            # The later ones too, since they may build on it, as an EXPIRE does. A pipeline must bear
            # repeating anyway: it is sent again after a lost connection.
            replies[refused:] = [await self._again(command) for command in commands[refused:]]
        if raise_on_error and (error := next((r for r in replies if isinstance(r, ResponseError)), None)):
            raise error
        return replies

    async def _again(self, command: Command) -> Any:
        try:
            return await self._client.execute_command(*command[0], **command[1])
        except ResponseError as error:
            return error


def _is_script(words: Sequence[Any]) -> bool:
    return str(words[0]).startswith("EVAL")
