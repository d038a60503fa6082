"""The worker process: take an event, run its handlers, finish."""
