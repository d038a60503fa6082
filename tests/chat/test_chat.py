"""`moonbus chat`, and posts where there is no Slack."""

import pytest

from tests.support.model import call

pytestmark = pytest.mark.slow

RESTART = """
    agent.tool({ name = "restart", description = "Restarts.", approval = { approvers = { "S0OPS" } },
      run = function() return "restarted" end })
"""


async def test_piped_lines_are_one_conversation_and_only_replies_reach_stdout(bot, model):
    bot.ship("thread_reply.lua")
    model.script("**One** <b> & co", "Two \x1b]0;title\x07\x1b[2J", "Three")
    result = await bot.moonbus("chat", stdin="\ufefffirst\r\n\nsecond\n/new\nthird")
    assert result.stdout == "**One** <b> & co\nTwo \\x1b]0;title\\x07\\x1b[2J\nThree\n"
    assert [[text.partition("\n")[2] for text in seen.texts("user")] for seen in model.requests] == [
        ["first"],
        ["first", "second"],
        ["third"],
    ]
    assert "stand-in" in result.stderr


async def test_approvals_follow_slacks_rules_and_an_unanswered_one_is_denied(bot, model):
    bot.ship("thread_reply.lua")
    bot.write("handlers/restart.lua", RESTART)
    model.script(call("restart"), "Done.", call("restart"), "Not done.")
    result = await bot.moonbus("chat", stdin="restart\ny\n/as U0BOB S0OPS\nyes\nagain\n")
    assert result.lines == [
        "You made this request, so somebody else has to decide on it.",
        "Done.",
        "Not done.",
    ]
    assert "May I run `restart`" in result.stderr
    assert model.requests[1].results == ["restarted"]
    assert "denied" in model.requests[3].results[0]


async def test_a_lua_error_names_its_line_and_the_chat_goes_on(bot, model):
    bot.write(
        "handlers/echo.lua",
        """
        bus.on("slack.mention", function(event)
          assert(event.text ~= "break", "broken")
          bus.sleep(0.1)
          slack.reply(event, #slack.thread(event) .. " in the thread")
        end)
        slack.command("/bot echo", function(event, args) slack.whisper(event, args[1]) end)
        """,
    )
    result = await bot.moonbus(
        "chat", stdin='/bot echo "a b"\nbreak\n/what\n/help\n/as bob\nhello\n', check=False
    )
    assert "Speaking as bob. A handler can mention only" in result.stderr
    assert "No handler has answered the command /what; see /help.\n/new " in result.stderr
    assert "echo.lua:2: broken" in result.stderr
    assert (result.lines, result.code) == (["a b", "2 in the thread"], 1)


async def test_without_a_token_a_script_prints_its_posts(bot):
    result = await bot.run("""
        local root = slack.post("C0OPS", "**hello**")
        print(slack.confirm(root, "Go?", { approvers = "U0BOB" }) == false)
    """)
    assert result.lines == ["**hello**", "true"]


async def test_without_a_token_a_worker_says_what_is_missing(bot):
    bot.write(
        "handlers/post.lua",
        'bus.on("go", function() store.set("why", (select(2, slack.post("C1", "x")))) end)',
    )
    await bot.send("go")
    await bot.burst()
    assert "SLACK_BOT_TOKEN is not set" in await bot.stored("why")
