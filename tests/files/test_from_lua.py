"""`slack.read_file`, and files in Lua tests."""

import pytest

from tests.support import sample_files as samples
from tests.support.slack_events import message, thread_of

pytestmark = pytest.mark.slow


async def test_read_file_gives_lines_and_says_where_to_go_on(office, slack):
    content = samples.log(5_000_000)
    lines = content.decode().splitlines(keepends=True)
    root = slack.add(message("", files=[slack.host("api.log", content)]))
    ((shown,), _) = await office.call("thread", thread_of(root))
    (file,) = shown["files"]
    assert sorted(file) == ["id", "name", "size", "type"]
    assert await office.call("read_file", file, {"offset": 3000, "limit": 2}) == [
        "".join(lines[2999:3001]),
        3002,
    ]
    assert (await office.call("read_file", file["id"], {"offset": len(lines)}))[0] == lines[-1]
    assert (await office.call("read_file", file, {"offset": len(lines) + 1}))[0] == ""


async def test_read_file_fails_with_the_reason_and_a_code(office, slack):
    image, pdf = slack.host("a.png", samples.screenshot()), slack.host("a.pdf", samples.pdf("words"))
    assert (await office.call("read_file", pdf))[0] == "[Page 1]\nwords\n"
    assert (await office.call("read_file", image))[2] == "unsupported"
    assert (await office.call("read_file", "F0NONE"))[2] == "file_not_found"
    slack.scopes.discard("files:read")
    _, problem, code = await office.call("read_file", pdf)
    assert code == "missing_scope" and problem.startswith("a.pdf was not read") and "files:read" in problem
    assert "the file's id" in await office.call("read_file", {"name": "a.log"})


async def test_a_lua_test_sends_files(bot):
    bot.ship("thread_reply.lua")
    bot.write(
        "handlers/tests/files_test.lua",
        """
        test("the model and the handler read them", function(t)
          t.model("Done.")
          local event = t.send("slack.mention", { text = "why?", files = {
            { name = "api.log", content = "one\\ntwo\\n" },
            { name = "huge.log", size = 99000000 },
          } })
          assert(event.files[1].size == 8 and event.files[1].type == "text/plain")
          assert(t.calls("model")[1].text:find("one\\ntwo", 1, true))
          assert(t.messages()[1].text:find("`huge.log`: it is too large", 1, true))
          assert(slack.read_file(event.files[1], { offset = 2 }) == "two\\n")
        end)
        test("mistakes are named", function(t)
          local _, problem = pcall(t.send, "slack.mention", { files = { "a.log" } })
          assert(problem:find("files must be a list"))
          assert(select(2, pcall(agent.ask, nil, "x", { files = "a.log" })):find("must be a list of files"))
        end)
        """,
    )
    assert "2 passed" in (await bot.moonbus("test")).stdout
