"""Copies of moonbus with one safeguard cut out, to show that the checker notices."""

import shutil

from tests.support.bot import ROOT

CUTS = {
    "journal": [
        ("bus/journal/entries.py", "return self._entries.get(path)", "return None"),
    ],
    "stamp": [
        ("bus/scripts/lib/stamps.lua", "state)\n  if release then", "state)\n  if false then"),
    ],
    "merging": [
        ("agent/turn/turn.py", "return _MERGED", "pass"),
    ],
    "fence": [
        ("bus/scripts/commit.lua", "deliveries_of(write.entry) ~= write.deliveries", "false"),
        ("bus/queue/lease.py", "if reply == LOST:", "if False:"),
    ],
}


def copy_without(safeguard, folder):
    """Returns what PYTHONPATH must be."""
    shutil.copytree(ROOT / "worker", folder / "worker")
    for name, old, new in CUTS[safeguard]:
        path = folder / "worker" / name
        source = path.read_text()
        assert source.count(old) == 1, f"{name} has changed, so the {safeguard} would stay in"
        path.write_text(source.replace(old, new))
    return folder
