"""`moonbus history …`."""

from worker.cli.output import moment, print_json, print_table, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.operations import conversations
from worker.operations.connect import open_used_bus
from worker.operations.run_names import thread_named

_HINT = "; for that of a Slack thread, give slack:CHANNEL:TS or a link to one of its messages"


async def list_all(settings: Settings, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        rows = [row async for row in conversations.listing(bus, limit)]
    if as_json:
        print_json(rows)
    elif rows:
        shown = [
            row | {"users": ",".join(row["users"]) or None, "expires": moment(row["expires"])} for row in rows
        ]
        print_table(("id", "turns", "users", "expires", "title"), shown)
    else:
        print("No conversations.")


async def show(settings: Settings, name: str, as_json: bool) -> None:
    id = thread_named(name)
    async with open_used_bus(settings) as bus:
        messages = await conversations.messages_of(bus, id)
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
    id = thread_named(name)
    async with open_used_bus(settings) as bus:
        existed = await conversations.forget(bus, id, via="command")
    print_text(f"{id} is forgotten" if existed else f'There is no conversation "{id}"{_HINT}.')
