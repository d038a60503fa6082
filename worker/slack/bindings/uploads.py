"""Files that the bot shares."""

from worker.core.errors import Failure
from worker.core.foreign_json import Table, tables
from worker.effects.call import Call
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged
from worker.slack.format.blocks import plain_text

MAX_FILE_BYTES = 8 * 1024 * 1024


async def upload(posts: Posts, call: Call, given: Table) -> Table:
    content = bytes.fromhex(given["hex"]) if "hex" in given else given["content"].encode()
    filename, title = given["filename"], given.get("title") or given["filename"]
    scope, place = await posts.locate(call.scope, given["target"])
    if not 0 < len(content) <= MAX_FILE_BYTES:
        problem = f"the file has {len(content):,} bytes; it must have from 1 to {MAX_FILE_BYTES:,}"
        raise Failure(problem, "too_large" if content else "empty")

    async def hand_over() -> str:
        try:
            return await posts.transport.upload(filename, content)
        except Failure as failure:
            raise logged(failure, place.address()) from None

    # Nobody sees a file until it is shared, so the first half may be repeated.
    file = await scope.once("slack.upload", [place.address(), filename], hand_over)

    async def share() -> Table:
        arguments = {"files": [{"id": file, "title": plain_text(title)}], "channel_id": place.channel}
        return await posts.write("files.completeUploadExternal", arguments | {"thread_ts": place.thread_ts})

    def is_it(message: Table) -> bool:
        return any(shared.get("id") == file for shared in tables(message.get("files")))

    sharing = scope.child("share")
    await sharing.once("slack.share", file, share, recover=posts.unless_found(sharing, place, is_it, share))
    return {"id": file}
