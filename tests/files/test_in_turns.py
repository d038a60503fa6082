"""Text, images and PDFs from a message or its thread reach the model, which can page and search them."""

import io
import re

import pytest
from PIL import Image

from tests.support import sample_files as samples
from tests.support.model import NO_VISION, Answer, Hold, call, overflow
from tests.support.slack_events import direct_message, mention, message, reply

pytestmark = pytest.mark.slow

TOKEN = "xoxb-1234567890-abcdefghijklmnop"
TOOLS = ["read_attachment", "search_attachments"]


async def test_the_model_finds_one_error_line_in_20_mb(office, slack, model, ask):
    content = samples.log(20 * 2**20)
    lines = content.decode().splitlines()
    number = lines.index(samples.ERROR_LINE) + 1
    model.script(call("search_attachments", pattern="error|fatal"), call("read_attachment", line=number - 1))
    asked = await ask(files=[slack.host("api.log", content)])

    first, searched, read = model.requests
    assert lines[0] in first.prompt and lines[-1] in first.prompt and samples.ERROR_LINE not in first.prompt
    assert first.size < 20_000 and list(first.tools)[-2:] == TOOLS
    assert f"line {number}: {samples.ERROR_LINE}" in searched.results[0]
    assert read.results[0].startswith("\n".join(lines[number - 2 : number + 5]))
    assert slack.replies_to(asked)[-1].text == "Done."

    model.script(call("search_attachments", pattern="[pool] too many clients (97", file="api.log"))
    await ask("and now?", under=asked)
    assert samples.ERROR_LINE in model.requests[-1].results[0]
    assert len(slack.calls["download"]) == 1 and not slack.calls["files.info"]
    assert "".join(model.requests[-1].texts("user")).count(lines[0]) == 1


async def test_pages_hold_every_character_once_even_of_one_long_line(slack, model, ask):
    content = "short\n" + ",".join(f'"é{number}"' for number in range(5000)) + "\nlast"

    def page_on(seen):
        if not seen.results:
            return call("read_attachment")
        onward = dict(re.findall(r"(line|column)=(\d+)", seen.results[0]))
        return call("read_attachment", **{name: int(n) for name, n in onward.items()}) if onward else "Done."

    model.default = page_on
    await ask(files=[slack.host("dump.json", content)])
    pages = model.requests[-1].texts("tool")
    assert len(pages) > 2 and "".join(page.rpartition("\n[That is")[0] for page in pages) == content


async def test_a_screenshot_on_the_root_and_a_pdf_in_a_message_without_text_are_taken_in(slack, model, ask):
    root = slack.add(message("", files=[slack.host("graph.png", samples.screenshot((4000, 2000)))]))
    slack.add(
        reply(root, "", files=[slack.host("runbook.pdf", samples.pdf("Drain the node", "Then reboot"))])
    )
    await ask(under=root)
    (seen,) = model.requests
    assert [(image.type, image.size) for image in seen.images] == [("image/png", (1568, 784))]
    assert "[Page 1]\nDrain the node\n[Page 2]\nThen reboot" in seen.prompt
    assert not set(TOOLS) & set(seen.tools), "nothing is left to page"


async def test_a_file_that_is_posted_between_two_turns_is_taken_in(office, slack, model, ask):
    asked = await ask()
    await office.send(reply(asked, "<@U0BOB> here", user="U0CAROL", files=[slack.host("a.txt", "the news")]))
    await ask(under=asked)
    assert "the news" in model.requests[-1].prompt


async def test_the_files_of_a_message_in_mid_turn_are_taken_in_and_a_refusal_is_told_once(
    office, slack, model, ask
):
    model.script(hold := Hold())
    asked = await office.send(mention("why?"))
    await hold.reached()
    files = [
        slack.host("a.txt", "the news"),
        slack.host("a.png", samples.screenshot()),
        slack.host("a.mp4", b""),
    ]
    await office.send(reply(asked, "", subtype="file_share", files=files))
    hold.release()
    await office.idle()
    assert "the news" in model.requests[-1].prompt and len(model.requests[-1].images) == 1
    await ask(under=asked)
    assert [post.text.count("a.mp4") for post in slack.replies_to(asked)] == [1, 0]
    assert "".join(model.requests[-1].texts("user")).count("the news") == 1


async def test_a_direct_message_with_only_a_file_is_answered(office, slack, model):
    await office.send(
        direct_message("", channel="D0FILES", subtype="file_share", files=[slack.host("a.txt", "only this")])
    )
    await office.idle()
    assert "only this" in model.requests[0].prompt and slack.posts[-1].text == "Done."


async def test_the_preview_the_pages_and_the_matches_pass_the_output_filters(office, slack, model, ask):
    secret = f"token {TOKEN}\n"
    content = secret + "x\n" * 10_000 + secret + "x\n" * 10_000 + secret
    read, search = ("read_attachment", {"line": 10_000}), ("search_attachments", {"pattern": "token"})
    model.script(Answer(calls=[read, search]))
    gone = {"id": "F0GONE", "name": "gone.txt", "preview": f"start of it {TOKEN}"}
    asked = await ask(files=[slack.host("env.txt", content, preview=secret, mode="snippet"), gone])
    seen = model.requests[-1]
    assert [text.count("[redacted]") for text in (seen.prompt, *seen.results)] == [3, 1, 3]
    assert TOKEN not in str(seen.body) and "start of it" in seen.prompt

    asked = await ask(files=[slack.host("b.txt", "BREAK THE FILTER")])
    assert "BREAK" not in model.requests[-1].prompt
    assert "b.txt`: an output filter failed" in slack.replies_to(asked)[-1].text


async def test_the_files_option_takes_only_the_files_that_it_names(office, slack, model):
    files = [slack.host("a.log", samples.log(50_000)), slack.host("b.txt", "not asked for")]
    await office.send(message("first only", files=files))
    broken = await office.send(message("first only", files=[slack.host("c.png", b"no image")]))
    await office.idle()
    seen = next(seen for seen in model.requests if "a.log" in seen.prompt)
    assert "00000001 INFO" in seen.prompt and "not asked" not in seen.prompt and not seen.tools
    response = await office.bot.stored(f"response:{broken['event']['ts']}")
    assert response["unread"] == [{"name": "c.png", "reason": "it is damaged: it does not open as an image"}]


async def test_a_model_reads_no_other_conversations_file(slack, model, ask):
    other = slack.host("private.log", "the other's")
    await ask(files=[other])
    model.script(call("read_attachment", file=other["id"]))
    await ask(files=[slack.host("own.log", samples.log(50_000))])
    assert "no such file; this conversation has: own.log" in model.requests[-1].results[0]


async def test_a_model_that_takes_no_images_answers_without_them_and_both_are_told(slack, model, ask):
    model.refuses_images = NO_VISION["ollama"]
    asked = await ask(files=[slack.host("graph.png", samples.screenshot()), slack.host("a.txt", "words")])
    told = "graph.png was not read, because the model cannot take images"
    assert told in model.requests[-1].prompt and "words" in model.requests[-1].prompt
    assert slack.replies_to(asked)[-1].text.endswith("`graph.png`: the model cannot take images.")
    requests = len(model.requests)
    await ask(under=asked)
    assert len(model.requests) == requests + 1 and slack.replies_to(asked)[-1].text == "Done."


async def test_old_images_leave_at_compaction_and_a_tool_brings_one_back(office, slack, model):
    root = await office.send(message("small", files=[slack.host("graph.png", samples.screenshot())]))
    await office.send(reply(root, "small question"))
    await office.idle()
    assert [len(seen.images) for seen in model.requests] == [1, 1]
    for _ in range(3):
        await office.send(reply(root, "small " + "word " * 900))
    await office.idle()
    seen = model.requests[-1]
    assert "Summary of the conversation" in seen.texts("user")[0] and not seen.images

    model.default = lambda seen: (
        call("read_attachment", file="graph.png")
        if seen.prompt.endswith("again") and not seen.results
        else "Done."
    )
    await office.send(reply(root, "small again"))
    await office.idle()
    (image,) = model.requests[-1].images
    assert Image.open(io.BytesIO(image.content)).getpixel((0, 0)) == (255, 0, 0)


async def test_a_request_that_is_too_long_gives_up_its_previews(slack, model, ask):
    model.script(overflow())
    asked = await ask(files=[slack.host("api.log", samples.log(50_000))])
    assert (
        model.requests[-1].size < model.requests[0].size / 2 and slack.replies_to(asked)[-1].text == "Done."
    )


async def test_of_many_files_in_a_thread_the_earliest_are_opened_on_demand(slack, model, ask):
    root = slack.add(message("", files=[slack.host("first.txt", "the earliest")]))
    for _ in range(2):
        slack.add(reply(root, "", files=[slack.host("same.txt", "the same") for _ in range(8)]))
    model.script(call("read_attachment", file="first.txt"))
    await ask(under=root)
    assert (
        "the earliest" not in model.requests[0].prompt and "has not been opened" in model.requests[0].prompt
    )
    assert model.requests[1].results[0].startswith("the earliest")
