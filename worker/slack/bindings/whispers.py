"""Private notes, which only one person sees."""

from collections.abc import Awaitable, Callable
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, Misuse, Retry
from worker.core.foreign_json import string, table
from worker.core.run import Scope, outcome_unknown
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged
from worker.slack.client import ServerError
from worker.slack.format.compose import Draft, Piece
from worker.slack.place import Place


async def whisper(posts: Posts, scope: Scope, event: Json, draft: Draft) -> None:
    """Nobody can read a private note back, so one that a crash left in doubt is not sent again."""
    place, user = Place.of(event), string(table(event).get("user"))
    if not user:
        raise Misuse("the target must be an event with a user, who is the one to see the note")
    for number, piece in enumerate(await posts.pieces(draft)):
        send = partial(_send, posts, place, user, string(event.get("response_url")), piece)
        here = scope.child(number) if number else scope
        await here.once("slack.whisper", [place.channel, user], send, recover=outcome_unknown)


async def _send(posts: Posts, place: Place, user: str, response_url: str, piece: Piece) -> None:
    # A note in a thread is easy to miss unless the thread is open, as it is for who just wrote there.
    address = place.address() if place.ts != place.thread_ts else {"channel": place.channel}
    ways: list[Callable[[], Awaitable[object]]] = [
        partial(posts.transport.call, "chat.postEphemeral", address | {"user": user} | piece)
    ]
    if response_url:  # it reaches channels that the bot is not in, but only five times, and no thread
        respond = partial(posts.transport.respond, response_url, piece)
        ways = [*ways, respond] if "thread_ts" in address else [respond, *ways]
    for way in ways:
        try:
            await way()
            return
        except ServerError as fault:  # a note seen twice does less harm than one that is lost
            raise Retry(str(fault), unsent=True) from None
        except Failure as failure:
            if way is ways[-1]:
                raise logged(failure, address) from None
