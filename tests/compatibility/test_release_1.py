"""What release 1 left unfinished in Redis goes on to its end under today's code and that release's handlers.

The sample in `tests/golden/release-1/` is never edited or made again: when a test here fails, an upgrade
would fail too. `make_sample.py` tells how it came about, and `snapshot.py` how it is loaded on a later day.

One fixture loads it, does everything that people would do next, and waits for the bot to finish.
The tests only look at the outcome, so each can run alone.
"""

import asyncio
import json
import shutil
from contextlib import suppress

import pytest

from tests.compatibility import snapshot
from tests.compatibility.world import ALICE, BOB, CAROL, SUMMARY, open_world
from tests.support.bot import ROOT, eventually
from tests.support.slack_events import CHANNEL, mention, message

pytestmark = pytest.mark.slow

SAMPLE = ROOT / "tests/golden/release-1"
APPROVED = ("streamed", "hooked", "scripted", "delegating", "parent")
STREAMED_ANSWER = "Done: api is slow (look 1); api restarted"


class Upgrade:
    def __init__(self, world):
        self.world, self.bot, self.slack, self.model = world, world.bot, world.slack, world.model

    async def load(self):
        state, workspace = self._read("state.json"), self._read("slack.json")
        await snapshot.load(self.bot, state["keys"], state["made_at"])
        self.slack.load(workspace["messages"])
        self.roots, self._acknowledged = workspace["threads"], workspace["acknowledged"]
        self.cards = {
            name: post for name in self.roots for post in self.posts(name) if "Approve" in post.buttons
        }
        (self.letter_id,) = state["keys"]["dead"]["value"]

    async def look_at_the_old_records(self):
        self.shown = await self._commands(
            finished_run=("runs", "show", self.thread("conversation")),
            parked_run=("runs", "show", self.thread("hooked")),
            dead_letter=("dead", "show", self.letter_id),
            conversation=("history", "show", self.thread("conversation")),
        )

    async def go_on(self):
        world, bot = self.world, self.bot
        world.gateway, _ = await asyncio.gather(bot.start("gateway"), bot.start("worker"))
        await world.deliver(self._acknowledged)
        for name in APPROVED:
            await world.press(self.cards[name], "Approve", ALICE)
        await world.press(self.cards["deploy"], "Approve", ALICE)
        await world.press(self.cards["deploy"], "Approve", BOB)
        await world.say(message("stop", thread_ts=self.roots["withdrawn"]))
        await world.say(message("[page] and how does it end?", thread_ts=self.roots["conversation"]))
        await world.say(mention("[greeting] once more", thread_ts=self.roots["costly"], user=CAROL))
        await world.say(message("[forgetful] remark 5"))
        await world.say(message("action: old backups deleted", thread_ts=self.roots["incident"]))
        await world.alert("resolved")
        await bot.send("sample.read")
        await bot.moonbus("dead", "retry", self.letter_id, check=False)
        await self._settle()

        await world.say(mention("postmortem", thread_ts=self.roots["incident"]))
        await world.say(mention("[greeting] thanks", thread_ts=self.roots["streamed"]))
        await self._settle()
        self.shown |= await self._commands(
            streamed_history=("history", "show", self.thread("streamed"), "--json"),
            hooked_history=("history", "show", "hooked", "--json"),
            resumed_run=("runs", "show", self.thread("hooked"), "--json"),
        )

    def thread(self, name):
        return f"slack:{CHANNEL}:{self.roots[name]}"

    def posts(self, name):
        """The bot's messages in a thread, with the root if that is one."""
        return [post for post in self.slack.posts if self.roots[name] in (post.ts, post.thread_ts)]

    def said(self, name):
        """Their texts, without the card."""
        return [post.text for post in self.posts(name) if post is not self.cards.get(name)]

    def _read(self, name):
        text = (SAMPLE / name).read_text(encoding="utf-8")
        return json.loads(text.replace(snapshot.SLACK_ADDRESS, self.slack.address))

    async def _commands(self, **commands):
        results = await asyncio.gather(*(self.bot.moonbus(*each, check=False) for each in commands.values()))
        return {name: result.stdout or result.stderr for name, result in zip(commands, results, strict=True)}

    async def _settle(self):
        async def is_done():
            async with self.bot.redis.pipeline() as at_once:
                at_once.xlen(self.bot.key("inbox")).exists(self.bot.key("heads"), self.bot.key("timers"))
                return not any(await at_once.execute())

        with suppress(AssertionError):  # the tests say better what is stuck
            await eventually(is_done, patience=30)


@pytest.fixture(scope="module")
async def upgrade(tmp_path_factory, redis_server):
    async with open_world(SAMPLE, tmp_path_factory.mktemp("upgrade"), redis_server, first_call=1000) as world:
        upgrade = Upgrade(world)
        await upgrade.load()
        await upgrade.look_at_the_old_records()
        await upgrade.go_on()
        yield upgrade


async def test_no_work_no_dead_letter_and_no_leaked_key_is_left(upgrade):
    assert [(letter["handler"], letter["error"]) for letter in await upgrade.bot.dead()] == []
    assert await upgrade.bot.parked() == 0
    assert await upgrade.bot.leaked_keys() == []
    assert not {"heads", "timers"} & set(await upgrade.bot.keys())


async def test_slack_and_the_model_accept_every_request(upgrade):
    assert (upgrade.slack.refused, upgrade.model.rejected) == ([], [])


async def test_each_approved_tool_runs_exactly_once_and_no_other(upgrade):
    assert sorted(await upgrade.bot.stored("restarted")) == ["api", "cache-in2", "db", "queue", "search"]


async def test_no_finished_tool_call_is_repeated(upgrade):
    services = ("api", "billing", "cache-in1", "db", "dns", "queue", "search")
    looks = {service: await upgrade.bot.stored(f"count:look:{service}") for service in services}
    assert looks == dict.fromkeys(services, 1)


async def test_no_finished_model_step_is_asked_again(upgrade):
    remaining = {"streamed": [2], "hooked": [2], "scripted": [2], "helper": [2], "parent": [2], "child": [2]}
    remaining |= {"delegating": [1], "crashed": [1]}
    remaining |= {"helper-greeting": [], "logs": [], "sleeping": [], "failing": [], "costly": []}
    assert {play: upgrade.model.steps(play) for play in remaining} == remaining


@pytest.mark.parametrize("name", APPROVED)
async def test_the_old_card_is_closed_and_names_who_approved(upgrade, name):
    card = upgrade.cards[name]
    assert not card.buttons and "May I run" in card.text and f"Approved by Alice ({ALICE})" in card.text


async def test_a_streamed_turn_completes_its_old_message(upgrade):
    thinking = upgrade.posts("streamed")[1]
    assert thinking.versions[0] == "_Thinking…_"
    assert upgrade.said("streamed") == ["Hello.", STREAMED_ANSWER, "Hello."]


async def test_a_resumed_turn_still_has_its_history_and_what_it_took_in_from_the_thread(upgrade):
    (seen,) = upgrade.model.asked("streamed")
    assert "[greeting] hello" in seen.texts("user")[0] and seen.texts("assistant")[0] == "Hello."
    assert "Bob:" in seen.prompt and "the API is slow" in seen.prompt


async def test_a_resumed_turn_is_stored_once_and_the_next_turn_builds_on_it(upgrade):
    turns = ["user", "assistant"], ["user", *["assistant", "tool"] * 2, "assistant"], ["user", "assistant"]
    history = json.loads(upgrade.shown["streamed_history"])
    assert [each["role"] for each in history] == [role for turn in turns for role in turn]

    (seen,) = upgrade.model.asked("greeting")
    *earlier, question = (each["text"] for each in history[:-1])
    assert [each["text"] for each in seen.messages[:-1]] == earlier and seen.prompt.endswith(question)
    whole = "\n".join(each["text"] for each in seen.messages)
    assert [whole.count(text) for text in ("the API is slow", "please fix it", STREAMED_ANSWER)] == [1, 1, 1]


async def test_a_turn_with_a_timeout_keeps_what_its_hooks_and_filters_did(upgrade):
    assert upgrade.said("hooked") == ["Done: cache-in1 is slow (look 1) out1; cache-in2 restarted out2"]
    (seen,) = upgrade.model.asked("hooked")
    assert (seen.system, seen.prompt) == ("You are hooked (hook 1).", "Context (hook 1).\n\n[hooked] go on")
    calls = {"conversation_start": 1, "system_prompt": 1, "input": 2, "output": 2}
    assert {name: await upgrade.bot.stored(f"count:{name}") for name in calls} == calls


async def test_a_hooked_turn_ends_once_and_counts_the_tokens_of_its_old_steps(upgrade):
    assert await upgrade.bot.stored("finished") == [{"reason": "end_turn", "output_tokens": 21}]
    roles = [each["role"] for each in json.loads(upgrade.shown["hooked_history"])]
    assert roles == ["user", "assistant", "tool", "assistant", "tool", "assistant"]


async def test_a_scripted_agent_goes_on_without_being_resolved_again(upgrade):
    assert upgrade.said("scripted") == ["Done: search is slow (look 1); search restarted"]
    (seen,) = upgrade.model.asked("scripted")
    assert (seen.system, sorted(seen.tools)) == ("You triage search (resolve 1).", ["look", "restart"])
    assert seen.texts("assistant").count("The runbook says: restart it.") == 1
    assert await upgrade.bot.stored("count:resolve") == 1


async def test_a_subagent_in_a_tool_goes_on_with_its_conversation_and_is_freed(upgrade):
    assert upgrade.said("delegating") == ["Done: helper 1 says Done: queue is slow (look 1); queue restarted"]
    (seen,) = upgrade.model.asked("helper")
    assert (seen.system, seen.texts("assistant")[0]) == ("You are the helper.", "The helper is ready.")
    assert [key for key in await upgrade.bot.keys() if "subagent" in key] == []


async def test_a_waiting_parent_gets_the_answer_of_its_approved_child(upgrade):
    assert upgrade.said("parent") == ["Done: db is slow (look 1); db restarted"]


async def test_a_turn_whose_worker_was_killed_is_taken_over(upgrade):
    assert upgrade.said("crashed") == ["Done: dns is slow (look 1)"]


async def test_the_deploy_command_still_needs_a_second_person_and_starts_once(upgrade):
    assert [whisper.text[:21] for whisper in upgrade.slack.whispers] == ["You made this request"]
    assert upgrade.world.deploys == [{"service": "api", "version": "1.2", "by": ALICE, "approved_by": BOB}]
    card = upgrade.cards["deploy"]
    assert not card.buttons and f"Approved by Bob ({BOB})" in card.text
    assert upgrade.said("deploy") == [
        "Deploying `api` at `1.2`…",
        f"<@{ALICE}> The deploy of `api` at `1.2` succeeded.",
    ]


async def test_stop_withdraws_an_old_card(upgrade):
    card = upgrade.cards["withdrawn"]
    assert not card.buttons and "Withdrawn by Alice" in card.text
    (said,) = upgrade.said("withdrawn")
    assert "Stopped" in said


async def test_a_card_that_ran_out_during_the_upgrade_expires(upgrade):
    card = upgrade.cards["expiring"]
    assert not card.buttons and "Expired" in card.text
    assert upgrade.said("expiring") == ["decided: timeout"]


async def test_a_sleeping_run_wakes_with_what_it_had(upgrade):
    assert upgrade.said("sleeping") == ["woke (run 1) with: Good night."]


async def test_delayed_debounced_and_inbox_events_are_handled_once(upgrade):
    assert sorted(await upgrade.bot.stored("notes")) == ["debounced", "delayed", "from the inbox"]


async def test_queued_mentions_are_answered_in_order(upgrade):
    assert upgrade.said("queued") == ["Answer to one", "Answer to two"]


async def test_a_follow_up_is_answered_from_the_old_conversation_and_a_redelivery_is_not(upgrade):
    assert len(upgrade.said("conversation")) == 2
    seen = upgrade.model.asked("page")[0]
    assert "[logs] why?" in seen.texts("user")[0] and seen.texts("assistant")[-1] == "The log is long."


async def test_the_old_transcript_is_used_instead_of_asking_slack(upgrade):
    assert upgrade.model.asked("page")[0].prompt.count("it began at noon") == 1
    fetched = [call.arguments["ts"] for call in upgrade.slack.calls["conversations.replies"]]
    assert upgrade.roots["conversation"] not in fetched


async def test_a_result_that_was_set_aside_can_still_be_paged_through(upgrade):
    assert upgrade.model.asked("page")[1].results[0].endswith("the last line\n\n[Page 2 of 2.]")


async def test_a_compacted_conversation_goes_on_from_its_summary(upgrade):
    (seen,) = upgrade.model.asked("forgetful")
    whole = "\n".join(each["text"] for each in seen.messages)
    assert SUMMARY in whole and "remark 4" in whole and "remark 1" not in whole


async def test_a_budget_that_was_used_up_stays_used_up(upgrade):
    assert "daily budget of 1,000,000 tokens is used up" in upgrade.said("costly")[-1]


async def test_stored_values_are_read_and_added_to(upgrade):
    assert await upgrade.bot.stored("read") == {
        "settings": {"owner": "Zoë", "limits": [1, 2.5], "strict": False},
        "passing": "for a day",
        "names": ["first", "second"],
        "total": 42,
    }


async def test_a_schedule_catches_up_from_its_old_mark(upgrade):
    ticks = await upgrade.bot.stored("ticks")
    assert ticks and ticks[1:] in ([], [ticks[0] + snapshot.DAY])  # a test may run over midnight


async def test_a_retried_dead_letter_resumes_from_its_journal(upgrade):
    assert upgrade.said("failing") == ["before the fault", "mended (run 1) with: So far so good."]


async def test_the_open_incident_resolves_in_its_episode_and_its_thread(upgrade):
    began, ended = await upgrade.bot.stored("episodes")
    assert began == ended
    root, *replies = upgrade.said("incident")
    assert "Resolved" in root and "INC-1" in root
    assert sum(text.startswith("INC-1 resolved after 29 min") for text in replies) == 1


async def test_the_incidents_old_notes_reach_its_summary_and_postmortem_without_being_read_again(upgrade):
    (summary,) = [text for text in upgrade.said("incident") if "Live summary" in text]
    (postmortem,) = [file["content"].decode() for file in upgrade.slack.files.values()]
    for note in ("uploads fail", "old backups filled the disk", "old backups deleted"):
        assert note in summary and note in postmortem
    read = [seen.prompt.partition("New messages:")[2] for seen in upgrade.model.requests]
    assert [("old backups deleted" in text, "uploads fail" in text) for text in read if text] == [
        (True, False)
    ]


@pytest.mark.parametrize(
    ("record", "parts"),
    [
        ("finished_run", ["thread_reply.lua", "[logs] why?", "read_logs", "The log is long."]),
        ("parked_run", ["sample.lua", "parked", "cache-in1 is slow (look 1) out1"]),
        ("dead_letter", ["not mended yet", "[failing] go on", "agent.ask", "slack.reply"]),
        ("conversation", ["[logs] why?", "tool read_logs: a line of the log", "assistant: The log is long."]),
    ],
)
async def test_the_commands_show_an_old_record(upgrade, record, parts):
    shown = upgrade.shown[record]
    assert [part for part in parts if part not in shown] == [], shown


async def test_a_resumed_run_adds_to_its_old_record(upgrade):
    (run,) = [run for run in json.loads(upgrade.shown["resumed_run"]) if run["text"] == "[hooked] go on"]
    assert run["state"] == "done"
    assert [effect["tool"] for effect in run["effects"] if "tool" in effect] == ["look", "restart"]


async def test_the_handlers_of_that_release_pass_their_own_tests(bot):
    shutil.copytree(SAMPLE / "handlers", bot.folder / "handlers", dirs_exist_ok=True)
    result = await bot.moonbus("test", check=False)
    assert (result.code, result.lines[-1:]) == (0, ["36 passed"]), result.stdout + result.stderr
