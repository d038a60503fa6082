"""The metadata that site generators and wikis put before a document's prose."""

import re

_MOST_CHARACTERS = 20_000
_FENCED = r"""
    (?P<fence> --- | \+\+\+ | ;;; ) [a-z]* [ \t]* \n
    (?= (?: [ \t]* (?:\#.*)? \n )*+  # a rule above a paragraph is no front matter, so a key must come first
        (?: [ \t]* (?: ["']?[\w.$-]+(?:\ [\w-]+){0,2}["']? [ \t]* [:=] | [\[{] ) | (?P=fence) ) )
    (?: .*\n )*?
    (?: (?P=fence) | \.\.\. )
"""
_JSON = r"""\{ \s* "[^"\n]+" \s* : (?: .* \} | (?: .*\n )+? \} ) (?= [ \t]* \n \s* \S )"""
_COMMENT = r"<!-- (?: (?!-->) [\s\S] )* -->"
_FRONT_MATTER = re.compile(
    rf"(?: \s*+ (?: {_FENCED} | {_JSON} | {_COMMENT} ) [ \t]* (?: \n | \Z ) )*", re.VERBOSE
)
_TITLE = re.compile(
    r"""^(?:<!--\s*)?title[ \t]*[:=](.+?)(?:-->)?$ | "title"\s*:\s*("[^"\n]*")""",
    re.MULTILINE | re.IGNORECASE | re.VERBOSE,
)


def of(text: str) -> str:
    """YAML, TOML, JSON or HTML comments, as the whole lines with which `text` begins; or ""."""
    found = _FRONT_MATTER.match(text, endpos=_MOST_CHARACTERS)
    return found[0] if found else ""


def title_in(front_matter: str) -> str:
    field = _TITLE.search(front_matter)
    return (field[1] or field[2]).strip().strip("\"'") if field else ""
