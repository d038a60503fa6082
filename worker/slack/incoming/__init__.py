"""What Slack sends us: payloads become events, and the access rules say whose count."""
