"""Alertmanager's notifications, and Grafana's, which extend them."""

from dataclasses import replace
from itertools import accumulate

from worker.core import data
from worker.core.foreign_json import Table, read_labels, read_time, read_url, string, table, tables
from worker.gateway.webhooks.alert import FIRING, RESOLVED, Member, Notification, digest

MAX_MEMBERS = 500
MAX_MEMBER_BYTES = 512 * 1024
"""The largest groups come in the worst outages, so one that is too large is cut and not refused."""
MAX_MESSAGE = 50_000
MAX_NAMES = 200
"""Characters of a title that may go to the names of its rules."""

_SEVERITIES = ("critical", "page", "error", "high", "major", "warning", "medium", "minor", "low", "info")
_LEGACY_STATES = {"alerting": FIRING, "no_data": FIRING, "ok": RESOLVED}


def read_group(source: str, payload: Table) -> Notification | None:
    """The notification in `payload`, or None if it has another shape."""
    alerts = tables(payload.get("alerts"))
    stated = _status(payload)
    if not alerts and not (stated and payload.get("groupKey")):
        return _read_legacy(payload) if source == "grafana" else None
    members = [_member(alert, stated or FIRING) for alert in alerts]
    labels = read_labels(payload.get("commonLabels")) or _shared([member.labels for member in members])
    labels = read_labels(payload.get("groupLabels")) | labels
    annotations = read_labels(payload.get("commonAnnotations")) or _shared(
        [each.annotations for each in members]
    )
    truncated = payload.get("truncatedAlerts")
    notification = Notification(
        source=source,
        key=_key(payload, labels),
        status=stated or (FIRING if any(member.status == FIRING for member in members) else RESOLVED),
        title=_title(labels, annotations, members) or string(payload.get("title"), "Alert"),
        severity=labels.get("severity") or _worst_severity(members),
        labels=labels,
        annotations=annotations,
        url=read_url(*(member.url for member in members), payload.get("externalURL")),
        members=members,
        payload=payload,
        truncated=truncated if isinstance(truncated, int) else 0,
    )
    return _within_limits(notification, alerts)


def _status(holder: Table) -> str | None:
    status = string(holder.get("status")).lower()
    return status if status in (FIRING, RESOLVED) else None


def _member(alert: Table, group_status: str) -> Member:
    labels = read_labels(alert.get("labels"))
    return Member(
        fingerprint=string(alert.get("fingerprint")) or digest(sorted(labels.items())),
        status=_status(alert) or group_status,
        labels=labels,
        annotations=read_labels(alert.get("annotations")),
        url=read_url(alert.get("panelURL"), alert.get("dashboardURL"), alert.get("generatorURL")),
        started_at=read_time(alert.get("startsAt")),
        ended_at=read_time(alert.get("endsAt")),
        values={name: value for name, value in table(alert.get("values")).items() if value is not None},
    )


def _key(payload: Table, labels: dict[str, str]) -> str:
    grouped_by = read_labels(payload.get("groupLabels")) or labels
    key = string(payload.get("groupKey")) or data.dumps(dict(sorted(grouped_by.items())))
    return _in_organisation(payload, key)


def _in_organisation(payload: Table, key: str) -> str:
    """Prefix a group's key with its Grafana organisation, unless that is the default one."""
    organisation = string(payload.get("orgId"))
    return key if organisation in ("", "0", "1") else f"org{organisation}:{key}"


def _shared(sets: list[dict[str, str]]) -> dict[str, str]:
    first = sets[0] if sets else {}
    return {name: value for name, value in first.items() if all(each.get(name) == value for each in sets)}


def _title(labels: dict[str, str], annotations: dict[str, str], members: list[Member]) -> str:
    """A title for the group. Grafana's own starts with a count, and so would change within an episode."""
    name = labels.get("alertname") or _listed("alertname", members)
    # Grafana calls every rule's lack of data DatasourceNoData, and puts the rule's own name in this label.
    rules = _listed("rulename", members)
    return ": ".join(dict.fromkeys(filter(None, (name, rules, annotations.get("summary")))))


def _listed(label: str, members: list[Member]) -> str:
    """The label's values, as many as a title has room for, and a count of the rest."""
    values = sorted({member.labels.get(label, "") for member in members} - {""})
    lengths = accumulate(len(value) + len(", ") for value in values)
    shown = max(1, sum(length <= MAX_NAMES for length in lengths))
    return ", ".join(values[:shown]) + (f" and {len(values) - shown} more" if len(values) > shown else "")


def _worst_severity(members: list[Member]) -> str | None:
    current = [member for member in members if member.status == FIRING] or members
    found = {member.labels.get("severity", "") for member in current} - {""}
    ranks = {severity: rank for rank, severity in enumerate(_SEVERITIES)}
    return min(found, key=lambda severity: (ranks.get(severity.lower(), len(ranks)), severity), default=None)


def _within_limits(notification: Notification, alerts: list[Table]) -> Notification:
    payload = dict(notification.payload)
    if isinstance(payload.get("message"), str):  # Grafana spells every member out in it
        payload["message"] = payload["message"][:MAX_MESSAGE]
    pairs = sorted(zip(notification.members, alerts, strict=True), key=lambda pair: pair[0].status != FIRING)
    sizes = accumulate(len(data.dumps(alert).encode()) for _, alert in pairs[:MAX_MEMBERS])
    room = sum(size <= MAX_MEMBER_BYTES for size in sizes)
    if room == len(pairs):
        return replace(notification, payload=payload)
    payload["alerts"] = [alert for _, alert in pairs[:room]]
    members = [member for member, _ in pairs]
    return replace(notification, payload=payload, members=members[:room], left_out=tuple(members[room:]))


def _read_legacy(payload: Table) -> Notification | None:
    """Grafana's alerting before version 8: one rule, with the series that matched it."""
    status = _LEGACY_STATES.get(string(payload.get("state")))
    name = string(payload.get("ruleName"), payload.get("title"))
    if not status or not name:
        return None
    labels = {"alertname": name, **read_labels(payload.get("tags"))}
    annotations = read_labels({"description": payload.get("message")})
    url = read_url(payload.get("ruleUrl"))
    matches = tables(payload.get("evalMatches"))
    values = {
        string(match.get("metric")): match["value"] for match in matches if match.get("value") is not None
    }
    key = _in_organisation(payload, "rule:" + string(payload.get("ruleId"), name))
    rule = Member(digest([key, payload["state"]]), status, labels, annotations, url, values=values)
    return Notification(
        "grafana", key, status, name, labels.get("severity"), labels, annotations, url, [rule], payload
    )
