"""Whether each rule in `[rights]` has a tool, and each of its groups can be looked up."""

from worker.agent.config.rights import Rights
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.operations.doctor.finding import Finding
from worker.operations.rights import idle_rules
from worker.runtime.handlers import tools_on_disk
from worker.slack.client import ApiError, WebApi

_MISSPELT = "correct its name: until then, the tool that it was meant for is open to everybody"


async def check_rights(settings: Settings) -> list[Finding]:
    try:
        if not (rights := Rights(settings.config)).rules:
            return []
        idle = await idle_rules(settings.config, tools_on_disk(settings))
    except SetupError as error:
        return [Finding("fail", "rights", str(error), "correct it; `moonbus check` finds the other faults")]
    found = [
        Finding("fail" if each.is_certain else "warn", "rights", each.message, _MISSPELT) for each in idle
    ]
    found = found or [Finding("ok", "rights", f"every rule matches a tool; rules: {len(rights.rules)}")]
    if not settings.slack_bot_token:  # which has a finding of its own
        return found
    api = WebApi(settings.slack_api_url, settings.slack_bot_token)
    try:
        return [*found, *[await _check_group(api, group) for group in rights.groups]]
    finally:
        await api.close()


async def _check_group(api: WebApi, group: str) -> Finding:
    check = f"rights {group}"
    try:
        members = (await api.ask("usergroups.users.list", {"usergroup": group})).get("users")
    except ApiError as error:
        remedy = "try again" if error.passing else "check the group's id, and the scope usergroups:read"
        return Finding("warn" if error.passing else "fail", check, f"{error}; its members are denied", remedy)
    if not members:
        return Finding("warn", check, "the group is empty", "add people to it in Slack")
    return Finding("ok", check, f"members: {len(members)}")
