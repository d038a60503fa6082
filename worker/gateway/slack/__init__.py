"""Slack's two ways in, signed HTTP and Socket Mode, and the intake that they share."""
