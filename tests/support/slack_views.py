"""Slack's modals: `views.open` with its rules, and what Slack sends when somebody submits one."""

import json
import re
import time

from tests.support.slack_events import APP, TEAM, USER, new_ts
from tests.support.slack_rules import require

TRIGGER_SECONDS = 3

_HOLDS = {
    "plain_text_input": ("value", "initial_value"),
    "number_input": ("value", "initial_value"),
    "static_select": ("selected_option", "initial_option"),
    "users_select": ("selected_user", "initial_user"),
    "datepicker": ("selected_date", "initial_date"),
    "checkboxes": ("selected_options", "initial_options"),
}
"""For each kind of input, what its content is called in a submission and in the view."""


class Views:
    def reset_views(self):
        self.views: list[dict] = []
        """The modals that were opened."""
        self._used_triggers = set()

    def views_open(self, arguments):
        """The triggers of slack_events.py are the time at which they were made."""
        trigger, view = arguments.get("trigger_id", ""), arguments.get("view", "")
        require(re.fullmatch(r"\d+\.\d+", trigger), "invalid_trigger_id")
        require(trigger not in self._used_triggers, "exchanged_trigger_id")
        require(time.time() - float(trigger) < TRIGGER_SECONDS, "expired_trigger_id")
        require(len(view.encode()) <= 250_000, "view_too_large")
        require(_is_valid(view := json.loads(view)), "invalid_arguments")
        self._used_triggers.add(trigger)
        self.views.append(view | {"id": f"V{len(self.views):07}"})
        return {"view": self.views[-1]}


def submission(view, user=USER, team=TEAM, **entered):
    """An input that is not named in `entered` holds what it was opened with."""
    values = {}
    for block in view["blocks"]:
        element = block["element"]
        held, initial = _HOLDS[element["type"]]
        value = entered.get(block["block_id"], element.get(initial))
        if element["type"] == "checkboxes":
            value = element["options"] if value else []
        elif element["type"] == "static_select" and isinstance(value, str):
            value = {"text": {"type": "plain_text", "text": value}, "value": value}
        values[block["block_id"]] = {element["action_id"]: {"type": element["type"], held: value}}
    return {
        "type": "view_submission",
        "api_app_id": APP,
        "team": {"id": TEAM},
        "user": {"id": user, "team_id": team},
        "view": view | {"state": {"values": values}},
        "trigger_id": new_ts(),
    }


def _is_valid(view):
    blocks = view.get("blocks", [])
    inputs = [block for block in blocks if block.get("type") == "input"]
    return (
        view.get("type") == "modal"
        and all(_is_plain(view.get(name), 24) for name in ("title", *(["submit"] if inputs else [])))
        and len(view.get("private_metadata", "")) <= 3000
        and 0 < len(blocks) <= 100
        and len({block.get("block_id") for block in inputs}) == len(inputs)
        and all(map(_is_valid_input, inputs))
    )


def _is_valid_input(block):
    element = block["element"]
    options = element.get("options", [])
    initial = element.get(
        "initial_options", [element["initial_option"]] if "initial_option" in element else options
    )
    return (
        element["type"] in _HOLDS
        and None not in element.values()
        and _is_plain(block.get("label"), 2000)
        and max(len(block["block_id"]), len(element["action_id"])) <= 255
        and isinstance(element.get("initial_value", ""), str)
        and ("is_decimal_allowed" in element) == (element["type"] == "number_input")
        and re.fullmatch(r"\d{4}-\d\d-\d\d", element.get("initial_date", "2000-01-01"))
        and len(options) <= (10 if element["type"] == "checkboxes" else 100)
        and all(_is_plain(option["text"], 75) and 0 < len(option["value"]) <= 150 for option in options)
        and all(option in options for option in initial)
        and ("options" not in element or bool(options and initial))
    )


def _is_plain(text, most):
    return bool(text) and text.get("type") == "plain_text" and 0 < len(text.get("text", "")) <= most
