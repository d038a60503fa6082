"""The only file that imports OpenTelemetry. `tracing.py` loads it when a collector is named."""

import os

from opentelemetry import context, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from worker.core.secrets import mask
from worker.core.telemetry.span_types import Attributes, Kind

_W3C = TraceContextTextMapPropagator()


class Span:
    """An open span. Until `end`, it is the parent of every span that the same task begins."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span
        self._token = context.attach(trace.set_span_in_context(span))

    def describe(self, attributes: Attributes, name: str | None = None) -> None:
        if name:
            self._span.update_name(name)
        for key, value in attributes.items():
            if value is not None:
                self._span.set_attribute(key, mask(value) if isinstance(value, str) else value)

    def end(self, failure_code: str | None = None) -> None:
        if failure_code:
            self.describe({"error.type": failure_code})
            self._span.set_status(trace.StatusCode.ERROR)
        context.detach(self._token)
        self._span.end()


class Tracer:
    def __init__(self) -> None:
        named = "OTEL_SERVICE_NAME" in os.environ or "service.name" in os.environ.get(
            "OTEL_RESOURCE_ATTRIBUTES", ""
        )
        resource = Resource.create({} if named else {"service.name": "moonbus"})
        # Not the global provider: libraries would add spans of their own, with error texts in them.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("moonbus")

    def begin(
        self, name: str, attributes: Attributes, kind: Kind = "internal", traceparent: str | None = None
    ) -> Span:
        parent = _W3C.extract({"traceparent": traceparent}) if traceparent else None
        span = Span(self._tracer.start_span(name, parent, trace.SpanKind[kind.upper()]))
        span.describe(attributes)
        return span

    def traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        return carrier.get("traceparent")

    def close(self) -> None:
        self._provider.shutdown()
