"""Percentiles of waits, among which `math.inf` stands for something that never came."""

import math


def percentile(waits: list[float], percent: int) -> float:
    """By nearest rank, so it is always a wait that somebody had."""
    return sorted(waits)[math.ceil(len(waits) * percent / 100) - 1]


def spread(waits: list[float], digits: int = 1) -> str:
    if not waits:
        return "none"
    figures = {"p50": percentile(waits, 50), "p99": percentile(waits, 99), "longest": max(waits)}
    return ", ".join(
        f"{name} never" if math.isinf(seconds) else f"{name} {seconds:.{digits}f} s"
        for name, seconds in figures.items()
    )
