"""Content is stored once, within a budget, and goes when it is forgotten or its message is deleted."""

import json
import random

import pytest

from tests.support import sample_files as samples
from tests.support.bot import ROOT
from tests.support.model import call
from tests.support.redis_server import RedisServer
from tests.support.slack_events import change, delete, mention, message, thread_of
from tests.support.slack_office import open_office

pytestmark = pytest.mark.slow


async def keys_of_files(office, kind=""):
    return [key for key in await office.bot.keys() if key.startswith(f"files:{kind}")]


async def test_the_same_bytes_are_stored_once_until_the_last_thread_is_forgotten(office, slack, ask):
    content = samples.log(600_000)
    threads = [thread_of(await ask(files=[slack.host(name, content)])) for name in ("a.log", "b.log")]
    assert len(await keys_of_files(office, "content")) == 1
    history = await office.bot.redis.lrange(office.bot.key(f"history:{threads[0]}"), 0, -1)
    assert len(history[0]) < 20_000
    await office.bot.moonbus("history", "forget", threads[0])
    assert len(await keys_of_files(office, "content")) == 1
    await office.bot.moonbus("history", "forget", threads[1])
    assert await keys_of_files(office) == []


async def test_a_deleted_message_or_file_is_out_of_the_tools_reach(office, slack, model, ask):
    files = [slack.host(name, samples.log(50_000, name)) for name in ("a.log", "b.log", "c.log")]
    root = await ask(files=files[:1])
    asked = await ask(under=root, files=files[1:])
    await office.send(change(asked, files=[{"id": files[1]["id"], "mode": "tombstone"}, files[2]]))
    await office.idle()
    assert len(await keys_of_files(office, "content")) == 2
    await office.send(delete(asked))
    model.script(call("read_attachment", file="c.log"))
    await ask(under=root)
    assert "no such file" in model.requests[-1].results[0]
    assert len(await keys_of_files(office, "content")) == 1


async def test_what_was_read_of_a_deleted_file_leaves_the_conversation(office, slack, model, ask):
    root = await ask()
    model.script(call("search_attachments", pattern="ERROR"), "It is db-7/eu.")
    content = samples.log(50_000).replace(b"db-7", b"db-7/eu")
    files = [
        slack.host("a.log", content),
        slack.host("a.png", samples.screenshot()),
        slack.host("b.txt", "buzz"),
    ]
    asked = await ask(under=root, files=files)
    await office.send(change(asked, files=files[:2]))
    await ask(under=root)
    assert "buzz" not in str(model.requests[-1].messages) and len(model.requests[-1].images) == 1
    await office.send(delete(asked))
    await ask(under=root)
    seen = model.requests[-1]
    assert not seen.images and not any(text in str(seen.messages) for text in ("INFO", "db-7", "a.log"))


async def test_forgetting_a_person_removes_their_files_from_the_turns_of_others(office, slack, model, ask):
    theirs = slack.host("a.log", samples.log(50_000), user="U0DAVE")
    root = slack.add(message("", user="U0DAVE", files=[theirs]))
    await ask(under=root, files=[slack.host("b.txt", "Alice's own")])
    await office.bot.moonbus("forget", "--user", "U0DAVE")
    assert len(await keys_of_files(office, "content")) == 1
    await ask(under=root)
    sent = str(model.requests[-1].messages)
    assert "INFO" not in sent and "Alice's own" in sent


async def test_content_that_has_expired_is_downloaded_again(office, slack, model, ask):
    asked = await ask(
        files=[slack.host("a.log", samples.log(50_000)), slack.host("a.png", samples.screenshot())]
    )
    await office.bot.redis.delete(*map(office.bot.key, await keys_of_files(office, "content")))
    model.script(call("search_attachments", pattern="ERROR"))
    await ask(under=asked)
    assert samples.ERROR_LINE in model.requests[-1].results[0] and len(model.requests[-1].images) == 1
    assert len(slack.calls["download"]) == 4


async def test_files_of_format_1_are_read_and_forgotten(office, model, ask):
    for command, key, *arguments in json.loads((ROOT / "tests/golden/files-v1.json").read_text()):
        await office.bot.redis.execute_command(command, office.bot.key(key), *arguments)
        await office.bot.redis.expire(office.bot.key(key), 600)
    model.script(call("search_attachments", pattern="error"))
    asked = await ask(thread_ts="1700000000.000100")
    assert model.requests[-1].results[0].endswith("line 2: two ERROR")
    await office.bot.moonbus("history", "forget", thread_of(asked))
    assert await keys_of_files(office) == []


async def test_files_keep_to_a_tenth_of_maxmemory_and_are_read_all_the_same(tmp_path):
    async with RedisServer(tmp_path) as server, open_office(tmp_path, server) as office:
        await server.client.config_set("maxmemory", 30_000_000)
        office.model.default = lambda seen: (
            seen.results[0] if seen.results else call("search_attachments", pattern="ERROR")
        )
        for seed, size in enumerate((1_000_000, 1_000_000, 1_000_000, 1_000_000, 6_000_000)):
            noise = random.Random(seed).randbytes(size // 2).hex("\n", 40)
            content = f"{noise}\n{samples.ERROR_LINE}\n{noise[::-1]}"
            asked = await office.send(mention("why?", files=[office.slack.host("a.log", content)]))
            await office.idle()
            assert "too many clients" in office.slack.replies_to(asked)[-1].text
            used = [
                await server.client.memory_usage(office.bot.key(key), samples=0)
                for key in await keys_of_files(office)
            ]
            assert 500_000 < sum(used) < 3_000_000
