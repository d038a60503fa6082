"""A form in Slack: the message with its button, the modal, and what a submitted modal holds."""

import re

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Misuse
from worker.core.foreign_json import Table, string, table, tables
from worker.slack.format.action_ids import OWN_ACTIONS
from worker.slack.format.blocks import Block, button, plain_text
from worker.slack.format.compose import Draft
from worker.slack.forms.fields import TEXT_CHARACTERS, Field, Form

FORM = OWN_ACTIONS + "form"
"""The action id of a form's button, and the callback id of its modal."""

_VIEW_BYTES = 250_000
_METADATA_CHARACTERS = 3000
_MARKUP = re.compile(r"[\\`*\[\]<~&]|\b_|_\b")
_YES = {"value": "yes", "label": "Yes"}


def card(form: Form, key: str, small_print: str, mention: list[str]) -> Draft:
    title = _MARKUP.sub(r"\\\g<0>", " ".join(form.title.split()))  # it is plain text in the modal too
    opener = button("Fill in", FORM, value=key, style="primary")
    return Draft(f"Form: {title}", mention, buttons=[opener], footnote=small_print)


def view(form: Form, key: str) -> Table:
    return {
        "type": "modal",
        "callback_id": FORM,
        "private_metadata": key,
        "title": _plain(form.title),
        "submit": _plain("Submit"),
        "close": _plain("Cancel"),
        "blocks": [_input(field) for field in form.fields],
    }


def check_size(form: Form) -> None:
    if (size := len(data.dumps(view(form, "k" * _METADATA_CHARACTERS)).encode())) > _VIEW_BYTES:
        raise Misuse(f"the form has {size:,} bytes as a modal; Slack's limit is {_VIEW_BYTES:,}")


def entered_in(submitted: Table) -> Table:
    """What each input of a submitted view holds, by the field's name. None if it is empty."""
    blocks = table(table(submitted.get("state")).get("values"))
    return {name: _entered(table(next(iter(table(held).values()), None))) for name, held in blocks.items()}


def objections(problems: dict[str, str]) -> Table:
    """The answer to a submission that leaves the modal open, with a sentence under each of these fields."""
    return {"response_action": "errors", "errors": problems}


def refusal(submitted: Table, reason: str) -> Table:
    """Objects to the whole submission. Slack has room for that only under a field, so it is the first."""
    names = [string(block.get("block_id")) for block in tables(submitted.get("blocks"))]
    return objections({string(*names, *entered_in(submitted)): reason})


def _entered(state: Table) -> Json:
    if "selected_options" in state:
        return bool(state["selected_options"])
    chosen = table(state.get("selected_option"))
    return state.get("value", chosen.get("value") or state.get("selected_user") or state.get("selected_date"))


def _input(field: Field) -> Block:
    element = {name: value for name, value in _element(field).items() if value is not None}
    return {
        "type": "input",
        "block_id": field.name,
        "label": _plain(field.label),
        "optional": field.optional or field.type == "boolean",  # or "no" could not be given
        "element": element | {"action_id": field.name},
    }


def _element(field: Field) -> Table:
    default = field.default
    match field.type:
        case "number":
            initial = None if default is None else str(default)
            return {"type": "number_input", "is_decimal_allowed": True, "initial_value": initial}
        case "select":
            chosen = next((_option(each) for each in field.options if each["value"] == default), None)
            return {
                "type": "static_select",
                "options": [*map(_option, field.options)],
                "initial_option": chosen,
            }
        case "user":
            return {"type": "users_select", "initial_user": default}
        case "date":
            return {"type": "datepicker", "initial_date": default}
        case "boolean":
            box = [_option(_YES)]
            return {"type": "checkboxes", "options": box, "initial_options": box if default else None}
        case _:
            size = {"multiline": field.type == "long_text", "max_length": TEXT_CHARACTERS}
            return {"type": "plain_text_input", "initial_value": default, **size}


def _option(option: Table) -> Table:
    return {"text": _plain(option["label"]), "value": str(option["value"])}


def _plain(text: str) -> Table:
    return {"type": "plain_text", "text": plain_text(text), "emoji": False}
