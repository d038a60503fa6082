"""What a form is, and how it looks in Slack. The gateway and the worker share this."""
