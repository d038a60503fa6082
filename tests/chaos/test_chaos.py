from dataclasses import fields, replace

import pytest

from tests.chaos import storm
from tests.chaos.checker import STAGES, STEERED_STEP, Sighting, Verdict, files_up_to, judge

CLEAN = Verdict(*[0] * len(fields(Verdict)))


@pytest.mark.slow
async def test_nothing_is_lost_doubled_or_misordered(tmp_path):
    report = await storm.run(tmp_path, events=400, kills=4, deploys=3, seed=1)
    assert (report.verdict, report.dead_letters, report.leaked_keys) == (CLEAN, [], [])


@pytest.mark.slow
@pytest.mark.parametrize("safeguard", ["journal", "fence"])
async def test_the_checker_fails_without_a_safeguard(tmp_path, safeguard):
    report = await storm.run(tmp_path, events=400, kills=4, deploys=0, seed=1, without=safeguard)
    assert report.verdict.doubled + report.verdict.repeated_steps > 0


@pytest.mark.slow
async def test_the_checker_fails_without_the_stamp(tmp_path):
    report = await storm.run(tmp_path, events=100, kills=1, deploys=3, seed=1, without="stamp")
    assert report.verdict.lost + report.verdict.changed_code > 0 and report.dead_letters


@pytest.mark.slow
async def test_the_checker_fails_if_a_line_that_was_taken_in_gets_a_turn_too(tmp_path):
    report = await storm.run(tmp_path, events=20, kills=0, deploys=0, seed=1, without="merging")
    assert report.verdict.doubled > 0


def test_the_checker_counts_each_fault_of_a_steered_thread():
    sent, step = [(1, 0), (1, 1), (1, 2)], Sighting(STEERED_STEP, 1, 2, (0, 1))
    sound = ["answer s1x0", "answer s1x1 s1x2"]
    cases = {
        "lost": ["answer s1x0 s1x2"],
        "doubled": [*sound, "answer s1x2"],
        "misordered": ["answer s1x0 s1x2 s1x1"],
        "stray_messages": [*sound, "Thinking…"],
    }
    assert judge(sent, [step, step], steered_replies={1: sound}) == CLEAN
    for fault, texts in cases.items():
        assert judge(sent, [step], steered_replies={1: texts}) == replace(CLEAN, **{fault: 1})
    twice = step._replace(remembered=(0, 1, 1))
    assert judge(sent, [twice], steered_replies={1: sound}) == replace(CLEAN, wrong_histories=1)


def test_the_checker_counts_each_fault_of_a_workflow():
    began, ended = ("began", "w0", "1"), ("ended", "w0", "1")
    cases = {"lost": [began], "doubled": [began, began, ended], "changed_code": [began, ("ended", "w0", "2")]}
    assert judge([], [], ["w0"], [began, ended]) == CLEAN
    for fault, posts in cases.items():
        assert judge([], [], ["w0"], posts) == replace(CLEAN, **{fault: 1})


def test_the_checker_counts_each_kind_of_fault():
    first, second = (
        [Sighting(stage, 0, n, tuple(range(n)), files_up_to(0, n)) for stage in STAGES] for n in (0, 1)
    )
    cases = {
        "lost": first + second[:3],
        "doubled": first + second + second[3:],
        "misordered": second + first,
        "repeated_steps": first[:2] + first[:1] + first[2:] + second,
        "wrong_histories": [*first, second[0]._replace(remembered=(0, 0)), *second[1:]],
        "wrong_files": [*first, second[0]._replace(files=()), *second[1:]],
    }
    sent = [(0, 0), (0, 1)]
    assert judge(sent, first[:1] + first + second) == CLEAN  # a step that was cut off is asked again
    for fault, sightings in cases.items():
        assert judge(sent, sightings) == replace(CLEAN, **{fault: 1})
