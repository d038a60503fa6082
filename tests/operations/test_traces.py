"""Spans, as a collector receives them over OTLP."""

import subprocess
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import webhooks
from tests.support.bot import ROOT, eventually
from tests.support.model import call
from tests.support.redis_server import free_port

pytestmark = pytest.mark.slow

HANDLERS = """
agent.tool({ name = "lookup", description = "Look up.", run = function()
  store.incr("confidential")
  return "confidential"
end })
bus.on("webhook.ask", function(event)
  agent.ask(nil, event.text)
  bus.sleep(0.5)
  bus.emit("after")
end)
bus.on("after", function() error("confidential") end)
"""
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
TRACEPARENT = f"00-{TRACE_ID}-b7ad6b7169203331-01"


@pytest.fixture
async def spans(bot):
    spans = []

    async def receive(request):
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            spans.extend(span for scope in resource.scope_spans for span in scope.spans)
        return web.Response(content_type="application/x-protobuf")

    app = web.Application()
    app.router.add_post("/v1/traces", receive)
    runner = web.AppRunner(app, shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    bot.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{runner.addresses[0][1]}"
    bot.write("handlers/all.lua", HANDLERS)
    yield spans
    await runner.cleanup()


async def test_one_trace_leads_from_the_gateway_to_a_tool_and_on_through_parks_and_emits(bot, model, spans):
    model.script(call("lookup"), "confidential")
    gateway, worker = await bot.start("gateway", **webhooks.CREDENTIALS), await bot.start("worker")
    await webhooks.send(gateway.url, "ask", {"text": "confidential"}, {"traceparent": TRACEPARENT})
    await eventually(bot.dead)
    assert (await gateway.stop(), await worker.stop()) == (0, 0)

    by_id, by_name = {span.span_id: span for span in spans}, {span.name: span for span in spans}
    lineage = [by_name["store.incr"]]
    while lineage[-1].parent_span_id in by_id:
        lineage.append(by_id[lineage[-1].parent_span_id])
    expected = [
        "publish webhook",
        "run all.lua:webhook.ask",
        "invoke_agent",
        "execute_tool lookup",
        "store.incr",
    ]
    assert [span.name for span in reversed(lineage)] == expected
    assert {span.trace_id.hex() for span in spans} == {TRACE_ID}
    assert [span.name for span in spans].count("chat stand-in") == 2  # the replay after the park adds none
    assert [span.name for span in spans if span.status.code] == ["run all.lua:after"]
    assert "confidential" not in str(spans)
    assert [line["trace_id"] for line in worker.logs if "dead_letter" in line] == [TRACE_ID]
    assert (await bot.moonbus("runs", "list", "--json")).json()[0]["trace_id"] == TRACE_ID


async def test_an_inbox_entry_can_continue_a_trace_and_a_broken_one_is_harmless(bot, spans):
    await bot.send("after", traceparent=TRACEPARENT)
    await bot.send("after", traceparent="nonsense")
    await bot.burst()
    runs = [span for span in spans if span.name == "run all.lua:after"]
    assert sorted(span.trace_id.hex() == TRACE_ID for span in runs) == [False, True]


async def test_a_collector_that_is_down_costs_no_event(bot):
    bot.write("handlers/count.lua", 'bus.on("tick", function() store.incr("n") end)')
    await bot.send("tick")
    await bot.burst(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    assert await bot.stored("n") == 1


def test_without_a_collector_no_tracer_is_imported():
    script = (
        "import sys, worker.gateway.service, worker.runtime.worker\n"
        "from worker.core.telemetry import tracing\n"
        "with tracing.exporting(): print([n for n in sys.modules if n.endswith(('sdk.trace', 'otlp'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env={}, text=True) == "[]\n"
