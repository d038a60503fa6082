"""A thumbs-down becomes an eval that asks what the person asked."""

import pytest

from tests.support.slack_events import SIGNING_SECRET, click, mention, reply
from tests.support.slack_office import Office

ASKED = 'Why "]] \\n $name end) error("escaped") --[[\n障害\u2028\x07?'


@pytest.mark.slow
async def test_a_thumbs_down_becomes_an_eval_in_which_peoples_words_stay_text(bot, slack, model):
    bot.ship("thread_reply.lua")
    bot.env["SLACK_SIGNING_SECRET"] = SIGNING_SECRET
    office = Office(bot, slack, model, await bot.start("dev"))
    model.script("Hello.", '[[ No idea.\n]] error("escaped")\rerror("escaped")', "Later.")
    root = await office.send(mention("Good morning"))
    for text in (ASKED, "A later question"):
        await office.idle()
        await office.send(reply(root, text))
    await office.idle()
    post = slack.replies_to(root)[1]
    (thumbs,) = post.raw["blocks"][-1]["elements"]
    await office.send(click(thumbs["action_id"], thumbs["negative_button"]["value"], post.raw))
    await office.idle()
    (vote,) = (await bot.moonbus("feedback", "--json")).json()

    await bot.moonbus("feedback", "--write-eval", vote["run"][:8])
    (path,) = (bot.folder / "handlers/evals").iterdir()
    assert "No idea." in path.read_text()
    asked_in_slack = [seen.prompt.partition("\n")[2] for seen in model.requests[:2]]
    model.reset()
    model.script("Hello.", "The disk is full.", '{"reason": "It helps.", "verdict": "pass"}')
    await bot.moonbus("eval")
    assert [seen.prompt.partition("\n")[2] for seen in model.requests[:2]] == asked_in_slack
    assert asked_in_slack == ["Good morning", ASKED]

    path.write_text("-- mine")
    again = await bot.moonbus("feedback", "--write-eval", vote["run"], check=False)
    assert (again.code, path.read_text()) == (1, "-- mine")
    assert "exists already" in again.stderr
