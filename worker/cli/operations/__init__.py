"""The commands that look into a bot's Redis, or change what is in it."""
