"""`POST /slack/events`: signed requests, acknowledged only once their event is in Redis."""

import logging

from aiohttp import web
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from worker.core import data
from worker.core.foreign_json import string
from worker.core.serving.bodies import parse_object_or_form, read_body
from worker.core.serving.refusals import Refusal
from worker.slack.inbound.intake import Intake

_SIGNATURE_HEADERS = ("X-Slack-Signature", "X-Slack-Request-Timestamp")


class SignedRequests:
    def __init__(self, signing_secret: str, intake: Intake) -> None:
        self._intake = intake
        logger = logging.getLogger("slack_bolt")
        logger.setLevel(logging.ERROR)  # its warnings are about tokens, which this app never uses
        # Bolt's listeners run after it has acknowledged, and its authorization step answers 200 when
        # auth.test fails. `before_authorize` comes after the signature check and before both.
        self._bolt = AsyncApp(
            name="moonbus",
            logger=logger,
            signing_secret=signing_secret,
            before_authorize=self._verified,
            authorize=_nobody,
        )

    async def handle(self, request: web.Request) -> web.Response:
        body = await read_body(request)
        if b"ssl_check=1" in body[:200].split(b"&"):
            return web.Response()  # Slack's unsigned test of the certificate
        response = await self._bolt.async_dispatch(bolt_request := _unparsed(request, body))
        if response.status == 401:
            raise Refusal(401, "the signature is wrong or over five minutes old; check SLACK_SIGNING_SECRET")
        if refusal := bolt_request.context.get("refusal"):
            raise refusal
        content_type = "application/json" if response.body else "text/plain"
        return web.Response(status=response.status, text=response.body, content_type=content_type)

    async def _verified(self, request: AsyncBoltRequest) -> BoltResponse:
        try:
            payload = parse_object_or_form(request.raw_body.encode(), request.content_type or "")
            if payload.get("type") == "url_verification":
                return BoltResponse(
                    status=200, body=data.dumps({"challenge": string(payload.get("challenge"))})
                )
            answer = await self._intake.take(payload)
        except Refusal as refusal:
            request.context["refusal"] = refusal  # raised through Bolt, it would be a 500 and a traceback
            return BoltResponse(status=refusal.status)
        return BoltResponse(status=200, body=data.dumps(answer) if answer else "")


def _unparsed(request: web.Request, body: bytes) -> AsyncBoltRequest:
    """Bolt's request, with the body set afterwards: the constructor would parse it, signed or not."""
    # Bolt also raises on a timestamp of hundreds of digits.
    headers = {name: request.headers.get(name, "")[:100] for name in _SIGNATURE_HEADERS}
    bolt_request = AsyncBoltRequest(body="", headers={**headers, "Content-Type": request.content_type})
    try:
        bolt_request.raw_body = body.decode()
    except UnicodeDecodeError as error:
        raise Refusal(400, f"the body is not UTF-8 at byte {error.start}") from None
    return bolt_request


async def _nobody() -> AuthorizeResult:
    """Bolt insists on a way to authorize, though no request gets that far."""
    return AuthorizeResult(enterprise_id=None, team_id=None)
