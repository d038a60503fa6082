"""Runs the checks side by side, and prints their findings in a fixed order."""

import asyncio
import importlib.util

from worker.cli.output import print_json, print_text
from worker.core.config.settings import Settings
from worker.core.telemetry import logs, tracing
from worker.operations.doctor.agent import check_mcp, check_models
from worker.operations.doctor.finding import Finding
from worker.operations.doctor.redis import check_redis
from worker.operations.doctor.slack import check_slack


async def doctor(settings: Settings, as_json: bool) -> int:
    if settings.log_level != "debug":
        logs.configure("error", readable=True)  # warnings would only repeat the findings
    checks = (check_redis, check_slack, check_models, check_mcp, _check_traces)
    findings = [
        each for found in await asyncio.gather(*(check(settings) for check in checks)) for each in found
    ]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        _print(findings)
    return int(any(finding.status == "fail" for finding in findings))


def _print(findings: list[Finding]) -> None:
    width = max(len(finding.check) for finding in findings)
    for status, check, message, remedy in findings:
        print_text(f"{status if status == 'ok' else status.upper():<5} {check:<{width}}  {message}")
        if remedy:
            print_text(f"{'':{width + 8}}-> {remedy}")


async def _check_traces(_settings: Settings) -> list[Finding]:
    if not tracing.wanted() or tracing.tracer:
        return []
    installed = importlib.util.find_spec("opentelemetry.sdk")
    remedy = "correct the OTEL_ variables" if installed else 'install moonbus with its "otel" extra'
    return [Finding("warn", "traces", "a collector is named, but no traces are sent", remedy)]
