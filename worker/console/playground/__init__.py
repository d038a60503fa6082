"""A made-up Slack workspace in the browser, for trying the bot under `moonbus dev`."""
