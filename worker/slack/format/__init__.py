"""Slack's formats: Markdown to messages, and messages to readable text."""
