"""Everything in Redis: the stream, leases, the journal, timers and dead letters."""
