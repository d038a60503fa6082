"""A file that cannot be read is named to the model and to the person, and the turn goes on."""

import gzip
import io

import pytest
from PIL import Image
from pypdf import PdfWriter

from tests.support import sample_files as samples
from tests.support.model import call
from tests.support.slack import Fault, SlackServer
from tests.support.slack_events import mention

TOO_LARGE = b"x" * (20 * 2**20 + 1)


def assert_both_told(slack, model, asked, reasons):
    answer, prompt = slack.replies_to(asked)[-1].text, model.requests[-1].prompt
    assert answer.startswith("Done.")
    for name, reason in reasons.items():
        for text in (answer, prompt):
            assert any(name in line and reason in line for line in text.splitlines()), (name, text)


async def test_each_kind_of_bad_content_has_its_reason(slack, model, ask):
    contents = {
        "cut.png": (samples.noise((200, 200))[:50_000], "damaged"),
        "cut.pdf": (samples.pdf("words")[:200], "damaged"),
        "scan.pdf": (samples.pdf(b""), "without any text"),
        "bomb.png": (samples.png_bomb(20_000), "decompression bomb"),
        "big.png": (samples.png_bomb(7_000), "decompression bomb"),
        "logs.gz": (gzip.compress(samples.log(10_000)), "not supported"),
        "photo.heic": (b"\0\0\0\x18ftypheic" + bytes(100), "not supported"),
    }
    files = [slack.host(name, content) for name, (content, _) in contents.items()]
    asked = await ask(files=[*files, slack.host("good.txt", "readable"), slack.host("ninth.txt", "unread")])
    reasons = {name: reason for name, (_, reason) in contents.items()} | {"ninth.txt": "first 8 files"}
    assert_both_told(slack, model, asked, reasons)
    assert "readable" in model.requests[-1].prompt


async def test_what_slack_says_of_a_file_spares_the_download(slack, model, ask):
    files = [
        slack.host("huge.log", b"", size=30 * 2**20),
        slack.host("demo.mp4", b"video"),
        slack.host("design", b"", is_external=True),
        {"id": "F0GONE", "mode": "tombstone"},
    ]
    asked = await ask(files=files)
    reasons = {"huge.log": "20 MB", "demo.mp4": "video/mp4", "design": "outside Slack", "F0GONE": "deleted"}
    assert_both_told(slack, model, asked, reasons)
    assert not slack.calls["download"]


async def test_a_file_that_is_larger_than_it_claims_is_refused(slack, model, ask):
    asked = await ask(files=[slack.host("liar.log", TOO_LARGE, size=10)])
    assert_both_told(slack, model, asked, {"liar.log": "too large"})


async def test_an_app_from_the_old_manifest_answers_and_names_the_scope(slack, model, ask):
    slack.scopes.discard("files:read")
    asked = await ask(files=[slack.host("api.log", "text"), slack.host("page.html", "<html>ours</html>")])
    assert_both_told(slack, model, asked, {"api.log": "files:read", "page.html": "files:read"})
    assert "Sign in" not in model.requests[-1].prompt


async def test_a_login_page_is_told_from_a_page_that_somebody_shared(slack, model, ask):
    page = "<!DOCTYPE html><title>502 Bad Gateway</title>"
    files = [slack.host("error.html", page), slack.host("api.log", "<!DOCTYPE html>Sign in", size=9000)]
    asked = await ask(files=files)
    assert_both_told(slack, model, asked, {"api.log": "login page"})
    assert page in model.requests[-1].prompt


async def test_a_stale_or_missing_address_and_a_passing_fault_are_got_past(slack, model, ask):
    stale = slack.host("a.txt", "first text") | {"url_private": f"{slack.url}/files-pri/T-F0OLD/a.txt"}
    stub = {"id": slack.host("b.txt", "second text")["id"], "file_access": "check_file_info"}
    slack.fail("download", Fault(status=503))
    asked = await ask(files=[stale, stub])
    assert all(text in model.requests[-1].prompt for text in ("first text", "b.txt", "second text"))
    assert slack.replies_to(asked)[-1].text == "Done."


async def test_the_token_goes_to_no_other_host(slack, model, ask):
    async with SlackServer() as other:
        foreign = other.host("a.txt", "foreign")
        moved = slack.host("moved.txt", "", redirect=slack.host("target.txt", "followed")["url_private"])
        asked = await ask(files=[foreign, slack.host("b.txt", "", redirect=foreign["url_private"]), moved])
        assert not other.calls["download"]
    assert_both_told(
        slack, model, asked, dict.fromkeys(("a.txt", "b.txt"), "not on one of Slack's file hosts")
    )
    assert "followed" in model.requests[-1].prompt


async def test_a_name_pings_nobody_and_links_nowhere(slack, ask):
    asked = await ask(files=[slack.host("`<!channel> @here [a](https://example.com)\n.mp4", b"video")])
    assert "`'<!channel> @here [a](https://example.com) .mp4`" in slack.replies_to(asked)[-1].text.replace(
        "\u200b", ""
    )
    assert not slack.pinged and not slack.unfurled


@pytest.mark.slow
async def test_the_limits_leave_room_for_an_8k_screenshot_and_an_encrypted_pdf(slack, model, ask):
    def encrypted(password):
        writer, saved = PdfWriter(clone_from=io.BytesIO(samples.pdf("the words"))), io.BytesIO()
        writer.encrypt(password, "owner", algorithm="AES-128")
        writer.write(saved)
        return saved.getvalue()

    screen = samples.saved(Image.new("RGBA", (7680, 4320), "red"), compress_level=1)
    contents = {"8k.png": screen, "open.pdf": encrypted(""), "locked.pdf": encrypted("secret")}
    asked = await ask(files=[slack.host(*each) for each in contents.items()])
    assert_both_told(slack, model, asked, {"locked.pdf": "password"})
    assert "the words" in model.requests[-1].prompt and model.requests[-1].images[0].size == (1568, 882)


@pytest.mark.slow
async def test_a_pdf_bomb_and_an_endless_pattern_cost_only_themselves(office, slack, model):
    model.script(call("search_attachments", pattern="(a+)+$", file="a.txt"))
    files = [
        slack.host("bomb.pdf", samples.pdf(b"0 0 m " * 30_000_000)),
        slack.host("a.txt", "a" * 20_000 + "b"),
    ]
    asked = await office.send(mention("why?", files=files))
    await office.bot.idle(patience=110)  # the limits are in seconds of CPU
    assert_both_told(slack, model, asked, {"bomb.pdf": "decompression bomb"})
    assert "takes too long" in model.requests[-1].results[0]
