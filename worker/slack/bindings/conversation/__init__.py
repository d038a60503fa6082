"""What an agent's turn needs of Slack: its thread, files and asker, and the message that shows its answer."""
