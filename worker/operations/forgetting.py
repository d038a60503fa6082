"""Forgets one person: each feature removes what it keeps of them, and says what it could not reach."""

import re

from worker.bus import forgetting as on_the_bus
from worker.bus.client import Bus
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.forgetting import Forgetting
from worker.operations import audit
from worker.runtime.features import create_features
from worker.slack.bindings.feature import SlackFeature

_ID = re.compile(r"\w[\w.@+-]{0,99}", re.ASCII)


async def forget_user(bus: Bus, user: str, via: str) -> dict[str, Json]:
    """Harmless to repeat, also after it was cut short. `via` is for the audit trail."""
    if not _ID.fullmatch(user):
        raise SetupError(f"{user[:100]!r} is not the id of a user; Slack's look like U0123ABCD")
    features = create_features(bus.settings, bus)
    slack = next(feature for feature in features if isinstance(feature, SlackFeature))
    prompts = await on_the_bus.recorded_prompts(bus, user)
    forgetting = Forgetting(user, bus, slack.authors.read_thread, prompts)
    try:
        for feature in reversed(features):  # each may need those that it was built on, as they were
            await feature.forget_user(forgetting)
    finally:
        for feature in features:
            await feature.close()
    await on_the_bus.forget_user(bus, forgetting)
    removed = dict(sorted(forgetting.removed.items()))
    # Without the id, which is what was to go.
    await audit.record(bus, AuditEntry("forget", "done", detail=dict(+forgetting.removed)), via)
    left = [remnant._asdict() for remnant in dict.fromkeys(forgetting.left)]
    return {"user": user, "removed": removed, "left": left}
