"""The commands that present what `worker.operations` finds and does."""
