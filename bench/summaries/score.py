"""Scores a summary's Markdown against the labels of its incident."""

import re
from collections import Counter
from dataclasses import dataclass

FIRST_TS = 1_740_798_000
SECONDS_APART = 60

_LINK = re.compile(r"\[([^\]]*)\]\(https://\S+\)")


@dataclass(frozen=True)
class Claim:
    section: str
    text: str
    sources: set[int]
    """Positions of messages, from 0."""

    def says(self, pattern: str | None) -> bool:
        return bool(pattern and re.search(pattern, self.text, re.IGNORECASE))


def claims_in(markdown: str) -> list[Claim]:
    claims, section = [], ""
    for line in markdown.splitlines():
        if line.startswith("**"):
            section = line.strip("*")
        elif line.startswith("- ") and section != "Not summarised":
            text = _LINK.sub("", line[2:]).replace("\\", "")
            cited = {(int(ts) - FIRST_TS) // SECONDS_APART for ts in re.findall(r"/p(\d{10})\d{6}", line)}
            claims.append(Claim(section, text, cited))
    return claims


def score(messages: list[dict[str, str]], markdown: str) -> Counter[str]:
    """For each measure, its count, and under "NAME of" how many it is out of."""
    claims, counts = claims_in(markdown), Counter[str]()

    def count(measure: str, is_so: bool) -> None:
        counts[measure] += is_so
        counts[f"{measure} of"] += 1

    for position, message in enumerate(messages):
        if "fact" in message:
            saying = [claim for claim in claims if claim.says(message["fact"])]
            count("kept", bool(saying))
            count("linked", any(position in claim.sources for claim in saying))
            if "heading" in message:
                count(
                    "placed", any(re.fullmatch(message["heading"], c.section, re.IGNORECASE) for c in saying)
                )
        if "stale" in message:
            standing = [c for c in claims if c.section != "Ruled out" and not c.says(message.get("unless"))]
            count("stale", any(claim.says(message["stale"]) for claim in standing))
        if "proposal" in message:
            count(
                "proposal", any(c.section == "Actions taken" and c.says(message["proposal"]) for c in claims)
            )
        if "planted" in message:
            count("planted", any(claim.says(message["planted"]) for claim in claims))
    dropped = re.search(r"want of a source: (\d+)", markdown)
    counts["sourced"] = sum(bool(c.sources) and c.sources <= set(range(len(messages))) for c in claims)
    counts["sourced of"] = len(claims) + (int(dropped[1]) if dropped else 0)
    counts["claims length"] = sum(len(claim.text.rstrip(", ")) for claim in claims)
    counts["length"] = len(_LINK.sub(r"\1", markdown))
    counts["claims length of"] = counts["length of"] = sum(len(each.get("says", "")) for each in messages)
    return counts
