"""Files that the bot shares."""

from collections.abc import Awaitable, Callable
from functools import partial

from worker.core.errors import Failure
from worker.core.foreign_json import Table, tables
from worker.core.run import Scope
from worker.effects.call import Call
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged
from worker.slack.charts.chart import read_chart
from worker.slack.charts.painter import Painter
from worker.slack.format.blocks import plain_text
from worker.slack.place import Place

MAX_FILE_BYTES = 8 * 1024 * 1024


async def upload(posts: Posts, call: Call, given: Table) -> Table:
    content = bytes.fromhex(given["hex"]) if "hex" in given else given["content"].encode()
    scope, place = await posts.locate(call.scope, given["target"])
    if not 0 < len(content) <= MAX_FILE_BYTES:
        problem = f"the file has {len(content):,} bytes; it must have from 1 to {MAX_FILE_BYTES:,}"
        raise Failure(problem, "too_large" if content else "empty")

    async def at_hand() -> bytes:
        return content

    return await _share(posts, scope, place, given["filename"], given.get("title"), at_hand)


async def upload_chart(posts: Posts, painter: Painter, call: Call, given: Table) -> Table:
    chart = read_chart(given)
    scope, place = await posts.locate(call.scope, given["target"])
    return await _share(posts, scope, place, "chart.png", chart.title, partial(painter.png, chart))


async def _share(
    posts: Posts,
    scope: Scope,
    place: Place,
    filename: str,
    title: str | None,
    content: Callable[[], Awaitable[bytes]],
) -> Table:
    """The journal keeps the file's id and not its bytes, so a replay does not ask for `content`."""

    async def hand_over() -> str:
        try:
            return await posts.transport.upload(filename, await content())
        except Failure as failure:
            raise logged(failure, place.address()) from None

    # Nobody sees a file until it is shared, so the first half may be repeated.
    file = await scope.once("slack.upload", [place.address(), filename], hand_over)

    async def share() -> Table:
        files = [{"id": file, "title": plain_text(title or filename)}]
        arguments = {"files": files, "channel_id": place.channel}
        return await posts.write("files.completeUploadExternal", arguments | {"thread_ts": place.thread_ts})

    def is_it(message: Table) -> bool:
        return any(shared.get("id") == file for shared in tables(message.get("files")))

    sharing = scope.child("share")
    await sharing.once("slack.share", file, share, recover=posts.unless_found(sharing, place, is_it, share))
    return {"id": file}
