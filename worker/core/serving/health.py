"""`/healthz` and `/readyz`, which the metrics port and the gateway's both serve."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from worker.core.secrets import mask

Check = Callable[[], Awaitable[list[str]]]
"""Returns why a part is not ready."""


def routes(*checks: Check) -> list[web.RouteDef]:
    async def alive(_request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_request: web.Request) -> web.Response:
        faults = [fault for check in checks for fault in await check()]
        return web.Response(status=503 if faults else 200, text=mask("\n".join(faults or ["ok"])) + "\n")

    return [web.get("/healthz", alive), web.get("/readyz", ready)]
