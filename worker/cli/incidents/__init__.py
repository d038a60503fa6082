"""The commands that run the incident bot without Slack: `demo` and `summarize`."""
