"""Whether Slack takes our tokens, and what they allow."""

from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.gateway.service import Gateway
from worker.operations.doctor.finding import Finding
from worker.slack.agent_app import AGENT_SCOPE, NOT_DECLARED, SET_STATUS
from worker.slack.client import ApiError, WebApi

SCOPES = {
    "app_mentions:read": "mentions",
    "chat:write": "every reply",
    "channels:history": "messages and threads in public channels",
    "groups:history": "messages and threads in private channels",
    "im:history": "direct messages",
    "mpim:history": "group messages",
    "channels:read": "the names of channels, and links to their messages",
    "groups:read": "public facts in private channels",
    "im:read": "keeping facts from another organisation's direct messages",
    "mpim:read": "public facts in group messages",
    "channels:manage": "an incident's own channel",
    "groups:write": "an incident's own private channel",
    "commands": "slash commands",
    "files:read": "reading the files that people share",
    "files:write": "slack.upload",
    "reactions:read": "slack.reaction events",
    "reactions:write": "slack.react",
    "usergroups:read": "groups as approvers",
    "users:read": "the names of people",
}
"""The scopes in the app's manifest, each with the feature that needs it."""
_ESSENTIAL = ("app_mentions:read", "chat:write")
_SETUP = "see docs/guides/slack-setup.md"


async def check_slack(settings: Settings) -> list[Finding]:
    listens = settings.slack_app_token or settings.slack_signing_secret
    if not settings.slack_bot_token:
        message = "SLACK_BOT_TOKEN is not set, so workers cannot post to Slack"
        return [Finding("fail" if listens else "warn", "slack token", message, f"set it; {_SETUP}")]
    api = WebApi(settings.slack_api_url, settings.slack_bot_token)
    try:
        return [*await _check_bot(api), await _check_way_in(api, settings)]
    finally:
        await api.close()


async def _check_bot(api: WebApi) -> list[Finding]:
    remedy = "copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page"
    try:
        me = await api.ask("auth.test", {})
    except ApiError as error:
        return [_refusal("slack token", "SLACK_BOT_TOKEN", error, remedy)]
    if not me.get("bot_id"):
        return [Finding("fail", "slack token", "SLACK_BOT_TOKEN is a person's token, not a bot's", remedy)]
    who = f"{me.get('user') or me.get('user_id')} in {me.get('team') or me.get('team_id')}"
    found = [Finding("ok", "slack token", f"the bot is {who}"), *_check_scopes(api.scopes)]
    return [*found, await _check_status(api)] if AGENT_SCOPE in (api.scopes or ()) else found


async def _check_status(api: WebApi) -> Finding:
    """For a channel that does not exist, so that nothing shows anywhere."""
    try:
        await api.ask(SET_STATUS, {"channel_id": "C0000000000", "thread_ts": "1.000000", "status": "active"})
    except ApiError as error:
        if error.code in NOT_DECLARED:
            message = f"{SET_STATUS} was refused ({error.code}), so threads show no status or stop button"
            return Finding("warn", "slack status", message, "update the app from slack-agent-manifest.yaml")
    return Finding("ok", "slack status", f"on, since the app has {AGENT_SCOPE}")


def _check_scopes(granted: list[str] | None) -> list[Finding]:
    if granted is None:
        remedy = "compare the app's OAuth & Permissions page with slack-manifest.yaml"
        return [Finding("warn", "slack scopes", "the answer did not list the token's scopes", remedy)]
    remedy = "add it under OAuth & Permissions, then reinstall the app"
    missing = [
        Finding(
            "fail" if scope in _ESSENTIAL else "warn",
            "slack scopes",
            f"{scope} is missing, for {use}",
            remedy,
        )
        for scope, use in SCOPES.items()
        if scope not in granted
    ]
    return missing or [Finding("ok", "slack scopes", f"all {len(SCOPES)} are granted")]


async def _check_way_in(api: WebApi, settings: Settings) -> Finding:
    try:
        Gateway.check(settings)
        if settings.slack_app_token:
            await api.ask("apps.connections.open", {}, settings.slack_app_token)  # the URL goes unused
            return Finding("ok", "slack events", "over Socket Mode; the app token works")
    except SetupError as error:
        return Finding("fail", "slack events", str(error), _SETUP)
    except ApiError as error:
        remedy = "generate an app-level token with the scope connections:write, under Basic Information"
        return _refusal("slack events", "SLACK_APP_TOKEN", error, remedy)
    if settings.slack_signing_secret:
        return Finding(
            "ok", "slack events", "over HTTP; only a request from Slack can prove the signing secret"
        )
    remedy = "give the gateway SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP)"
    return Finding("warn", "slack events", "a gateway with these settings hears nothing from Slack", remedy)


def _refusal(check: str, variable: str, error: ApiError, remedy: str) -> Finding:
    if error.passing:
        return Finding("fail", check, str(error), "check the network, HTTPS_PROXY and MOONBUS_SLACK_API_URL")
    return Finding("fail", check, f"{variable} was refused ({error.code})", remedy)
