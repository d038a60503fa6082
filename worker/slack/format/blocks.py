"""Block Kit: makes a handler's blocks safe, and builds our own."""

import re
from collections.abc import Collection

from worker.core.data import Json
from worker.core.errors import Misuse
from worker.core.foreign_json import string, table
from worker.slack.format.action_ids import OWN_ACTIONS
from worker.slack.format.escape import JOINER, escape, inert, link, mention_of, without_broadcasts
from worker.slack.format.markdown import render
from worker.slack.format.readable import unescaped
from worker.slack.format.split import split

Block = dict[str, Json]

MAX_BLOCKS = 50
SECTION_CHARACTERS = 3000

_ANGLE = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>|<|(https?://[^\s<>]*[^\s<>.,;:!?)*_~`])")
_NAMED = re.compile(r"(?:@|!subteam\^|!)(\w+)")
_RICH_MENTIONS = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}


def sections(markup: str) -> list[Block]:
    return [{"type": "section", "text": _mrkdwn(part)} for part in split(markup, SECTION_CHARACTERS) if part]


def footnote(text: str) -> Block:
    return {"type": "context", "elements": [_mrkdwn(split(inert(text), SECTION_CHARACTERS)[0])]}


def button(label: str, action_id: str, **more: str | None) -> Block:
    text = {"type": "plain_text", "text": plain_text(label)[:75]}
    return {"type": "button", "text": text, "action_id": action_id} | {k: v for k, v in more.items() if v}


def check_action_id(action_id: str) -> str:
    if action_id.startswith(OWN_ACTIONS):
        raise Misuse(f'action ids that start with "{OWN_ACTIONS}" are reserved for approvals')
    return action_id


def safe(blocks: list[Block], mention: Collection[str]) -> list[Block]:
    """The same layout, in which only `mention` notifies, and no section is too long for Slack."""
    result: list[Block] = []
    for block in blocks:
        if block.get("type") == "markdown":
            result += sections(render(string(block.get("text")), mention))
            continue
        block = _safe(block, mention)
        text = table(block.get("text"))
        if block.get("type") == "section" and isinstance(text.get("text"), str):
            first, *rest = split(text["text"], SECTION_CHARACTERS)
            result.append(block | {"text": text | {"text": first}})
            result += [{"type": "section", "text": text | {"text": part}} for part in rest]
        else:
            result.append(block)
    return result


def _safe(node: Json, mention: Collection[str]) -> Json:
    if isinstance(node, list):
        return [_safe(item, mention) for item in node]
    if not isinstance(node, dict):
        return node
    kind = string(node.get("type"))
    check_action_id(string(node.get("action_id")))
    if kind in _RICH_MENTIONS and (name := string(node.get(_RICH_MENTIONS[kind]))) not in mention:
        return {"type": "text", "text": f"@{JOINER}{name}"}
    if kind == "mrkdwn":
        return _mrkdwn(_safe_markup(string(node.get("text")), mention))
    node = {name: _safe(value, mention) for name, value in node.items()}
    return node | {"text": plain_text(node["text"])} if isinstance(node.get("text"), str) else node


def _safe_markup(markup: str, mention: Collection[str]) -> str:
    def checked(found: re.Match[str]) -> str:
        target, label = found[1] or found[3] or "", found[2] or ""
        if (named := _NAMED.fullmatch(target)) and named[1] in mention:
            return mention_of(named[1])
        if target.startswith(("#", "!date^")):
            return found[0]
        if target.startswith(("http://", "https://", "mailto:")):
            return link(unescaped(target), unescaped(label))
        return escape(found[0])

    return without_broadcasts(_ANGLE.sub(checked, markup))


def plain_text(text: str) -> str:
    """Slack does not parse these fields, but copies them into notifications and previews."""
    return re.sub(r"<(?=[!@])", "<" + JOINER, without_broadcasts(text))


def _mrkdwn(markup: str) -> Block:
    # Without `verbatim`, Slack turns a bare @name into a mention.
    return {"type": "mrkdwn", "text": markup, "verbatim": True}
