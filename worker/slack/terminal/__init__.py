"""The terminal in Slack's place, for trying things out."""
