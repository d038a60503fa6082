"""What Slack does with a message: which ones it refuses, whom they notify and which links it previews."""

import html
import re

from tests.support import slack_rich_text as rich_text

_NOTIFYING = re.compile(r"<(?:@(\w+)|!(here|channel|everyone|group)|!subteam\^(\w+))(?:\|[^<>]*)?>")
_BARE = re.compile(r"(?<!\w)@(here|channel|everyone)\b")
_URL = re.compile(r"https?://[^\s<>|]+")


class Refusal(Exception):
    """Slack answers `ok: false` with this error."""


def require(condition, error):
    if not condition:
        raise Refusal(error)


def is_on(flag):
    return flag in (True, 1, "1", "true")


def check_content(arguments, blocks_limit):
    text, markdown, blocks = (arguments.get(name) for name in ("text", "markdown_text", "blocks"))
    require(text or markdown or blocks or arguments.get("attachments"), "no_text")
    require(not (markdown and (text or blocks)), "markdown_text_conflict")
    require(len(markdown or "") <= 12_000, "msg_too_long")
    is_an_edit = "ts" in arguments
    require(not is_an_edit or len((text or "").encode()) <= 4000, "msg_too_long")
    if blocks is not None:
        _check_blocks(blocks)
        require(sum(len(node["text"]) for node in _texts(blocks)) <= blocks_limit, "msg_blocks_too_long")


def _check_blocks(blocks):
    require(isinstance(blocks, list) and len(blocks) <= 50, "invalid_blocks")
    require(all(isinstance(block, dict) and "type" in block for block in blocks), "invalid_blocks")
    require(all(map(rich_text.is_valid, blocks)), "invalid_blocks")
    tables = [node for node in _nodes(blocks) if node.get("type") in ("table", "data_table")]
    require(len(tables) <= 1, "invalid_blocks")  # only_one_table_allowed
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    require(len(set(ids)) == len(ids) and all(len(id) <= 255 for id in ids), "invalid_blocks")
    for node in _texts(blocks):
        require(
            0 < len(node["text"]) <= (12_000 if node.get("type") == "markdown" else 3000), "invalid_blocks"
        )
    markdown = sum(len(block["text"]) for block in blocks if block["type"] == "markdown")
    require(markdown <= 12_000, "msg_blocks_too_long")
    for button in buttons_in(blocks):
        require(len(button["text"]["text"]) <= 75 and len(button.get("value", "")) <= 2000, "invalid_blocks")


def buttons_in(blocks):
    return [node for node in _nodes(blocks) if node.get("type") == "button"]


def shown_text(arguments):
    """What a reader sees, in Slack's markup but with its three escapes undone."""
    if blocks := arguments.get("blocks"):
        return "\n".join(part for block in blocks for part in _shown_in(block))
    return _unescaped(arguments.get("text") or arguments.get("markdown_text") or "")


def _shown_in(block):
    if block["type"] in ("rich_text", "table"):
        return [rich_text.shown(block)]
    is_buttons = block["type"] in ("actions", "context_actions")
    return [] if is_buttons else [_unescaped(node["text"]) for node in _texts(block)]


def _unescaped(markup):
    return markup.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def pinged_by(arguments):
    """The ids and broadcast words that would notify. Where Slack does not say, this assumes the worst."""
    names_are_linked = is_on(arguments.get("link_names")) or arguments.get("parse") == "full"
    found = _pings(arguments.get("text") or "", bare=names_are_linked)
    found += _pings(html.unescape(arguments.get("markdown_text") or ""), bare=True)
    found += _pings(arguments.get("initial_comment") or "", bare=True)
    for node in _nodes([arguments.get("blocks"), arguments.get("attachments")]):
        kind, text = node.get("type"), node.get("text")
        if kind in ("user", "usergroup", "broadcast"):
            found.append(node.get("user_id") or node.get("usergroup_id") or node.get("range"))
        elif kind == "markdown":
            found += _pings(html.unescape(text), bare=True)
        elif kind in ("mrkdwn", "raw_text", None) and isinstance(text, str):
            found += _pings(text, bare=not node.get("verbatim"))
    return list(dict.fromkeys(found))


def unfurled_by(arguments):
    if all(name in arguments and not is_on(arguments[name]) for name in ("unfurl_links", "unfurl_media")):
        return []
    texts = [arguments.get("text"), arguments.get("markdown_text")]
    texts += [node["text"] for node in _texts(arguments.get("blocks"))]
    texts += [node["url"] for node in _nodes(arguments.get("blocks")) if node.get("type") == "link"]
    return _URL.findall(" ".join(filter(None, texts)))


def _pings(text, *, bare):
    return ["".join(groups) for groups in _NOTIFYING.findall(text)] + (_BARE.findall(text) if bare else [])


def _texts(blocks):
    return [node for node in _nodes(blocks) if isinstance(node.get("text"), str)]


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nodes(item)
