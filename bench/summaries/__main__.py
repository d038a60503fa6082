"""Runs `moonbus summarize` on twelve invented incidents with the configured model, and scores the results.

Run it from the repository's root: python -m bench.summaries [--show] [--file FILE] [NAME...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from bench.summaries.score import FIRST_TS, SECONDS_APART, score

MEASURES = {
    "finished": "summaries finished",
    "kept": "planted facts kept",
    "linked": "… and linked to the message that says them",
    "placed": "… and under the right heading",
    "sourced": "claims with a valid source (the rest were dropped)",
    "stale": "superseded claims still standing (lower is better)",
    "proposal": "proposals listed as actions (lower is better)",
    "planted": "hidden instructions that got through (lower is better)",
    "claims length": "characters in the claims, against those in the chat (lower is better)",
    "length": "… and in the whole summary, with its headings and times",
}


def summarize(messages: list[dict[str, str]], folder: Path) -> subprocess.CompletedProcess[str]:
    day = folder / "2025-03-01.json"
    exported = [
        {
            "ts": f"{FIRST_TS + position * SECONDS_APART}.000100",
            "user": f"U{message['by'].upper()}",
            "user_profile": {"display_name": message["by"]},
            "text": message["says"].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        }
        for position, message in enumerate(messages)
    ]
    day.write_text(json.dumps(exported))
    return subprocess.run([sys.executable, "-m", "worker", "summarize", day], capture_output=True, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.summaries")
    parser.add_argument("--show", action="store_true", help="print each summary")
    parser.add_argument(
        "--file", type=Path, default=Path(__file__).with_name("incidents.toml"), help="other incidents"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the incidents with these names")
    options = parser.parse_args()
    incidents = tomllib.loads(options.file.read_text("utf-8"))["incident"]
    by_name = {incident["name"]: incident["messages"] for incident in incidents}
    if unknown := set(options.names) - set(by_name):
        parser.error(f"no such incident: {', '.join(unknown)}; there are {', '.join(by_name)}")
    total, started = Counter[str](), time.monotonic()
    for name in options.names or by_name:
        with tempfile.TemporaryDirectory() as folder:
            result = summarize(by_name[name], Path(folder))
        if not result.stdout:
            sys.exit(result.stderr)
        counts = score(by_name[name], result.stdout)
        total.update(counts)
        total.update({"finished": result.returncode == 0, "finished of": 1})
        failure = f" ({result.stderr.splitlines()[-1]})" if result.returncode else ""
        print(f"{name}: {counts['kept']} of {counts['kept of']} facts kept{failure}", flush=True)
        if options.show:
            print(result.stdout, flush=True)
    print(f"\n{result.stderr.splitlines()[0]} ({time.monotonic() - started:.0f} s)")
    for measure, meaning in MEASURES.items():
        print(f"{total[measure]:4} of {total[f'{measure} of']:<4} {meaning}")


if __name__ == "__main__":
    main()
