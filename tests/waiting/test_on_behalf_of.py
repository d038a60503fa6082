"""An event that is published on somebody's behalf has their approvals and their budget."""

from tests.support.bot import eventually
from tests.support.model import call
from tests.support.slack_events import CHANNEL, USER, command
from tests.support.slack_office import card_in, open_office

LATER = """
    slack.command("/bot later", function(event)
      bus.schedule("later", { type = "later", at = os.time(), on_behalf_of = event })
    end)
    slack.command("/bot soon", function(event)
      bus.emit("later", {}, { delay = 0.01, on_behalf_of = event })
    end)
    local function wipe(_, call) return "for " .. call.event.user end
    agent.tool({ name = "wipe", approval = true, run = wipe })
    bus.on("later", function()
      local response, _, code = agent.ask(nil, "Wipe it.")
      store.push("outcomes", code or response.tool_calls[1].result)
    end)
"""


async def test_the_asker_gets_the_card_and_pays_for_the_tokens(tmp_path, redis_server):
    (tmp_path / "handlers").mkdir()
    (tmp_path / "handlers/later.lua").write_text(LATER)
    (tmp_path / "moonbus.toml").write_text("budgets.per_user_per_day = 1000")
    async with open_office(tmp_path, redis_server) as office:
        slack, bot = office.slack, office.bot
        office.model.script(call("wipe"), "Done.")
        await office.send(command("/bot later", response_url=slack.response_url()))
        card = await card_in(slack)
        await office.press(card, "Approve", "U0BOB")
        await slack.until(lambda: slack.whispers)
        assert "not one of the people" in slack.whispers[0].text
        assert (card.channel, await bot.stored("outcomes")) == (CHANNEL, None)
        await office.press(card, "Approve", USER)
        assert await eventually(lambda: bot.stored("outcomes")) == [f"for {USER}"]

        (spent,) = await bot.redis.keys(bot.key(f"budget:*{USER}*"))
        await bot.redis.incrby(spent, 1000)
        await office.send(command("/bot soon", response_url=slack.response_url()))
        assert await eventually(lambda: bot.redis.lindex(bot.key("store:outcomes"), 1)) == '"budget"'
