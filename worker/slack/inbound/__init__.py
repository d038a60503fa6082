"""What Slack sends us, by signed HTTP or Socket Mode, and how it becomes events on the bus."""
