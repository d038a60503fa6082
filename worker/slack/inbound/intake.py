"""Takes a verified Slack payload as far as Redis. Only when it returns may the payload be acknowledged."""

import asyncio
from dataclasses import replace
from weakref import WeakValueDictionary

from worker.bus.client import Bus, Note
from worker.core.foreign_json import Table, string, table
from worker.core.serving.refusals import Refusal, SparseLog, publishing
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log
from worker.slack import acquaintance, twins
from worker.slack.client import ApiError
from worker.slack.format.readable import mentions
from worker.slack.forms import modals
from worker.slack.identity import Identity, has_only_bot_id, may_be_a_person
from worker.slack.inbound.access import Access
from worker.slack.inbound.delivery import Delivery, Sender
from worker.slack.inbound.events import message_in, read_events
from worker.slack.inbound.form_waits import FormWaits
from worker.slack.inbound.forms import Modals, is_submission, opens_a_form
from worker.slack.inbound.interactions import read_action, read_command, sender_of
from worker.slack.inbound.lookups import Lookups

REPLY_SECONDS = 7 * 24 * 3600
"""How long a reply's thread is remembered, since a reaction names only the reply."""

_NOTICES = {
    "app_rate_limited": "Slack is dropping events over its 30,000 an hour; leave some busy channels",
    "app_uninstalled": "the Slack app was uninstalled; install it again and set the new SLACK_BOT_TOKEN",
    "tokens_revoked": "Slack revoked tokens of this app; if posts fail, set a new SLACK_BOT_TOKEN",
}
_EXCUSES = {
    "channel": "This bot is not enabled in this conversation.",
    "user": "This bot is not enabled for you.",
}


class Intake:
    def __init__(self, bus: Bus, lookups: Lookups, access: Access, trouble: SparseLog) -> None:
        self._bus = bus
        self._lookups = lookups
        self._access = access
        self._trouble = trouble
        self._modals = Modals(FormWaits(bus, lookups.api.ask, access.users), lookups.api, trouble)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, payload: Table) -> Table | None:
        """Publish the payload's event, if it has one. Returns what to answer with, or raises Refusal."""
        if is_submission(payload):
            return await self._submit(payload["view"], sender_of(payload))
        async with publishing("slack"):
            outcomes = [await self._deliver(delivery) for delivery in await self._read(payload)]
        outcome = outcomes[0] if outcomes else "ignored"
        metrics.DELIVERIES.labels("slack", "denied" if outcome in (*_EXCUSES, "external") else outcome).inc()
        if "command" in payload and outcome in _EXCUSES:
            return {"response_type": "ephemeral", "text": _EXCUSES[outcome]}
        return None

    async def _submit(self, view: Table, sender: Sender) -> Table | None:
        """Slack never sends a submission again, so even a fault is answered: the modal then stays open."""
        try:
            async with publishing("slack"):
                if await self._external(sender):
                    objection: Table | None = modals.refusal(view, _EXCUSES["user"])
                else:
                    objection = await self._modals.submit(view, sender.id)
        except Refusal as refusal:
            self._trouble.refused("slack", refusal)
            return modals.refusal(view, "I could not save your answers just now. Submit them again.")
        metrics.DELIVERIES.labels("slack", "denied" if objection else "form").inc()
        return objection

    async def _read(self, payload: Table) -> list[Delivery]:
        kind = string(table(payload.get("event")).get("type"), payload.get("type"))
        if kind in _NOTICES:
            self._trouble.warn(kind, _NOTICES[kind])
            return []
        if payload.get("type") == "event_callback":
            if not isinstance(payload.get("event"), dict):
                raise Refusal(400, 'an event_callback needs an object in "event"')
            me = await self._identity(payload)
            return read_events(payload, me, by_a_person=await self._is_a_person_with_a_bot_id(payload, me))
        if kind == "block_actions":
            delivery = read_action(payload)
        else:
            delivery = read_command(payload) if "command" in payload else None
        return [delivery] if delivery else []

    async def _is_a_person_with_a_bot_id(self, payload: Table, me: Identity) -> bool:
        message = message_in(payload["event"])
        if not may_be_a_person(message) or me.wrote(message):
            return False
        try:
            user = table((await self._lookups.get("users.info", user=string(message["user"]))).get("user"))
        except ApiError as error:
            if error.passing and me.user in mentions(message):  # a question is worth Slack's retry
                raise Refusal(503, f"a mention may be a person's or a bot's, and {error}") from None
            return False
        return user.get("is_bot") is False and not user.get("is_app_user")

    async def _identity(self, payload: Table) -> Identity:
        me = Identity.named_in(payload)
        if me.user and not has_only_bot_id(message_in(payload["event"])):
            return me
        try:
            answer = await self._lookups.get("auth.test")
        except ApiError as error:
            # With our user id the worst case is a stray slack.bot_message. Without it, a mention
            # would be published as a plain message, and its twin then dropped as a repeat.
            if me.user or payload["event"].get("type") != "message":
                return me
            raise Refusal(503, f"the payload does not name the bot, and {error}") from None
        return replace(me, user=me.user or string(answer.get("user_id")), bot=string(answer.get("bot_id")))

    async def _deliver(self, delivery: Delivery) -> str:
        # Deliveries take different numbers of steps, so a later one could otherwise overtake.
        async with self._turns.setdefault(delivery.event.thread or delivery.event.id, asyncio.Lock()):
            notes: list[Note] = []
            if self._access.listens_in(delivery):
                delivery, notes = await self._placed(delivery)
                if not (delivery.is_own and notes):  # it would cost each reply of the bot's a round trip
                    notes += acquaintance.notes_of_event(self._bus, delivery.event)
            if reason := await self._reason_to_drop(delivery):
                for note in notes:
                    await self._bus.redis.set(note.key, note.value, ex=note.seconds)
                return reason
            if opens_a_form(delivery):
                if not (refused := await self._modals.open(delivery)):
                    return "form"
                delivery = refused
            notes += map(self._bus.as_seen, delivery.aliases)
            notes += twins.notes_of(self._bus, delivery.event)
            is_by_a_bot = delivery.event.type == "slack.bot_message" or "bot_id" in delivery.event.fields
            event = replace(delivery.event, urgent=not is_by_a_bot)
            return "published" if await self._bus.publish(event, delivery.dedupe, notes) else "repeat"

    async def _placed(self, delivery: Delivery) -> tuple[Delivery, list[Note]]:
        """Note which thread a reply is in, or recall it for an event that does not say."""
        event = delivery.event
        if event.type == "slack.command":
            return delivery, []
        key = self._bus.key("reply", delivery.channel, event.fields["ts"])
        if event.fields["thread_ts"] != event.fields["ts"]:
            return delivery, [Note(key, event.fields["thread_ts"], REPLY_SECONDS)]
        if event.type in ("slack.reaction", "slack.edit", "slack.delete") and (
            root := await self._bus.redis.get(key)
        ):
            return delivery.in_thread(str(root)), []
        return delivery, []

    async def _reason_to_drop(self, delivery: Delivery) -> str | None:
        if delivery.is_own:
            return "ignored"
        if rule := self._access.refusal(delivery) or await self._external(delivery.sender):
            log.debug(
                "ignored by the [slack] rules", rule=rule, channel=delivery.channel, user=delivery.sender.id
            )
        return rule

    async def _external(self, sender: Sender) -> str | None:
        """The reason "external" for a sender from another organisation that is not allowed."""
        if not sender.may_be_external or sender.team in sender.home or self._access.welcomes(sender.team):
            return None
        if not sender.team and not sender.id.startswith(("U", "W")):
            return None  # an incoming webhook has neither a workspace nor a user to look up
        if sender.team and not any(id.startswith("E") for id in sender.home):
            return "external"
        # A reaction names no workspace, and on Enterprise Grid another workspace may be one of ours.
        try:
            user = table((await self._lookups.get("users.info", user=sender.id)).get("user"))
        except ApiError as error:
            if error.passing:
                raise Refusal(503, f"the sender's organisation is not known, and {error}") from None
            self._trouble.warn("users.info", f"ignored a sender in a shared channel, because {error}")
            return "external"
        teams = (
            string(sender.team, user.get("team_id")),
            string(table(user.get("enterprise_user")).get("enterprise_id")),
        )
        return None if sender.home.intersection(teams) or self._access.welcomes(*teams) else "external"
