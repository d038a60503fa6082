"""`moonbus doctor`."""

from worker.cli.output import print_json, print_text
from worker.core.config.settings import Settings
from worker.core.telemetry import logs
from worker.operations.doctor.checkup import findings_of
from worker.operations.doctor.finding import Finding


async def doctor(settings: Settings, as_json: bool) -> int:
    if settings.log_level != "debug":
        logs.configure("error", readable=True)  # warnings would only repeat the findings
    findings = await findings_of(settings)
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
