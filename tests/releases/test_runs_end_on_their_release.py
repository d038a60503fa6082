"""A run ends on the code that it began on, whatever is deployed meanwhile."""

import shutil

import pytest

from tests.support import model as models
from tests.support.bot import eventually
from tests.support.slack_events import SIGNING_SECRET, USER, command, mention
from tests.support.slack_office import Office, card_in

pytestmark = pytest.mark.slow

RESTART = """
slack.command("/bot restart", function(event)
  BEFORE
  if slack.confirm(event, "Restart?") then slack.reply(event, "restarted") end
end)
"""
PING = 'slack.command("/bot ping", function(event) slack.reply(event, "pong") end)'
PLAIN, COUNTING = RESTART.replace("BEFORE", ""), RESTART.replace("BEFORE", 'store.incr("asked")')


@pytest.fixture
async def office(bot, slack, model):
    bot.env["SLACK_SIGNING_SECRET"] = SIGNING_SECRET
    return Office(bot, slack, model, await bot.start("gateway"))


@pytest.mark.parametrize(
    "files",
    [{"ops.lua": PING + PLAIN}, {"ops.lua": COUNTING}, {"renamed.lua": PLAIN}, {"ops.lua": PING}],
    ids=["a command above", "an effect before", "the file renamed", "the command removed"],
)
async def test_an_open_approval_outlives_an_edit(bot, fleet, office, slack, files):
    original = bot.write("handlers/ops.lua", PLAIN)
    worker = await bot.start("worker")
    await office.send(command("/bot restart"))
    card = await card_in(slack)
    original.unlink()
    for name, source in files.items():
        bot.write(f"handlers/{name}", source)
    await fleet.reload(worker)
    await office.press(card, "Approve", USER)
    await slack.posted(2)
    await bot.idle()
    assert ([post.text for post in slack.posts[1:]], await bot.dead()) == (["restarted"], [])
    assert await bot.stored("asked") is None


async def test_an_open_approval_outlives_a_rollback_and_every_worker(bot, office, slack):
    bot.write("handlers/ops.lua", PLAIN)
    worker = await bot.start("worker")
    bot.write("next/ops.lua", COUNTING)
    await bot.moonbus("deploy", "next")
    await office.send(command("/bot restart"))
    card = await card_in(slack)
    await bot.moonbus("rollback")
    await worker.kill()
    shutil.rmtree(bot.folder / "next")
    await bot.start("worker")
    await office.press(card, "Approve", USER)
    await slack.posted(2)
    assert (slack.posts[1].text, await bot.stored("asked")) == ("restarted", 1)


async def test_a_takeover_goes_on_with_the_release_of_the_dead_worker(bot, service):
    lua = 'bus.on("job", function() store.incr("{0}") visit("slow") store.push("ended", "{0}") end)'
    bot.env["MOONBUS_LEASE_SECONDS"] = 1
    service.handlers(bot, lua.format("old"))
    gate, worker = service.hold("slow"), await bot.start("worker")
    await bot.send("job")
    await service.visited("slow")
    await worker.kill()
    gate.set()
    service.handlers(bot, lua.format("new"))
    await bot.burst()
    assert [await bot.stored(key) for key in ("ended", "old", "new")] == [["old"], 1, None]


async def test_libraries_and_files_read_while_loading_belong_to_the_release(bot, fleet):
    lua = """
        local at_load, absent = config.read("prompt.md"), config.read("later.md")
        bus.on("nap", function()
          bus.sleep(3600)
          local own = { require("words.greeting"), at_load, absent or "absent", config.read("./prompt.md") }
          store.set("woke", { table.concat(own, " "), config.read("today.md"), config.get("setting") })
        end)
    """
    bot.write("handlers/main.lua", lua)
    for age in ("old", "new"):
        bot.write("handlers/lib/words/greeting.lua", f'return "{age}-library"')
        bot.write("handlers/prompt.md", f"{age}-prompt")
        bot.write("handlers/today.md", f"{age}-file")
        bot.write("moonbus.toml", f'handlers.setting = "{age}-setting"')
        if age == "old":
            await bot.send("nap")
            await bot.burst()
    bot.write("handlers/later.md", "added")
    await bot.start("worker")
    assert await fleet.wake() == ["old-library old-prompt absent old-prompt", "new-file", "new-setting"]


async def test_tests_runbooks_the_config_and_line_ends_make_no_new_release(bot, fleet):
    bot.write("handlers/main.lua", b"local a = 1\nlocal b = 2\n")
    await bot.burst()
    bot.write("handlers/main.lua", b"\xef\xbb\xbflocal a = 1\r\nlocal b = 2\r\n")
    bot.write("handlers/tests/a_test.lua", "test('it', function() end)")
    bot.write("handlers/knowledge/disk.md", "# Disk")
    bot.write("moonbus.toml", "handlers.greeting = 'hi'")
    await bot.burst()
    assert len(await fleet.releases()) == 1
    bot.write("handlers/skills/unused.md", "Be kind.")
    await bot.burst()
    assert len(await fleet.releases()) == 2


async def test_an_old_release_has_its_own_agent_though_the_config_names_what_it_lacks(bot, fleet, model):
    ask = (
        'bus.on("nap", function() bus.sleep(3600) store.set("woke", agent.ask(nil, "hi", OPTIONS).text) end)'
    )
    script = 'agent = {{ resolve = function() return {{ system = "{} script" }} end }}'
    bot.write("handlers/main.lua", ask.replace("OPTIONS", '{ agent = "triage" }'))
    bot.write("handlers/agents/triage.lua", script.format("old"))
    bot.write("handlers/skills/tone.md", "old skill")
    await bot.send("nap")
    await bot.burst()

    bot.write("handlers/main.lua", 'agent.tool { name = "added", run = print }')
    bot.write("handlers/agents/triage.lua", script.format("new"))
    bot.write("handlers/lib/added.lua", "return 1")
    bot.write("handlers/agents/added.lua", 'require("added") ' + script.format("added"))
    bot.write("handlers/skills/tone.md", "new skill")
    bot.write("handlers/skills/added.md", "added skill")
    config = """
        agents.script.added.path = "handlers/agents/added.lua"
        profiles.default = { skills = ["tone", "added"], tools.lua = ["added"], tool_approval.added = true }
    """
    bot.write("moonbus.toml", config)
    model.script("answered")
    await bot.start("worker")
    assert await fleet.wake() == "answered"
    system = model.requests[0].system
    assert all(text in system for text in ("old script", "old skill", "added skill")) and "new" not in system


async def test_a_child_agent_runs_on_the_release_of_its_parent(bot, fleet, office, slack, model):
    lua = """
        agent.tool {{ name = "gate", approval = true, run = function() return "open" end }}
        agent.tool {{ name = "version", run = function() store.push("child used", "{}") end }}
        bus.on("slack.mention", function(event) slack.reply(event, agent.ask(nil, "parent").text) end)
    """
    bot.write("moonbus.toml", "profiles.default.tools.orchestration = true")
    bot.write("handlers/main.lua", lua.format("old"))

    def step(seen):
        calls = [models.call("gate"), models.call("spawn_agent", prompt="child")]
        calls = calls if seen.texts("user") == ["parent"] else [models.call("version")]
        done = sum(message["role"] == "tool" for message in seen.body["messages"])
        return calls[done] if done < len(calls) else "done"

    model.default = step
    worker = await bot.start("worker")
    await office.send(mention("go"))
    card = await card_in(slack)
    bot.write("handlers/main.lua", lua.format("new"))
    await fleet.reload(worker)
    await office.press(card, "Approve", USER)
    assert await eventually(lambda: bot.stored("child used")) == ["old"]
    await bot.idle()


async def test_a_dead_letter_keeps_its_release_and_is_retried_on_the_current_one(bot, fleet):
    lua = 'bus.on("job", function() store.incr("n") {} store.set("ended", true) end)'
    bot.write("handlers/main.lua", lua.format("error('broken')"))
    await bot.send("job")
    await bot.burst()
    bot.write("handlers/main.lua", lua.format(""))
    await bot.burst()
    assert [each["dead_letters"] for each in await fleet.releases()] == [0, 1]
    await bot.moonbus("dead", "retry", "--all")
    await bot.burst()
    assert (await bot.stored("ended"), await bot.stored("n")) == (True, 1)
    assert [each["dead_letters"] + each["runs"] for each in await fleet.releases()] == [0, 0]


async def test_a_revoked_release_hands_its_runs_to_the_current_one(bot, fleet):
    lua = 'bus.on("nap", function() bus.sleep(3600) store.push("woke", "{}") end)'
    bot.write("handlers/main.lua", lua.format("harmful"))
    worker = await bot.start("worker")
    await fleet.park()
    harmful = await fleet.current()
    assert "is the current one" in await fleet.refusal("releases", "revoke", harmful)
    bot.write("handlers/main.lua", lua.format("mended"))
    await fleet.reload(worker)
    assert "1 parked run on other releases" in (await bot.moonbus("check")).stdout
    assert "1 run will go on" in (await bot.moonbus("releases", "revoke", harmful[:6])).stdout
    assert await fleet.wake() == ["mended"]
    assert "was revoked" in await fleet.refusal("rollback", harmful)


async def test_old_releases_are_kept_only_while_a_run_needs_them(bot, fleet):
    folder = fleet.version("v")
    worker = await fleet.worker("v")
    for number in range(30):
        source = (fleet.version(f"v{number}") / "main.lua").read_text()
        bot.write(folder / "main.lua", source)
        await fleet.reload(worker)
        if number < 8:  # more than a worker keeps loaded
            await fleet.park()
    assert [each["runs"] for each in await fleet.releases()] == [0] * 20 + [1] * 8
    assert sorted(await fleet.wake()) == [f"v{number}" for number in range(8)]

    async def only_the_latest_are_left():
        return len(await bot.redis.keys(bot.key("release:*"))) == 20

    await eventually(only_the_latest_are_left)
