"""Slack payloads to events, Markdown to Slack messages, and the client that sends them."""
