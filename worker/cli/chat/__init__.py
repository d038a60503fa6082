"""`moonbus chat`: the real bus and handlers, on a queue of their own, with the terminal in Slack's place."""
