"""An unreliable Slack and model, which write down what they see."""

import asyncio
from collections import Counter

from tests.chaos.checker import STEERED_STEP, Sighting
from tests.chaos.script import files_in, is_steered, line, lines_in
from tests.support import model as models
from tests.support import slack as slacks

_SLACK_FAULTS = {
    "Slack 503s": (0.01, slacks.Fault(status=503)),
    "Slack errors after the post": (0.01, slacks.Fault("internal_error", took_effect=True)),
    "connections dropped before the post": (0.01, slacks.Fault(drop=True)),
    "connections dropped after the post": (0.01, slacks.Fault(drop=True, took_effect=True)),
    "Slack 429s": (0.002, slacks.rate_limit(1)),
}
_MODEL_FAULT_RATE = 0.02


class World:
    def __init__(self, slack, model, random):
        self.sightings = []
        self.faults = Counter()
        self.answered = set()
        self.steered = {}
        """The first line of each steered thread, by the thread's number."""
        self._slack = slack
        self._model = model
        self._random = random
        self._posts_read = 0
        slack.limits.minute, slack.limits.per_minute["chat.update"] = 6, 5  # Slack's rate, in shorter pauses
        slack.interfere, model.default = self._slack_fault, self._step

    def catch_up(self):
        self._read_posts()
        for texts in self.steered_replies().values():
            self.answered.update(lines_in(*texts))

    def steered_replies(self):
        """What the bot's messages in each steered thread say now."""
        replies_to = self._slack.replies_to
        return {thread: [post.text for post in replies_to(root)] for thread, root in self.steered.items()}

    def _read_posts(self):
        for post in self._slack.posts[self._posts_read :]:
            lines = lines_in(post.text)
            if not lines or is_steered(lines[0][0]):
                continue  # a workflow's, or one that may yet be edited
            stage = {"note": "note", "answer": "reply"}.get(post.text.split()[0])
            if stage:
                self.sightings.append(Sighting(stage, *lines[0]))
            if stage != "note":
                self.answered.add(lines[0])
        self._posts_read = len(self._slack.posts)

    def _slack_fault(self, call):
        """A download is no call of the Web API, so it has no error to answer with: that would be the file."""
        for name, (rate, fault) in _SLACK_FAULTS.items():
            if self._random.random() < rate and not (call.method == "download" and fault.error):
                self.faults[name] += 1
                return fault
        return None

    async def _step(self, seen):
        self._read_posts()
        self._model.requests.clear()
        *earlier, (thread, number) = lines_in(*seen.texts("user"))
        stage = STEERED_STEP if is_steered(thread) else "second step" if seen.results else "first step"
        files = tuple(each for _, each in files_in(*seen.texts("user")))
        self.sightings.append(Sighting(stage, thread, number, tuple(each for _, each in earlier), files))
        if self._random.random() < _MODEL_FAULT_RATE:
            self.faults["model errors"] += 1
            return self._random.choice([models.Fault(500), models.Fault(429, "Slow down.", retry_after=1)])
        await asyncio.sleep(self._random.uniform(0.05, 0.4))
        if not seen.results:
            return models.call("glance" if is_steered(thread) else "note")
        return "answer " + " ".join(line(*each) for each in _unanswered(seen))


def _unanswered(seen):
    """The lines since the model's last answer."""
    lines = []
    for message in seen.messages:
        if message["role"] == "user":
            lines += lines_in(message["text"])
        elif message["role"] == "assistant" and message["text"]:
            lines = []
    return lines
