"""`moonbus history …`."""

from worker.agent.history.conversation import Conversation
from worker.cli.output import print_json, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.run import Action
from worker.operations.connect import open_used_bus
from worker.slack.place import Place

_HINT = "; for that of a Slack thread, give slack:CHANNEL:TS or a link to one of its messages"


async def show(settings: Settings, name: str, as_json: bool) -> None:
    id = _id_of(name)
    async with open_used_bus(settings) as bus:
        messages = Conversation.from_record(id, await bus.act(Action("history.read", {"id": id}))).listing()
    if as_json:
        return print_json(messages)
    if not messages:
        print_text(f'There is no conversation "{id}"{_HINT}.')
    for message in messages:
        calls = [f"{call['name']}({data.dumps(call['arguments'])})" for call in message.get("calls", [])]
        lines = [*message["text"].splitlines(), *calls]
        speaker = f"tool {message['name']}" if message["role"] == "tool" else message["role"]
        print_text(f"{speaker}: " + "\n  ".join(lines))
    return None


async def forget(settings: Settings, name: str) -> None:
    id = _id_of(name)
    async with open_used_bus(settings) as bus:
        held = await bus.act(Action("history.forget", {"id": id, "run_records": True}))
    print_text(f"{id} is forgotten" if held["deleted"] else f'There is no conversation "{id}"{_HINT}.')


def _id_of(name: str) -> str:
    place = Place.linked_by(name)
    return place.thread if place else name
