import argparse
import asyncio
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from tests.chaos import sabotage, storm

parser = argparse.ArgumentParser(prog="make chaos", description=storm.__doc__)
parser.add_argument("--events", type=int, default=1000)
parser.add_argument("--kills", type=int, default=10, help="of workers; the other blows are in proportion")
parser.add_argument(
    "--deploys", type=int, default=6, help="by command, with a rollback, or as a rolling restart"
)
parser.add_argument("--seed", type=int, default=1, help="fixes the plan; the timing is the machine's")
parser.add_argument("--without", choices=sabotage.CUTS, help="cut a safeguard out, to see the checker fail")
parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the processes' logs there")
options = vars(parser.parse_args())

began = time.monotonic()
with tempfile.TemporaryDirectory() as scratch:
    report = asyncio.run(storm.run(options.pop("keep") or Path(scratch), **options))

print(f"{options['events']:,} messages in {time.monotonic() - began:.0f} s, through:")
for name, count in sorted(report.faults.items()):
    print(f"{count:8,} {name}")
print("Outcome:")
leftovers = {"dead_letters": len(report.dead_letters), "leaked_keys": len(report.leaked_keys)}
for name, count in (asdict(report.verdict) | leftovers).items():
    print(f"{count:8,} {name.replace('_', ' ')}")
for letter in report.dead_letters[:5]:
    print(letter["error"])
for key in report.leaked_keys[:5]:
    print("leaked:", key)
sys.exit(not report.verdict.is_clean or any(leftovers.values()))
