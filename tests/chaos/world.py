"""An unreliable Slack and model, which write down what they see."""

import asyncio
import re
from collections import Counter

from tests.chaos.checker import Sighting
from tests.support import model as models
from tests.support import slack as slacks

_QUESTION = re.compile(r"q(\d+)x(\d+)")
_SLACK_FAULTS = {
    "Slack 503s": (0.01, slacks.Fault(status=503)),
    "Slack errors after the post": (0.01, slacks.Fault("internal_error", took_effect=True)),
    "connections dropped before the post": (0.01, slacks.Fault(drop=True)),
    "connections dropped after the post": (0.01, slacks.Fault(drop=True, took_effect=True)),
    "Slack 429s": (0.002, slacks.rate_limit(1)),
}
_MODEL_FAULT_RATE = 0.02


def question(thread, number):
    return f"q{thread}x{number}"


def _parse(text):
    return tuple(map(int, _QUESTION.search(text).groups()))


class World:
    def __init__(self, slack, model, random):
        self.sightings = []
        self.faults = Counter()
        self.answered = set()
        self._slack = slack
        self._model = model
        self._random = random
        self._posts_read = 0
        slack.interfere, model.default = self._slack_fault, self._step

    def catch_up(self):
        for post in self._slack.posts[self._posts_read :]:
            if not _QUESTION.search(post.text):
                continue  # a workflow's
            stage = {"note": "note", "answer": "reply"}.get(post.text.split()[0])
            if stage:
                self.sightings.append(Sighting(stage, *_parse(post.text)))
            if stage != "note":
                self.answered.add(_parse(post.text))
        self._posts_read = len(self._slack.posts)

    def _slack_fault(self, _call):
        for name, (rate, fault) in _SLACK_FAULTS.items():
            if self._random.random() < rate:
                self.faults[name] += 1
                return fault
        return None

    async def _step(self, seen):
        self.catch_up()
        self._model.requests.clear()
        *earlier, (thread, number) = map(_parse, seen.texts("user"))
        stage = "second step" if seen.results else "first step"
        self.sightings.append(Sighting(stage, thread, number, tuple(each for _, each in earlier)))
        if self._random.random() < _MODEL_FAULT_RATE:
            self.faults["model errors"] += 1
            return self._random.choice([models.Fault(500), models.Fault(429, "Slow down.", retry_after=1)])
        await asyncio.sleep(self._random.uniform(0.05, 0.4))
        return f"answer {question(thread, number)}" if seen.results else models.call("note")
