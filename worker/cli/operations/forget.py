"""`moonbus forget --user`."""

from collections import defaultdict

from worker.cli.output import print_json, print_text
from worker.core.config.settings import Settings
from worker.operations.connect import open_used_bus
from worker.operations.forgetting import forget_user

_MOST_SHOWN = 20
_OUTSIDE = "Slack, the model's provider, logs and backups of Redis keep their own copies."


async def forget(settings: Settings, user: str, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        report = await forget_user(bus, user.strip(), via="command")
    if as_json:
        return print_json(report)
    removed = {kind: count for kind, count in report["removed"].items() if count}
    print_text(
        f"Removed of {report['user']}:" if removed else f"Nothing of {report['user']} was there to remove."
    )
    for kind, count in removed.items():
        print_text(f"  {kind}: {count:,}")
    groups = defaultdict(list)
    for remnant in report["left"]:
        groups[remnant["kind"], remnant["remedy"]].append(remnant["id"])
    if groups:
        print_text("Not reached:")
    for (kind, remedy), ids in groups.items():
        for id in ids[:_MOST_SHOWN]:
            print_text(f"  {kind} {id}")
        if len(ids) > _MOST_SHOWN:
            print_text(f"  and {len(ids) - _MOST_SHOWN:,} more, which --json lists")
        print_text(f"    {remedy}")
    return print_text(_OUTSIDE)
