"""Gives whatever goes wrong in a request a page that says so."""

from aiohttp import web
from aiohttp.typedefs import Handler
from redis.exceptions import RedisError

from worker.console.rendering import page
from worker.core.errors import SetupError, TooNew
from worker.core.secrets import mask
from worker.core.serving.refusals import Refusal
from worker.core.telemetry.logs import log
from worker.operations.errors import Missing

_RETRY_SECONDS = 5


@web.middleware
async def explain_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return _problem(request, 404, "There is no such page", "check the address, or choose from the menu")
    except web.HTTPMethodNotAllowed as error:
        allowed = error.headers["Allow"]
        response = _problem(request, 405, "That is not possible here", f"this address takes only {allowed}")
        response.headers["Allow"] = allowed
        return response
    except web.HTTPException:
        raise
    except Refusal as refusal:
        return _problem(request, refusal.status, "That was refused", refusal.reason)
    except Missing as error:
        return _problem(request, 404, "That is not here, or not any more", str(error))
    except (SetupError, TooNew) as error:
        return _problem(request, 400, "That did not work", str(error))
    except RedisError as error:
        response = _problem(request, 503, "Redis does not answer", str(error) or type(error).__name__)
        if request.method == "GET":
            response.headers["Refresh"] = str(_RETRY_SECONDS)
        return response
    except Exception:
        log.exception("a page of the console failed", path=request.path)
        return _problem(
            request, 500, "The console failed", "this is a bug in moonbus; its log has the details"
        )


def _problem(request: web.Request, status: int, title: str, reason: str) -> web.Response:
    if "application/json" in request.headers.get("Accept", ""):
        return web.json_response({"error": mask(reason)}, status=status)
    return page(request, "problem.html", status, title=title, reason=reason, status=status)
