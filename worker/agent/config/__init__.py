"""What the config file and the skills say about the agent."""
