#!/usr/bin/env python3
"""Checks metrics against Prometheus and spans against OpenTelemetry's definitions: observing.py BIN_DIR

It needs prometheus and promtool in PATH, and the Python packages opentelemetry-proto and grpcio.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TypeVar

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span

T = TypeVar("T")
HOST = "127.0.0.1"
PATIENCE = 60
METHOD = "/trpc.test.helloworld.Greeter/SayHello"
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
FRONT_CONFIG = Path(__file__).parents[2] / "examples/observing/front.yaml"
AWKWARD = 'a"b\\c} 1'
# No proxy from the environment.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}: found {found!r}, wanted {wanted!r}")
    print(f"ok  {what}", flush=True)


def eventually(what: str, attempt: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.05)
    raise AssertionError(f"timed out waiting for {what}")


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [f"{HOST}:{taken.getsockname()[1]}" for taken in sockets]


def port_of(address: str) -> str:
    return address.split(":")[1]


def fetch(address: str, path: str, body: object = None, headers: dict[str, str] | None = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    headers = {"content-type": "application/json", **(headers or {})}
    request = urllib.request.Request(f"http://{address}{path}", data, headers)
    with OPENER.open(request, timeout=PATIENCE) as response:
        return response.read()


@contextmanager
def running(command: list[str | Path], log: Path, **variables: str) -> Iterator[None]:
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")} | variables
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            yield
        except Exception:
            print(f"--- {log.name}\n{log.read_text()}", file=sys.stderr)
            raise
        finally:
            process.terminate()


class Collector(otlp_grpc.TraceServiceServicer):
    """Takes OTLP over gRPC and over HTTP."""

    def __init__(self, stack: ExitStack) -> None:
        self.requests: list[otlp.ExportTraceServiceRequest] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"]))
                if (self.path, self.headers["content-type"]) == ("/v1/traces", "application/x-protobuf"):
                    requests.append(otlp.ExportTraceServiceRequest.FromString(body))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        web = stack.enter_context(ThreadingHTTPServer((HOST, 0), Handler))
        threading.Thread(target=web.serve_forever).start()
        stack.callback(web.shutdown)
        self.http_address = f"{HOST}:{web.server_port}"

        server = grpc.server(ThreadPoolExecutor(1))
        otlp_grpc.add_TraceServiceServicer_to_server(self, server)
        self.grpc_address = f"{HOST}:{server.add_insecure_port(f'{HOST}:0')}"
        server.start()
        stack.callback(server.stop, None)

    def Export(self, request: otlp.ExportTraceServiceRequest, _: object) -> otlp.ExportTraceServiceResponse:
        self.requests.append(request)
        return otlp.ExportTraceServiceResponse()

    def trace(self) -> list[tuple[str, Span]]:
        """The spans of TRACE, each with its process's name."""
        return [
            (next(pair.value.string_value for pair in batch.resource.attributes if pair.key == "service.name"), span)
            for request in self.requests
            for batch in request.resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == TRACE
        ]


def check_trace(collector: Collector, began: float) -> None:
    eventually("four spans", lambda: len(collector.trace()) >= 4)
    by_parent = {span.parent_span_id.hex(): (process, span) for process, span in collector.trace()}
    chain, parent = [], CALLER
    while parent in by_parent:
        chain.append(by_parent.pop(parent))
        parent = chain[-1][1].span_id.hex()
    expect(
        "two hops form one trace",
        [(process, Span.SpanKind.Name(span.kind), span.name) for process, span in chain],
        [
            ("trpc.shop.front", "SPAN_KIND_SERVER", METHOD[1:]),
            ("trpc.shop.front", "SPAN_KIND_INTERNAL", "ask the backend"),
            ("trpc.shop.front", "SPAN_KIND_CLIENT", METHOD[1:]),
            ("trpc.shop.backend", "SPAN_KIND_SERVER", METHOD[1:]),
        ],
    )
    spans = [span for _, span in chain]
    times = [(span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9) for span in spans]
    expect("spans have the time of day", all(began - 1 < start <= end < time.time() + 1 for start, end in times), True)
    expect("tracestate is passed on", {span.trace_state for span in spans}, {"vendor=1"})
    attributes = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in spans[0].attributes}
    wanted = {"rpc.system.name": "http", "rpc.status_code": "OK", "network.peer.address": HOST, "front.name_size": 3}
    expect("attributes", {key: attributes.get(key) for key in wanted}, wanted)
    sizes = [request.ByteSize() for request in collector.requests]
    for request in collector.requests:
        request.DiscardUnknownFields()
    expect("no field is unknown to OTLP", [request.ByteSize() for request in collector.requests[: len(sizes)]], sizes)


def check_metrics(admin: str, prometheus: str) -> None:
    page = fetch(admin, "/metrics")
    lint = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, check=False)
    expect("promtool check metrics", (lint.returncode, lint.stdout + lint.stderr), (0, b""))

    def query(expression: str, label: str) -> dict[str, float]:
        answer = json.loads(fetch(prometheus, "/api/v1/query?" + urllib.parse.urlencode({"query": expression})))
        return {series["metric"][label]: float(series["value"][1]) for series in answer["data"]["result"]}

    def scraped(expression: str, label: str, wanted: dict[str, float]) -> None:
        eventually(f"{expression} to be {wanted}", lambda: query(expression, label) == wanted)
        print(f"ok  Prometheus has {expression}", flush=True)

    scraped("up", "job", {"front": 1})
    scraped("sum by (method) (trpc_server_calls_total) > 0", "method", {METHOD: 2, "_OTHER": 1})
    scraped('trpc_client_call_duration_seconds_count{region="eu"}', "service", {"backend": 2})
    scraped("front_greetings_total", "language", {"none": 1, AWKWARD: 1})
    scraped('front_name_bytes_bucket{le="4"}', "region", {"eu": 1})


def main(programs: Path) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        collector = Collector(stack)
        front, admin, backend, prometheus = free_addresses(4)
        (folder / "backend.yaml").write_text(
            f"server: {{app: shop, server: backend, service: [{{port: {port_of(backend)}}}]}}\n"
            f"plugins: {{telemetry: {{opentelemetry: {{addr: '{collector.grpc_address}', protocol: grpc}}}}}}\n"
        )
        (folder / "prometheus.yml").write_text(
            f"scrape_configs: [{{job_name: front, scrape_interval: 1s, static_configs: [{{targets: ['{admin}']}}]}}]\n"
        )
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
        commands = {
            "prometheus.log": ["prometheus", *flags, f"--web.listen-address={prometheus}"],
            "backend.log": [programs / "helloworld_server", f"--config={folder}/backend.yaml"],
            "front.log": [programs / "observed_server", f"--config={FRONT_CONFIG}"],
        }
        ports = {"PORT": port_of(front), "ADMIN_PORT": port_of(admin)}
        for log, command in commands.items():
            process = running(command, folder / log, BACKEND=backend, COLLECTOR=collector.http_address, **ports)
            stack.enter_context(process)
        for log in ("front.log", "backend.log"):
            eventually(log, lambda log=log: "serving " in (folder / log).read_text())

        began = time.time()
        traced = {"traceparent": f"00-{TRACE}-{CALLER}-01", "tracestate": "vendor=1"}
        reply = fetch(front, METHOD, {"msg": "Ada"}, traced)
        expect("the reply", json.loads(reply), {"msg": "Hello, Ada"})
        fetch(front, METHOD, {"msg": "Grace"}, {"language": AWKWARD})
        with suppress(urllib.error.HTTPError):
            fetch(front, "/made.Up/Method", {})
        check_trace(collector, began)
        expect("the log names the trace", f"trace_id={TRACE} greeting Ada" in (folder / "front.log").read_text(), True)
        check_metrics(admin, prometheus)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
