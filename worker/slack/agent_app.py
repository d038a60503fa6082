"""How an app that is declared an agent, as in deploy/slack-agent-manifest.yaml, differs from another."""

AGENT_SCOPE = "assistant:write"
"""Slack adds it to an app that is declared an agent."""
SET_STATUS = "agents.sessions.setStatus"
NOT_DECLARED = ("not_authorized", "feature_disabled", "missing_scope", "unknown_method")
"""Refusals of that method which hold for the whole app."""
