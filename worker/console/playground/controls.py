"""Slack's interactive elements: what the page draws for one, and what Slack reports once it is used."""

from collections.abc import Mapping

from worker.console.playground.emoji import with_emoji
from worker.core.data import Json
from worker.core.foreign_json import Table, items, read_url, string, table, tables

_TYPED = {
    "plain_text_input": "text",
    "number_input": "number",
    "email_text_input": "email",
    "url_text_input": "url",
    "datepicker": "date",
    "timepicker": "time",
}
"""The type of the `<input>` for each."""
_CHOSEN = {
    "static_select": "select",
    "overflow": "select",
    "users_select": "select",
    "radio_buttons": "radio",
    "checkboxes": "checkbox",
    "multi_static_select": "checkbox",
    "multi_users_select": "checkbox",
}
_REPORTED_AS = {
    "datepicker": "selected_date",
    "timepicker": "selected_time",
    "users_select": "selected_user",
    "multi_users_select": "selected_users",
    "static_select": "selected_option",
    "overflow": "selected_option",
    "radio_buttons": "selected_option",
    "checkboxes": "selected_options",
    "multi_static_select": "selected_options",
}


def control_of(element: Table, block: Table, people: Mapping[str, str]) -> Table:
    """Its `shape` is "unknown" if the page cannot draw it."""
    kind = string(element.get("type"))
    ids = {"block_id": string(block.get("block_id")), "action_id": string(element.get("action_id"))}
    control = ids | {"type": kind, "label": _label(element, "text", "placeholder")}
    if kind == "button":
        looks = {
            "style": string(element.get("style")),
            "question": _label(table(element.get("confirm")), "text"),
        }
        target = {"value": string(element.get("value")), "href": read_url(element.get("url"))}
        return control | looks | target | {"shape": "button"}
    if kind == "feedback_buttons":
        thumbs = {side: table(element.get(f"{side}_button")) for side in ("positive", "negative")}
        return control | {
            "shape": "thumbs",
            "options": [_option(each) | {"side": side} for side, each in thumbs.items()],
        }
    if kind in _TYPED:
        initial = string(*(element.get(f"initial_{name}") for name in ("value", "date", "time")))
        return control | {
            "shape": "textarea" if element.get("multiline") else _TYPED[kind],
            "initial": initial,
        }
    if kind in _CHOSEN:
        return control | {"shape": _CHOSEN[kind], "options": _options(element, people)}
    return control | {"shape": "unknown"}


def reported(used: Table) -> Table:
    """The action or the state of a control, from its ids, its type and the `values` that the page sent."""
    kind = string(used.get("type"))
    name = _REPORTED_AS.get(kind, "value")
    values: list[Json] = [value for value in map(string, items(used.get("values"))) if value]
    if name.startswith("selected_option"):
        values = [{"value": value} for value in values]
    return {"type": kind, name: values if name.endswith("s") else next(iter(values), None)}


def _options(element: Table, people: Mapping[str, str]) -> list[Table]:
    if "users" in element["type"]:
        options = [{"value": id, "label": name} for id, name in people.items()]
        chosen = [element.get("initial_user"), *items(element.get("initial_users"))]
    else:
        groups = [element, *tables(element.get("option_groups"))]
        options = [_option(each) for group in groups for each in tables(group.get("options"))]
        initial = [element.get("initial_option"), *items(element.get("initial_options"))]
        chosen = [table(each).get("value") for each in initial]
    return [option | {"is_chosen": option["value"] in chosen} for option in options]


def _option(option: Table) -> Table:
    return {"value": string(option.get("value")), "label": _label(option, "text")}


def _label(holder: Table, *fields: str) -> str:
    return with_emoji(string(*(table(holder.get(field)).get("text") for field in fields)))
