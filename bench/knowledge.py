"""Times searches over 10,000 generated runbooks, and how long indexing them holds up the event loop.

Run it from the repository's root: python -m bench.knowledge
"""

import asyncio
import itertools
import random
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path

from worker.core.config.file import Config
from worker.knowledge.base import KnowledgeBase
from worker.knowledge.sources import sources_of

DOCUMENTS = 10_000
SEARCHES = 200
BAR_MS = 20

rng = random.Random(1)
WORDS = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9))) for _ in range(20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(count: int) -> str:
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=count))


def write_runbooks(folder: Path) -> None:
    for number in range(DOCUMENTS):
        sections = "".join(f"\n## {words(3)}\n\n{words(80)}\n" for _ in range(4))
        file = folder / f"team{number % 50}" / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {words(4)}\n{sections}")


async def index(base: KnowledgeBase) -> None:
    started, longest = time.perf_counter(), 0.0
    indexing = asyncio.create_task(base.sources())
    while not indexing.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    took = time.perf_counter() - started
    print(
        f"indexing ({indexing.result()[0]['notes']}): {took:.1f} s, longest loop turn {longest * 1000:.0f} ms"
    )


async def search(base: KnowledgeBase, name: str, queries: list[str]) -> float:
    """Returns the 95th percentile by the clock. CPU time beside it shows when the machine was busy."""
    clock, cpu = [], []
    for query in queries:
        started, used = time.perf_counter(), time.process_time()
        assert await base.search(query)
        clock.append((time.perf_counter() - started) * 1000)
        cpu.append((time.process_time() - used) * 1000)
    median, cpu_median = statistics.median(clock), statistics.median(cpu)
    p95, cpu_p95 = (statistics.quantiles(times, n=20)[-1] for times in (clock, cpu))
    print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms; in CPU time {cpu_median:.1f} and {cpu_p95:.1f}")
    return p95


async def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_runbooks(Path(folder, "knowledge"))
        base = KnowledgeBase(sources_of(Config(), Path(folder)))
        await index(base)
        kinds = {
            "three keywords": [" ".join(rng.sample(WORDS[50:5000], 3)) for _ in range(SEARCHES)],
            "six words as frequent as in the text": [words(6) for _ in range(SEARCHES)],
            "three words that nearly every document has": [
                " ".join(rng.sample(WORDS[:8], 3)) for _ in range(SEARCHES)
            ],
        }
        slowest = [await search(base, name, queries) for name, queries in kinds.items()]
        await base.close()
    print(f"the bar of {BAR_MS} ms for the 95th percentile is", "met" if max(slowest) < BAR_MS else "MISSED")
    return max(slowest) >= BAR_MS


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
