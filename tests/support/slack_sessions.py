"""The status of a thread, which Slack keeps for an app that is declared an agent."""

from collections import defaultdict

import yaml

from tests.support.bot import ROOT
from tests.support.slack_events import USER, callback
from tests.support.slack_rules import require
from tests.support.slack_workspace import SCOPES

MANIFEST = yaml.safe_load((ROOT / "deploy/slack-manifest.yaml").read_text())
_ALWAYS_GRANTED = set(MANIFEST["oauth_config"]["scopes"]["bot"]) - SCOPES


class AgentSessions:
    def reset_sessions(self):
        self.is_an_agent = False
        self.statuses: dict[str, list[str]] = defaultdict(list)
        """Every status that a thread has had, by the ts of its root."""

    def declare_an_agent(self):
        self.is_an_agent = True
        self.scopes.add("assistant:write")

    def scope_header(self):
        return {"X-OAuth-Scopes": ",".join(sorted(_ALWAYS_GRANTED | self.scopes))}

    def agents_sessions_setStatus(self, arguments):
        require(self.is_an_agent, "not_authorized")
        self._channel({"channel": arguments.get("channel_id")})
        require(arguments.get("thread_ts"), "invalid_arguments")
        require(
            arguments.get("status") in ("processing", "active", "suspended", "closed"), "invalid_arguments"
        )
        self.statuses[arguments["thread_ts"]].append(arguments["status"])
        return {}


def stop_button(root, user=USER):
    """A press of Slack's stop button in the thread of the payload `root`."""
    place = {"channel": root["event"]["channel"], "thread_ts": root["event"]["ts"]}
    return callback({"type": "agent_session_stopped", "user": user, "streaming_message_ts": [], **place})
