"""Runs all the checks side by side."""

import asyncio
import importlib.util

from worker.core.config.settings import Settings
from worker.core.telemetry import tracing
from worker.operations.doctor.agent import check_agent
from worker.operations.doctor.finding import Finding
from worker.operations.doctor.logins import check_logins
from worker.operations.doctor.redis import check_redis
from worker.operations.doctor.rights import check_rights
from worker.operations.doctor.slack import check_slack


async def findings_of(settings: Settings) -> list[Finding]:
    """Always in the same order."""
    checks = (check_redis, check_slack, check_agent, check_logins, check_rights, _check_traces)
    return [each for found in await asyncio.gather(*(check(settings) for check in checks)) for each in found]


async def _check_traces(_settings: Settings) -> list[Finding]:
    if not tracing.wanted() or tracing.tracer:
        return []
    installed = importlib.util.find_spec("opentelemetry.sdk")
    remedy = "correct the OTEL_ variables" if installed else 'install moonbus with its "otel" extra'
    return [Finding("warn", "traces", "a collector is named, but no traces are sent", remedy)]
