"""The `slack` module, and the agent's way into a Slack thread."""
