"""What moonbus adds to redis-py, so that callers see one plain Redis however it is run."""
