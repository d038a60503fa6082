"""A payload's blocks and attachments in the few fixed shapes that `blocks.html` draws.

A handler may send any JSON, so nothing here trusts a field's type, and the template never sees the payload.
"""

import re
from collections.abc import Callable

from yarl import URL

from worker.console.playground.controls import control_of
from worker.console.playground.directory import Directory
from worker.console.playground.emoji import with_emoji
from worker.console.playground.mrkdwn import rich_text_of
from worker.console.playground.web_api import ADDRESS
from worker.core.data import Json
from worker.core.foreign_json import Table, items, string, table, tables
from worker.slack.format import flatten
from worker.slack.format.readable import plain
from worker.slack.place import Place

_STYLES = ("bold", "italic", "strike", "code")
_PARAGRAPHS = {"rich_text_quote": "quote", "rich_text_preformatted": "code", "rich_text_list": "list"}
_DEEPEST_INDENT = 4
_CLICKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_HEX = re.compile(r"#?([\da-f]{6}|[\da-f]{3})", re.IGNORECASE)
_COLOURS = {"good": "2eb67d", "warning": "ecb22e", "danger": "e01e5a"}


class BlockKit:
    def __init__(self, directory: Directory, link_to: Callable[[str, str | None], str]) -> None:
        """`link_to` gives the page of a channel, or of a thread in it."""
        self._directory = directory
        self._link_to = link_to

    def of_message(self, message: Table) -> list[Table]:
        """With blocks, the text is only the notification."""
        blocks = self.blocks(message.get("blocks")) or [self._text(self.mrkdwn(message.get("text")))]
        return blocks + [self._attachment(each) for each in tables(message.get("attachments"))]

    def blocks(self, blocks: Json) -> list[Table]:
        return [self._block(block) for block in tables(blocks)]

    def mrkdwn(self, markup: Json) -> list[Table]:
        return self._paragraphs(rich_text_of(string(markup)))

    def _block(self, block: Table) -> Table:
        match kind := string(block.get("type")):
            case "rich_text":
                return self._text(self._paragraphs(block.get("elements")))
            case "section":
                accessory = [self._element(each, block) for each in tables([block.get("accessory")])]
                fields = [self._text_object(each) for each in tables(block.get("fields"))]
                return self._text(self._text_object(block.get("text")), fields, accessory)
            case "header":
                return {"shape": "header", "paragraphs": self._text_object(block.get("text"))}
            case "divider":
                return {"shape": "divider"}
            case "context" | "actions" | "context_actions":
                elements = [self._element(each, block) for each in tables(block.get("elements"))]
                return {"shape": "context" if kind == "context" else "actions", "elements": elements}
            case "table":
                return self._table(block)
            case "image":
                return self._image(block)
            case "input":
                words = {name: string(table(block.get(name)).get("text")) for name in ("label", "hint")}
                control = self._control(table(block.get("element")), block)
                return words | {
                    "shape": "input",
                    "is_optional": bool(block.get("optional")),
                    "control": control,
                }
        return {"shape": "other", "type": kind, "label": plain(flatten.of_blocks([block]))}

    def _element(self, element: Table, block: Table) -> Table:
        if element.get("type") in ("mrkdwn", "plain_text"):
            return self._text(self._text_object(element))
        if element.get("type") == "image":
            return self._image(element)
        return self._control(element, block)

    def _control(self, element: Table, block: Table) -> Table:
        people = {person.id: person.name for person in self._directory.people.values() if not person.is_app}
        return control_of(element, block, people)

    @staticmethod
    def _text(
        paragraphs: list[Table], fields: list[list[Table]] | None = None, accessory: list[Table] | None = None
    ) -> Table:
        return {
            "shape": "words",
            "paragraphs": paragraphs,
            "fields": fields or [],
            "accessory": accessory or [],
        }

    def _table(self, block: Table) -> Table:
        sides = [string(table(each).get("align")) for each in items(block.get("column_settings"))]
        rows = [
            [
                {"paragraphs": self._cell(table(cell)), "side": "".join(sides[at : at + 1])}
                for at, cell in enumerate(items(row))
            ]
            for row in items(block.get("rows"))
        ]
        return {"shape": "table", "rows": rows}

    def _cell(self, cell: Table) -> list[Table]:
        text = {"type": "text", "text": string(cell.get("text"), cell.get("value"))}
        return self._paragraphs(cell.get("elements") or [{"elements": [text]}])

    def _image(self, image: Table) -> Table:
        """One from the web is a link, since fetching it would tell its host who is looking."""
        label = string(image.get("alt_text"), table(image.get("title")).get("text"), "an image")
        file = string(table(image.get("slack_file")).get("id"))
        return {"shape": "image", "label": label, "file": file, "href": self._href(image.get("image_url"))}

    def _attachment(self, attachment: Table) -> Table:
        title, address = string(attachment.get("title")), string(attachment.get("title_link"))
        lines = [
            string(attachment.get("author_name")),
            title and (f"*<{address}|{title}>*" if address else f"*{title}*"),
            string(attachment.get("text")),
        ]
        fields = [
            self.mrkdwn(f"*{string(each.get('title'))}*\n{string(each.get('value'))}")
            for each in tables(attachment.get("fields"))
        ]
        inner = self.blocks(attachment.get("blocks"))
        words = flatten.lines(lines) or ("" if inner or fields else string(attachment.get("fallback")))
        inner.insert(0, self._text(self.mrkdwn(words), fields))
        if "image_url" in attachment:
            inner.append(self._image(attachment))
        if footer := self.mrkdwn(attachment.get("footer")):
            inner.append({"shape": "context", "elements": [self._text(footer)]})
        named = string(attachment.get("color"))
        colour = _HEX.fullmatch(_COLOURS.get(named, named))
        bar = {"colour": colour and f"#{colour[1]}", "pretext": self.mrkdwn(attachment.get("pretext"))}
        return bar | {"shape": "attachment", "blocks": inner}

    def _text_object(self, text: Json) -> list[Table]:
        words = string(table(text).get("text"))
        if table(text).get("type") == "mrkdwn" or not words:
            return self.mrkdwn(words)
        return self._paragraphs([{"elements": [{"type": "text", "text": with_emoji(words)}]}])

    def _paragraphs(self, elements: Json) -> list[Table]:
        return [self._paragraph(each) for each in tables(elements)]

    def _paragraph(self, element: Table) -> Table:
        shape = _PARAGRAPHS.get(string(element.get("type")), "section")
        paragraph: Table = {"shape": shape, "is_quoted": bool(element.get("border"))}
        if shape != "list":
            return paragraph | {"spans": self._spans(element)}
        indent, offset = (
            each if isinstance(each, int) else 0 for each in map(element.get, ("indent", "offset"))
        )
        return paragraph | {
            "entries": [self._spans(each) for each in tables(element.get("elements"))],
            "start": offset + 1 if element.get("style") == "ordered" else None,
            "indent": min(indent, _DEEPEST_INDENT),
        }

    def _spans(self, holder: Table) -> list[Table]:
        return [self._span(each) for each in tables(holder.get("elements"))]

    def _span(self, span: Table) -> Table:
        styles = [name for name in _STYLES if table(span.get("style")).get(name)]
        text, href = string(span.get("text"), span.get("fallback"), span.get("value")), None
        match kind := string(span.get("type")):
            case "link":
                text, href = text or string(span.get("url")), self._href(span.get("url"))
            case "emoji":
                text = with_emoji(f":{string(span.get('name'))}:")
            case "user" | "usergroup" | "broadcast" | "channel":
                id = string(span.get(f"{kind}_id"), span.get("range"))
                text = ("#" if kind == "channel" else "@") + self._directory.names.get(id, id)
                href = self._link_to(id, None) if id in self._directory.channels else None
                styles.append("mention")
        return {"text": text, "styles": styles, "href": href}

    def _href(self, given: Json) -> str | None:
        address = string(given)
        if not address.startswith(ADDRESS):
            return address if _CLICKABLE.match(address) else None
        place = Place.linked_by(address) or Place(URL(address).name)
        return self._link_to(place.channel, place.thread_ts)
