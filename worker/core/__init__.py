"""What every part shares: the event, settings, errors, logs, metrics and the protocols between parts."""
