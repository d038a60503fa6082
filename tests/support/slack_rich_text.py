"""Slack's `rich_text`, `table` and `context_actions` blocks: which ones it takes, and how they read."""

from itertools import groupby

_MARKS = {"italic": "_", "bold": "*", "strike": "~", "code": "`"}
_LEAVES = {
    "text": ("text", "{text}"),
    "link": ("url", "<{url}>"),
    "emoji": ("name", ":{name}:"),
    "user": ("user_id", "<@{user_id}>"),
    "usergroup": ("usergroup_id", "<!subteam^{usergroup_id}>"),
    "channel": ("channel_id", "<#{channel_id}>"),
    "broadcast": ("range", "<!{range}>"),
}
"""The field that each must have, and how it reads."""


def is_valid(block):
    match block["type"]:
        case "rich_text":
            return bool(block.get("elements")) and all(map(_is_valid_element, block["elements"]))
        case "table":
            return _is_valid_table(block)
        case "context_actions":
            return 0 < len(block["elements"]) <= 5 and all(map(_is_valid_action, block["elements"]))
    return True


def shown(block):
    """Styles are written as in mrkdwn, and a table's row as `a | b`."""
    if block["type"] == "table":
        return "\n".join(" | ".join(row) for row in cells_of(block))
    return "".join(map(_shown_element, block["elements"])).rstrip("\n")


def cells_of(table):
    """A cell that holds only an invisible character reads as empty."""
    return [
        [cell.get("text", "").strip("\u2060") if "text" in cell else shown(cell) for cell in row]
        for row in table["rows"]
    ]


def _is_valid_element(element):
    kind, children = element.get("type"), element.get("elements")
    if not children or element.get("border", 0) not in (0, 1):
        return False
    if kind == "rich_text_list":
        return (
            element.get("style") in ("bullet", "ordered")
            and 0 <= element.get("indent", 0) <= 8
            and element.get("offset", 0) >= 0
            and all(item["type"] == "rich_text_section" and _is_valid_element(item) for item in children)
        )
    allowed = {
        "rich_text_section": _LEAVES,
        "rich_text_quote": _LEAVES,
        "rich_text_preformatted": ("text", "link"),
    }
    return all(
        leaf.get("type") in allowed.get(kind, ())
        and leaf.get(_LEAVES[leaf["type"]][0])
        and leaf.get("style", {}).keys() <= _MARKS.keys()
        for leaf in children
    )


def _is_valid_table(table):
    rows = table.get("rows", [])
    cells = [cell for row in rows for cell in row]
    return (
        0 < len(rows) <= 100
        and all(0 < len(row) <= 20 for row in rows)
        and len(table.get("column_settings", ())) <= 20
        and all(
            cell.get("type") in ("raw_text", "raw_number", "rich_text") and is_valid(cell) for cell in cells
        )
        and all(cell.get("text") for cell in cells if cell["type"] == "raw_text")
        and sum(map(_characters, cells)) <= 10_000
    )


def _characters(node):
    return len(node.get("text", "")) + sum(map(_characters, node.get("elements", ())))


def _is_valid_action(element):
    if element["type"] != "feedback_buttons":
        return element["type"] == "icon_button"
    buttons = [element.get(name) for name in ("positive_button", "negative_button")]
    return all(
        button
        and button["text"]["type"] == "plain_text"
        and len(button["text"]["text"]) <= 75
        and 0 < len(button["value"]) <= 2000
        for button in buttons
    )


def _shown_element(element):
    match element["type"]:
        case "rich_text_list":
            ordered, margin = element["style"] == "ordered", "    " * element.get("indent", 0)
            return "".join(
                f"{margin}{f'{number}.' if ordered else '•'} {_shown_element(item)}\n"
                for number, item in enumerate(element["elements"], element.get("offset", 0) + 1)
            )
        case "rich_text_preformatted":
            return f"```\n{_shown_leaves(element['elements'])}\n```\n"
        case "rich_text_quote":
            return "> " + _shown_leaves(element["elements"]).replace("\n", "\n> ") + "\n"
    return _shown_leaves(element["elements"])


def _shown_leaves(leaves, styles=tuple(_MARKS)):
    if not styles:
        labelled = "<{url}|{text}>"
        return "".join(
            (labelled if "url" in leaf and "text" in leaf else _LEAVES[leaf["type"]][1]).format(**leaf)
            for leaf in leaves
        )
    runs = groupby(leaves, lambda leaf: _MARKS[styles[0]] * leaf.get("style", {}).get(styles[0], False))
    return "".join(mark + _shown_leaves(list(run), styles[1:]) + mark for mark, run in runs)
