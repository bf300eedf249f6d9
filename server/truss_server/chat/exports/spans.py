"""Turns and items as spans of the OpenTelemetry SDK, in OTLP's JSON."""

import base64
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode

from truss_api import __version__
from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1 import item_pb2, turn_pb2
from truss_api.v1.item_pb2 import Call, Item
from truss_api.v1.session_pb2 import Session

Attributes = dict[str, Any]


def encode(session: Session, turns: Sequence[turn_pb2.Turn], items: Sequence[Item], now: datetime) -> str:
    exporter = InMemorySpanExporter()
    present = int(now.timestamp() * 1e9)
    provider = TracerProvider(ALWAYS_ON, Resource({"service.name": session.harness}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("truss", __version__)
    spans: dict[str, trace.Span] = {}

    def add(key: str, parent: str, subject: str, attributes: Attributes, times: tuple[int, int], error: str) -> None:
        operation = attributes["gen_ai.operation.name"]
        span = spans[key] = tracer.start_span(
            f"{operation} {subject}".strip(),
            trace.set_span_in_context(spans.get(parent, trace.INVALID_SPAN)),
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {name: value for name, value in attributes.items() if value not in ("", None)},
            start_time=times[0],
        )
        span.set_attribute("gen_ai.conversation.id", session.id)
        if error:
            span.set_attribute("error.type", error)
            span.set_status(StatusCode.ERROR)
        span.end(times[1] or present)

    for turn in (turn for turn in turns if turn.HasField("start_time")):
        times = turn.start_time.ToNanoseconds(), turn.end_time.ToNanoseconds()
        failed = turn.state in (turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED)
        add(turn.id, "", session.harness, _agent(session.harness), times, "_OTHER" if failed else "")
    for item in items:
        call, times = item.call, (item.create_time.ToNanoseconds(), item.end_time.ToNanoseconds())
        if item.HasField("call"):
            subject, attributes = call.model, _call(call)
            start = call.start_time.ToNanoseconds() or times[0]
            times = start, start + call.duration_ms * 10**6 if call.HasField("duration_ms") else times[1]
        elif item.HasField("subagent"):
            subject, attributes = item.subagent.name, _agent(item.subagent.name)
        else:
            subject = item.tool_call.name
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": subject}
            attributes["gen_ai.tool.call.id"] = item.id
        error = str(call.http_status if call.http_status >= 400 else "_OTHER")
        failed = item.status == item_pb2.ITEM_STATUS_FAILED
        add(item.id, item.parent_id or item.turn_id, subject, attributes, times, error if failed else "")

    request = MessageToDict(encode_spans(exporter.get_finished_spans()), use_integers_for_enums=True)
    for resource in request.get("resourceSpans", ()):
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:  # OTLP's JSON has these in hex
                span[name] = base64.b64decode(span[name]).hex()
    return json.dumps(request) + "\n"


def _agent(name: str) -> Attributes:
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def _call(call: Call) -> Attributes:
    """The conventions count cached tokens among the input."""
    known = {field.name: value for field, value in call.ListFields()}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": call.provider,
        "gen_ai.request.model": call.model,
        "gen_ai.response.id": call.response_id,
        "gen_ai.response.finish_reasons": [call.stop_reason] if call.stop_reason else None,
        "gen_ai.usage.input_tokens": prompt_tokens(call) if "input_tokens" in known else None,
        "gen_ai.usage.output_tokens": known.get("output_tokens"),
        "gen_ai.usage.cache_read.input_tokens": known.get("cached_tokens"),
        "gen_ai.usage.cache_creation.input_tokens": known.get("cache_write_tokens"),
        "http.response.status_code": known.get("http_status"),
        "truss.first_token_ms": known.get("first_token_ms"),
        "truss.estimated_cost_usd" if call.cost_estimated else "truss.cost_usd": known.get("cost_usd"),
    }
