"""Judges a run by what Slack and the model saw, and nothing else."""

from collections import Counter, defaultdict
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import NamedTuple

from tests.chaos.script import has_file, lines_in

STAGES = ("first step", "note", "second step", "reply")
"""What the stand-ins see of one mention. Each proves that the one before it was finished."""
STEERED_STEP = "steered step"
"""A steered turn has as many steps as its lines make it take, so only what they are shown is judged."""


class Sighting(NamedTuple):
    stage: str
    thread: int
    number: int
    remembered: tuple = ()
    """Of a model step: the numbers of the earlier questions in its history."""
    files: tuple = ()
    """Of a model step: the numbers of the questions whose file's content it was shown."""


@dataclass
class Verdict:
    lost: int
    doubled: int
    misordered: int
    repeated_steps: int
    wrong_histories: int
    wrong_files: int
    """Model steps that were not shown each file of their conversation, once and in order."""
    stray_messages: int
    """In steered threads, those that are no answer, such as a sign of life that was never completed."""
    changed_code: int
    """Workflows that ended on another release than they began on."""

    @property
    def is_clean(self):
        return not any(astuple(self))


def files_up_to(thread, last):
    return tuple(number for number in range(last + 1) if has_file(thread, number))


def judge(sent, sightings, workflows=(), their_posts=(), steered_replies=None):
    """`sent` lists (thread, number). `sightings` are in the order in which they took effect.

    `their_posts` lists ("began" or "ended", workflow, release). `steered_replies` has the texts of the
    bot's messages in each steered thread at the end. An answer there names the lines that its turn took in.
    """
    steered = [text for texts in (steered_replies or {}).values() for text in texts]
    sightings = [*sightings, *(Sighting("reply", *each) for each in lines_in(*steered))]
    steps = [each for each in sightings if each.stage.endswith("step")]
    posted = Counter(post[:2] for post in their_posts)
    releases = Counter(workflow for workflow, _ in {post[1:] for post in their_posts})
    seen = Counter(sighting[:3] for sighting in sightings)
    replies = defaultdict(list)
    furthest = defaultdict(int)
    repeated = 0
    for stage, thread, number, *_ in sightings:
        if stage == STEERED_STEP:
            continue
        if stage == "reply":
            replies[thread].append(number)
        repeated += stage.endswith("step") and STAGES.index(stage) < furthest[thread, number]
        furthest[thread, number] = max(furthest[thread, number], STAGES.index(stage))
    return Verdict(
        lost=sum(not seen["reply", *each] for each in sent)
        + sum(not posted["ended", name] for name in workflows),
        doubled=sum(count - 1 for (stage, *_), count in seen.items() if stage in ("note", "reply"))
        + posted.total()
        - len(posted),
        misordered=sum(
            later < earlier for numbers in replies.values() for earlier, later in pairwise(numbers)
        ),
        repeated_steps=repeated,
        wrong_histories=sum(each.remembered != tuple(range(each.number)) for each in steps),
        wrong_files=sum(each.files != files_up_to(each.thread, each.number) for each in steps),
        stray_messages=sum(not text.startswith("answer ") for text in steered),
        changed_code=sum(count > 1 for count in releases.values()),
    )
