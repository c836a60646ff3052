"""Asks a local OpenAI-compatible server a question. Nothing here knows of GPUs: the relay adds their figures.

    otel-gpu relay --to http://collector:4318
    llama-server -m model.gguf --port 8080
    pip install -r requirements.txt
    python main.py http://127.0.0.1:8080
"""

import json
import os
import sys
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from opentelemetry import propagate, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# By default each exporter sends to the port that the relay listens on.
if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "http/protobuf":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
else:
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

provider = TracerProvider(resource=Resource.create({"service.name": "python-example"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("python-example")


def chat(server: str, model: str, question: str) -> str:
    address = urlsplit(server)
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "server.address": address.hostname,
        "server.port": address.port or 80,
    }
    with tracer.start_as_current_span(f"chat {model}", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
        headers = {"Content-Type": "application/json"}
        # A server that has spans of its own then continues this trace, and the request is counted once.
        propagate.inject(headers)
        body = {"model": model, "messages": [{"role": "user", "content": question}], "max_tokens": 200}
        with urlopen(Request(f"{server}/v1/chat/completions", json.dumps(body).encode(), headers)) as response:
            reply = json.load(response)
        span.set_attribute("gen_ai.usage.input_tokens", reply["usage"]["prompt_tokens"])
        span.set_attribute("gen_ai.usage.output_tokens", reply["usage"]["completion_tokens"])
        return reply["choices"][0]["message"]["content"]


server = sys.argv[1].rstrip("/") if len(sys.argv) > 1 else "http://127.0.0.1:8080"
with tracer.start_as_current_span("ask", attributes={"tenant.id": "acme"}):
    print(chat(server, os.environ.get("MODEL", "local"), "What is the weather in Oslo?"))
provider.shutdown()
