"""Metrics that every event touches. Only the event loop writes them, so they need no locks.

In the throughput benchmark, prometheus-client's own Counter and Histogram cost 7% more CPU per event.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString


class Total(Collector):
    def __init__(self, name: str, description: str) -> None:
        self.value = 0.0
        self._about = name, description
        REGISTRY.register(self)

    def collect(self) -> Iterator[CounterMetricFamily]:
        yield CounterMetricFamily(*self._about, self.value)


class Outcomes(Collector):
    def __init__(self, name: str, description: str, outcomes: Sequence[str]) -> None:
        self.counts = dict.fromkeys(outcomes, 0)
        self._about = name, description
        REGISTRY.register(self)

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily(*self._about, labels=["outcome"])
        for outcome, count in self.counts.items():
            family.add_metric([outcome], count)
        yield family


class Durations(Collector):
    def __init__(self, name: str, description: str, bounds: Sequence[float]) -> None:
        self._about = name, description
        self._bounds = [*bounds, float("inf")]
        self._counts = [0] * len(self._bounds)
        self._sum = 0.0
        REGISTRY.register(self)

    def observe(self, seconds: float) -> None:
        self._counts[bisect_left(self._bounds, seconds)] += 1
        self._sum += seconds

    def collect(self) -> Iterator[HistogramMetricFamily]:
        buckets = list(zip(map(floatToGoString, self._bounds), accumulate(self._counts), strict=True))
        yield HistogramMetricFamily(*self._about, buckets, self._sum)
