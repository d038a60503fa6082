"""A worker is killed just before and just after each journal write of a turn.

All of them take one kill: each run is held at its own point until every other has reached its own.
"""

import asyncio
from itertools import product

import pytest

from tests.support import sample_files, slack_events
from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call

WRITES = 22
"""More than a run has, so that the last points lie beyond its end."""
FILE_WRITES = 30
POINTS = list(product(range(WRITES), ("before", "after")))
READS = ("context.search", "context.get", "context.sources")

ENV = {"MOONBUS_LEASE_SECONDS": "3"}
CONFIG = '[tools]\npython = ["halting"]\n[budgets]\nper_day = 100_000_000'
FILES = {
    "../halting.py": '''
        import asyncio
        from collections import Counter
        from pathlib import Path
        import worker
        from worker.bus.journal.entries import Journal

        record, writes = Journal.record, Counter()

        def note(file, line):
            with Path(file).open("a") as opened:
                opened.write(line + "\\n")

        async def record_or_halt(journal, *arguments, **options):
            thread = journal.lease.lane
            if "halt-" not in thread or Path("killed").exists():
                return await record(journal, *arguments, **options)
            *_, point, side = thread.split("-")
            passed = writes[thread] - int(point)
            writes[thread] += 1
            if passed < 0:
                return await record(journal, *arguments, **options)
            if passed == 0:
                if side == "after":
                    await record(journal, *arguments, **options)
                note("halted", thread)
            await asyncio.Event().wait()

        Journal.record = record_or_halt

        @worker.tool
        async def restart(name: str) -> str:
            """Must not happen twice."""
            note("restarted", name)
            return "restarted"
    ''',
    "knowledge/cache.md": "# Old\nFlush the cache.",
    "tools.lua": """
        agent.tool { name = "count", run = function(_, call) return store.incr(call.session_id) end }
        function hook_agent_response_finish(ctx) store.incr("ended:" .. ctx.session_id) end
        _G["python-output"] = function(ctx) return { output = ctx.result.output .. "!" } end
        _G["builtin-output"] = function(ctx)
          store.incr("filtered:" .. ctx.session_id)
          return { output = (ctx.result.output:gsub("INFO", "info")) }
        end
    """,
}
HANDLER = """
    local hit = context.search("cache")[1]
    local document, source = context.get(hit.id), context.sources()[1]
    local fresh = { hit.title == "New", document.title == "New", source.notes == "documents: 2" }
    return fresh, assert(agent.ask("NAME", "NAME"))
"""


def answer(seen):
    if seen.results or not seen.prompt.startswith("halt-"):
        return "done"
    return Answer(calls=[("restart", {"name": seen.prompt}), ("count", {})])


def lines(path):
    return path.read_text().split() if path.exists() else []


async def all_held_or_over(rig):
    async def is_so():
        return set(await rig.redis.hkeys(rig.key("heads"))) <= set(lines(rig.folder / "halted"))

    await eventually(is_so)


@pytest.mark.slow
async def test_a_turn_killed_at_any_point_ends_once_and_the_next_one_works(rig):
    rig.model.default = answer
    names = [f"halt-{point}-{side}" for point, side in POINTS]
    await asyncio.gather(
        *(rig.values(f'agent.ask("{name}", "a"), agent.ask("{name}", "b")') for name in names)
    )
    runs = [
        await rig.start(f"(function() {HANDLER.replace('NAME', name)} end)()", thread=name) for name in names
    ]

    await all_held_or_over(rig)
    assert WRITES < len(lines(rig.folder / "halted")) < len(names)
    rig.bot.write("handlers/knowledge/cache.md", "# New\nFlush the cache.")
    rig.bot.write("handlers/knowledge/other.md", "Nothing.")
    rig.bot.write("killed", "")
    await rig.crash()

    for (point, side), name, run in zip(POINTS, names, runs, strict=True):
        fresh, response = await run()
        recorded = point + (side == "after")
        assert fresh == [index >= recorded for index in range(len(READS))], name
        restarted, counted = (each["result"] for each in response["tool_calls"])
        times = lines(rig.folder / "restarted").count(name)
        assert (restarted, times) == ("restarted!", 1) or ("outcome_unknown" in restarted and times <= 1), (
            name
        )
        assert counted == "1" and await rig.bot.stored(f"ended:{name}") == 3, name
        asked = [seen for seen in rig.model.requests if seen.prompt == name]
        assert len(asked) <= 2 + (side == "before"), "only a step that was not recorded is paid for again"
        assert all(seen.texts("user") == ["a", "b", name] for seen in asked), name

    await asyncio.gather(*(rig.ask(id=name) for name in names))
    for seen in rig.model.requests[-len(names) :]:
        assert len(seen.texts("user")) == 4 and len(seen.texts("tool")) == 2


@pytest.mark.slow
async def test_a_turn_that_timed_out_after_a_change_is_remembered_once_wherever_it_was_killed(rig):
    for marker in ("killed", "halted"):
        (rig.folder / marker).unlink(missing_ok=True)
    rig.model.default = lambda seen: Hold() if seen.results else call("count")
    await rig.ask("{ max_steps = 1 }")  # so that no timeout is spent on importing the SDK
    names = [f"late-halt-{point}-{side}" for point, side in product(range(12), ("before", "after"))]
    runs = [await rig.start(f'agent.ask("{name}", "go", {{ timeout = 10 }})', thread=name) for name in names]
    await all_held_or_over(rig)
    rig.bot.write("killed", "")
    await rig.crash()
    for name, run in zip(names, runs, strict=True):
        assert (await run())[2] == "timeout"
        history = await rig.value(f'agent.history("{name}")')
        assert [each["text"] for each in history].count("(The turn failed: timed out after 10 s)") == 1, name


@pytest.mark.slow
async def test_a_turn_with_files_and_a_link_ends_the_same_wherever_it_was_killed(rig):
    for marker in ("killed", "halted"):
        (rig.folder / marker).unlink(missing_ok=True)
    search = call("search_attachments", pattern="ERROR")
    rig.model.default = lambda seen: "done" if seen.results else search
    ts = rig.slack.add(slack_events.message("the linked words"))["event"]["ts"]
    link = f"https://example.slack.com/archives/C0OPS/p{ts.replace('.', '')}"
    contents = {"a.log": sample_files.log(600_000), "a.png": sample_files.screenshot(), "a.mp4": b"video"}
    points = list(product(range(FILE_WRITES), ("before", "after")))
    names = [f"slack:C0OPS:files-halt-{point}-{side}" for point, side in points]
    runs, logs = [], []
    for name in names:
        files = [{"id": rig.slack.host(*each)["id"], "name": each[0]} for each in contents.items()]
        source = f'agent.ask("{name}", "{name}", {{ thread = "{name}" }})'
        runs.append(await rig.start(source, thread=name, channel="C0OPS", text=link, files=files))
        logs.append(files[0]["id"])

    await all_held_or_over(rig)
    assert FILE_WRITES < len(lines(rig.folder / "halted")) < len(names)
    rig.bot.write("killed", "")
    await rig.crash()

    for name, run, log, (_, side) in zip(names, runs, logs, points, strict=True):
        (response,) = await run()
        assert [each["name"] for each in response["unread"]] == ["a.mp4"], name
        assert sample_files.ERROR_LINE in response["tool_calls"][0]["result"], name
        asked = [seen for seen in rig.model.requests if seen.prompt.endswith(name)]
        assert 2 <= len(asked) <= 2 + (side == "before"), name
        for seen in asked:
            assert seen.prompt.count("the linked words") == seen.prompt.count("00000001 info") == 1, name
            assert len(seen.images) == 1 and "INFO" not in seen.prompt, name
        assert await rig.bot.stored(f"filtered:{name}") == 3, "the start, the end and the matches, once each"
        assert [each.arguments["file"] for each in rig.slack.calls["download"]].count(log) == 1, name
    assert len(await rig.keys("files:content:*")) == 2
