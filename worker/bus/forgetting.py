"""The bus's part in forgetting a person. Work that is not finished is never touched, only reported."""

from collections import defaultdict

from worker.bus import audit, contents
from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetters
from worker.bus.run_records import RunRecords, subject_of_user
from worker.bus.schedules import Schedules
from worker.bus.unfinished import IN_A_LANE, Filter, UnfinishedRuns
from worker.core.forgetting import Forgetting, Remnant
from worker.core.run import Action

_AGAIN = "then run this command again."
_QUEUES = ("inbox", "events", "events:urgent")


async def recorded_prompts(bus: Bus, user: str) -> dict[str, list[str]]:
    """The `prompt` of each effect in the person's run records, by the subject of the effect around it."""
    records, prompts = RunRecords(bus), defaultdict(list)
    for id in await records.ids(subject_of_user(user)):
        effects = (await records.get(id) or {}).get("effects", [])
        subjects = {effect["path"]: effect.get("subject") for effect in effects}
        for effect in effects:
            if effect.get("prompt") and isinstance(
                about := subjects.get(effect["path"].rpartition("/")[0]), str
            ):
                prompts[about].append(effect["prompt"].removesuffix("…"))
    return prompts


async def forget_user(bus: Bus, forgetting: Forgetting) -> None:
    await _remove_schedules(bus, forgetting)
    removal = Action("records.forget", {"subject": subject_of_user(forgetting.user)})
    forgetting.removed["run records"] += await bus.act(removal)
    await _report_runs(bus, forgetting)
    await _report_events(bus, forgetting)
    days = bus.settings.run_record_days
    for kind, prefix, remedy in (
        ("run record", "run:", f"It is of somebody else's run, and expires within {days:g} days."),
        ("signal", "signals:", "It expires within 14 days."),
    ):
        names = await contents.names_holding(bus, prefix, forgetting.is_named_in)
        forgetting.left += [Remnant(kind, name, remedy) for name in names]
    if count := await audit.count(bus, forgetting.is_named_in):
        remedy = "The trail is kept on purpose, for up to 400 days; `moonbus audit` lists it."
        forgetting.left.append(Remnant("audit trail", f"{count:,} of its entries", remedy))


async def _remove_schedules(bus: Bus, forgetting: Forgetting) -> None:
    schedules = Schedules(bus)
    async for schedule in schedules.starting_with(""):
        if schedule.fields.get("user") == forgetting.user or f"{schedule.id}:".startswith(forgetting.prefix):
            forgetting.removed["schedules"] += await schedules.drop(schedule.id)
        elif forgetting.is_named_in(schedule.encode()):
            remedy = "It names the person, but was not made for them. `moonbus schedules drop ID` deletes it."
            forgetting.left.append(Remnant("schedule", schedule.id, remedy))


async def _report_runs(bus: Bus, forgetting: Forgetting) -> None:
    async def is_in_journal(run: str) -> bool:
        return await contents.holds(bus, f"{bus.queue}journal:{run}", forgetting.is_named_in)

    async for page in UnfinishedRuns(bus).pages((*IN_A_LANE, "parked"), Filter()):
        for run in page:
            if forgetting.is_named_in(run.job["record"]) or await is_in_journal(run.id):
                remedy = f"Let it end, or end it with `moonbus runs cancel ID`, {_AGAIN}"
                forgetting.left.append(Remnant(f"{run.state} run", run.id, remedy))
    async for letters in DeadLetters(bus).pages():
        for letter in letters:
            is_named = forgetting.is_named_in(f"{letter.job['record']} {letter.error}")
            runs = {} if is_named else (await bus.runs_of(letter.job["id"]))[0]
            if is_named or any([await is_in_journal(run) for _, run in runs.values()]):
                remedy = "`moonbus dead drop ID` deletes it with its journal."
                forgetting.left.append(Remnant("dead letter", letter.id, remedy))


async def _report_events(bus: Bus, forgetting: Forgetting) -> None:
    lanes = {f"thread:{lane}" async for lane in bus.names_after("thread:")}
    count = 0
    for key in (*_QUEUES, "timed", *lanes):
        async for name, text in contents.items_of(bus, bus.queue + key):
            count += not name.startswith("park:") and forgetting.is_named_in(text)
    if count:
        remedy = f"They are queued or delayed. Let a worker handle them, {_AGAIN}"
        forgetting.left.append(Remnant("queue", f"{count:,} of its events", remedy))
