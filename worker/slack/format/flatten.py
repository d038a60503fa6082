"""Flattens Block Kit and attachments to the markup of a message's `text` field.

In that markup `&`, `<` and `>` are escaped, so a real mention stays distinct from typed characters.
"""

import html
from collections.abc import Callable, Iterable

from worker.core.data import Json
from worker.core.foreign_json import items, string, table, tables
from worker.core.shared_files import file_label
from worker.slack.file_objects import file_of, is_forward

MAX_DEPTH = 12
"""Slack's own blocks nest about eight deep. Anything below this level is left out."""

Node = dict[str, Json]

_SINGLE = (
    "subtitle",
    "label",
    "text",
    "body",
    "description",
    "details",
    "output",
    "subtext",
    "block",
    "element",
)
_MANY = ("fields", "elements", "child_blocks", "tasks", "sources", "actions", "rows", "items")


def of_blocks(blocks: Json) -> str:
    return lines(_markup(block, 0) for block in tables(blocks))


def of_attachment(attachment: Node) -> str:
    if is_forward(attachment):
        return _forward(attachment)
    author, footer = string(attachment.get("author_name")), string(attachment.get("footer"))
    return lines((author, _body(attachment) or string(attachment.get("fallback")), footer))


def of_files(files: Json) -> str:
    found = map(file_of, tables(files))
    return lines(escaped(file_label(file["name"], file.get("preview", ""))) for file in found)


def _forward(attachment: Node) -> str:
    """A quotation, so that the words pass neither for the forwarder's own nor for a request to the bot."""
    originals = [
        table(each.get("message")) or {"blocks": [each]} for each in tables(attachment.get("message_blocks"))
    ]
    shown = lines(of_blocks(original.get("blocks")) for original in originals)
    body = lines(
        (
            _body(attachment | {"text": shown} if shown else attachment),
            *map(_body, tables(attachment.get("attachments"))),  # such as those of a forwarded alert
            of_files(attachment.get("files")),
        )
    )
    id, channel = string(attachment.get("author_id")), string(attachment.get("channel_name"))
    name = " ".join(escaped(attachment.get("author_name"), attachment.get("author_subname")).split())
    author = name or (f"<@{escaped(id)}>" if id else "someone")
    source = [
        f"from {author}",
        channel and f"in #{escaped(channel)}",
        _link(string(attachment.get("from_url")), ""),
    ]
    heading = f"[Forwarded message, quoted {' '.join(filter(None, source))}]"
    return lines((heading, _quoted(body or string(attachment.get("fallback")))))


def _body(attachment: Node) -> str:
    fields = (
        ": ".join(filter(None, (string(field.get("title")), string(field.get("value")))))
        for field in tables(attachment.get("fields"))
    )
    return lines(
        (
            string(attachment.get("pretext")),
            _link(string(attachment.get("title_link")), string(attachment.get("title"))),
            string(attachment.get("text")),
            *fields,
            of_blocks(attachment.get("blocks")),
        )
    )


def _quoted(markup: str) -> str:
    return "\n".join(f"&gt; {line}" for line in markup.splitlines())


def lines(parts: Iterable[str]) -> str:
    return "\n".join(part.rstrip("\n") for part in parts if part.strip())


def escaped(*candidates: Json) -> str:
    return html.escape(string(*candidates), quote=False)


def _link(url: str, label: str) -> str:
    if not url:
        return label
    target = escaped(url).replace("|", "%7C")
    return f"<{target}|{label}>" if label else f"<{target}>"


def _markup(node: Json, depth: int) -> str:
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return string(node)
    kind = string(node.get("type"))
    if kind in _LEAVES:
        return _LEAVES[kind](node)
    if kind == "button":
        label = _markup(node.get("text"), depth + 1)
        return _link(string(node.get("url")), label) if node.get("url") else f"[{label}]"
    if kind in ("table", "data_table"):
        rows = ([_markup(cell, depth + 1) for cell in items(row)] for row in items(node.get("rows")))
        return lines((escaped(node.get("caption")), *(" | ".join(cells) for cells in rows)))
    children = [_markup(child, depth + 1) for child in _children(node)]
    return _joined(kind, node, children)


def _children(node: Node) -> list[Json]:
    """Where blocks keep their content. Going by field also reads kinds of block newer than this code."""
    title = node.get("rich_text_title") or node.get("title")
    if "task_id" in node and (status := string(node.get("status"))):  # a plan's tasks may have no type
        title = f"{string(title)} ({status})"
    single = (node.get(name) for name in _SINGLE)
    many = (child for name in _MANY for child in items(node.get(name)))
    return [title, *single, *many, node.get("accessory")]


def _joined(kind: str, node: Node, children: list[str]) -> str:
    match kind:
        case "rich_text_section":
            return "".join(children)
        case "rich_text_preformatted":
            return "```\n" + "".join(children) + "\n```"
        case "rich_text_quote":
            return "&gt; " + "".join(children).replace("\n", "\n&gt; ")
        case "rich_text_list":
            return _list(node, [child for child in children if child])
        case "context" | "actions":
            return " ".join(filter(None, children))
    return lines(children)


def _list(node: Node, entries: list[str]) -> str:
    indent, offset = (value if isinstance(value, int) else 0 for value in map(node.get, ("indent", "offset")))
    ordered = node.get("style") == "ordered"
    return "\n".join(
        "  " * min(indent, 8) + (f"{number}. " if ordered else "• ") + entry
        for number, entry in enumerate(entries, offset + 1)
    )


def _styled(node: Node) -> str:
    text = escaped(node.get("text"))
    style = table(node.get("style"))
    # Bold and italics only decorate; these two change what the words mean.
    mark = "`" if style.get("code") else "~" if style.get("strike") else ""
    return f"{mark}{text}{mark}"


def _image(node: Node) -> str:
    description = escaped(node.get("alt_text"))
    return f"[image: {description}]" if description else ""


_LEAVES: dict[str, Callable[[Node], str]] = {
    "text": _styled,
    "image": _image,
    "mrkdwn": lambda node: string(node.get("text")),
    "markdown": lambda node: string(node.get("text")),
    "plain_text": lambda node: escaped(html.unescape(string(node.get("text")))),
    "raw_text": lambda node: escaped(node.get("text")),
    "raw_number": lambda node: escaped(node.get("text"), node.get("value")),
    "url": lambda node: _link(string(node.get("url")), escaped(node.get("text"))),
    "link": lambda node: _link(string(node.get("url")), escaped(node.get("text"))),
    "user": lambda node: f"<@{escaped(node.get('user_id'))}>",
    "channel": lambda node: f"<#{escaped(node.get('channel_id'))}>",
    "usergroup": lambda node: f"<!subteam^{escaped(node.get('usergroup_id'))}>",
    "broadcast": lambda node: f"<!{escaped(node.get('range'))}>",
    "emoji": lambda node: f":{escaped(node.get('name'))}:",
    "date": lambda node: escaped(node.get("fallback"), node.get("timestamp")),
    "color": lambda node: escaped(node.get("value")),
}
