"""A reader who follows a link in the README or the manual arrives somewhere."""

import re

from markdown_it import MarkdownIt

from tests.support.bot import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
INDEX = ROOT / "docs/README.md"


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def relative_links(page):
    """The file and the anchor of each."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_leads_to_a_file_and_a_heading_that_exist():
    headings = {page: anchors(page) for page in (*ROOT.glob("*.md"), *MANUAL)}
    broken = [
        f"{page.relative_to(ROOT)}: {file.name}#{anchor}"
        for page in headings
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in headings.get(file, ()))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    assert set(MANUAL) - {file for file, _ in relative_links(INDEX)} == {INDEX}
