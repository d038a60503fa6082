"""Real gateway and worker processes under seeded faults: `make chaos`."""
