"""The gateway's part in a form. A click's trigger lasts three seconds, which is too short for the queue."""

import asyncio
from dataclasses import replace

from worker.core.errors import Failure
from worker.core.foreign_json import Table, string, table
from worker.core.serving.refusals import SparseLog
from worker.slack.client import ApiError
from worker.slack.format.action_ids import CLICK
from worker.slack.forms import modals
from worker.slack.forms.fields import Invalid
from worker.slack.inbound.delivery import Delivery
from worker.slack.inbound.form_waits import FormWaits
from worker.slack.transport import Asker

_OPEN_SECONDS = 2
"""Leaves time to publish the click, so that a worker can tell the person why nothing has opened."""


def opens_a_form(delivery: Delivery) -> bool:
    return delivery.event.type == CLICK and delivery.event.fields["action"]["id"] == modals.FORM


def is_submission(payload: Table) -> bool:
    is_ours = table(payload.get("view")).get("callback_id") == modals.FORM
    return is_ours and payload.get("type") == "view_submission"


class Modals:
    def __init__(self, waits: FormWaits, api: Asker, trouble: SparseLog) -> None:
        self._waits = waits
        self._api = api
        self._trouble = trouble

    async def open(self, click: Delivery) -> Delivery | None:
        """None if the modal is open. Otherwise the click, with the `refusal` for a worker to pass on."""
        event = click.event
        key = string(event.fields["action"].get("value"))
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                form = await self._waits.open_for(key, click.sender.id)
                trigger = string(event.data.get("trigger_id"))
                await self._api.ask("views.open", {"trigger_id": trigger, "view": modals.view(form, key)})
        except Failure as failure:
            refusal = failure.message
        except TimeoutError:
            refusal = "That took too long. If the form has not opened, click again."
        except ApiError as error:
            if error.code == "exchanged_trigger_id":
                return None  # the same click, delivered twice
            self._trouble.warn("views.open", f"a form did not open, because {error}")
            refusal = f"The form did not open ({error.code}). Click again."
        else:
            return None
        return replace(click, event=replace(event, fields=event.fields | {"refusal": refusal}))

    async def submit(self, view: Table, user: str) -> Table | None:
        """None if the run has the values. Otherwise the answer that keeps the modal open and says why."""
        try:
            await self._waits.submit(string(view.get("private_metadata")), user, modals.entered_in(view))
        except Invalid as invalid:
            return modals.objections(invalid.problems)
        except Failure as failure:
            return modals.refusal(view, failure.message)
        return None
