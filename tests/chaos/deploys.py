"""Changes the bot's code in every way that a team can, while workflows are parked on the code before."""

import asyncio
import itertools
import re
from pathlib import Path

from tests.support import slack_events

_SOURCE = Path(__file__).with_name("bot.lua").read_text()
_WORKFLOWS_PER_BLOW = 4


def write_release(bot, folder, number):
    """Every other release also has another file name, and so other names for its handlers."""
    path = bot.write(f"{folder}/bot{number % 2}.lua", _SOURCE.replace("RELEASE = 0", f"RELEASE = {number}"))
    path.with_name(f"bot{1 - number % 2}.lua").unlink(missing_ok=True)


class Deploys:
    def __init__(self, bot, slack, faults, workers, deliver):
        self.workflows = []
        self._bot, self._slack, self._faults, self._workers, self._deliver = (
            bot,
            slack,
            faults,
            workers,
            deliver,
        )
        self._numbers = itertools.count(1)
        self._clicked = set()

    def blows(self, count):
        kinds = itertools.cycle([self._deploy, self._roll, self._deploy_and_roll_back])
        return list(itertools.islice(kinds, count))

    async def start_workflows(self):
        for _ in range(_WORKFLOWS_PER_BLOW):
            self.workflows.append(name := f"w{len(self.workflows)}")
            mention = slack_events.mention(name, channel=f"C{len(self.workflows) % 20}")
            self._slack.add(mention)
            await self._deliver(mention)

    async def approve(self, dice, share):
        """Click that share of the open cards. The others stay open through the next blow."""
        for card in [post for post in self._slack.posts if "Approve" in post.buttons]:
            if (card.channel, card.ts) not in self._clicked and dice.random() < share:
                self._clicked.add((card.channel, card.ts))
                button = card.buttons["Approve"]
                await self._deliver(
                    slack_events.click(button["action_id"], button["value"], card.raw, channel=card.channel)
                )

    def posts(self):
        """(began or ended, workflow, release) for each of the workflows' posts."""
        found = (re.fullmatch(r"(began|ended) (w\d+) on (\d+)", post.text) for post in self._slack.posts)
        return [match.groups() for match in found if match]

    async def _deploy(self):
        write_release(self._bot, "staged", next(self._numbers))
        await self._bot.moonbus("deploy", "staged")
        self._faults["deploys"] += 1

    async def _deploy_and_roll_back(self):
        await self._deploy()
        await self.start_workflows()
        await asyncio.sleep(1)
        await self._bot.moonbus("rollback")
        self._faults["rollbacks"] += 1

    async def _roll(self):
        await self._bot.moonbus("releases", "unpin")
        write_release(self._bot, "handlers", next(self._numbers))
        for position, old in enumerate(self._workers):
            self._workers[position] = await self._bot.start("worker")
            await self.start_workflows()
            await old.stop()
        self._faults["rolling restarts"] += 1
