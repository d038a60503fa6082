"""`moonbus check`: everything that can be known to be wrong without Redis, Slack or a model."""
