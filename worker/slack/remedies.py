"""What to do about each of Slack's refusals."""

from worker.core.foreign_json import Table, items, string, table

PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org")
RATE_LIMITED = ("ratelimited", "rate_limited")
"""For the errors in `PASSING` and `RATE_LIMITED`, the remedy is to try again later."""

_TOKEN = "set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page"

_REMEDIES = {
    "not_in_channel": "invite the bot to the channel with /invite",
    "channel_not_found": "use the channel's id (C…), and invite the bot if the channel is private",
    "is_archived": "unarchive the channel, or post to another",
    "restricted_action": "a workspace setting keeps the bot from posting there; ask an admin",
    "missing_scope": "add the scope on the app's OAuth & Permissions page and reinstall the app",
    "invalid_auth": _TOKEN,
    "not_authed": _TOKEN,
    "not_allowed_token_type": _TOKEN,
    "token_expired": "turn token rotation off for the app, then " + _TOKEN,
    "token_revoked": "reinstall the app, then " + _TOKEN,
    "account_inactive": "reinstall the app, then " + _TOKEN,
    "message_not_found": "the message was deleted, or its ts is wrong",
    "thread_not_found": "the thread was deleted, or its ts is wrong",
    "cant_update_message": "the bot can edit only its own messages",
    "user_not_found": "use the person's id (U…), not their name",
    "user_not_in_channel": "a private note reaches only members of the channel",
    "no_such_subteam": "use the user group's id (S…), not its handle",
    "invalid_name": "the workspace has no such emoji, or does not allow that name for a channel",
    "invalid_blocks": "try the blocks in Slack's Block Kit Builder",
    "no_text": "the text is empty",
}


def explain(method: str, answer: Table) -> str:
    error = string(answer.get("error"), "unknown_error")
    details = [string(detail) for detail in items(table(answer.get("response_metadata")).get("messages"))[:3]]
    if needed := string(answer.get("needed")):
        details.append(f"needs {needed}")
    message = f"Slack refused {method}: {error}" + (f" ({'; '.join(details)})" if details else "")
    return f"{message}; {_REMEDIES[error]}" if error in _REMEDIES else message
