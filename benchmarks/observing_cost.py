#!/usr/bin/env python3
"""Times echo_server's pipelined workload with metrics and 1% tracing, in turn with both off.

It uses the referee's load generator, from ../shared/referee.
"""

import argparse
import os
import statistics
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parents[2] / "shared/referee"))
from harness import MODELS, Server, config, free_port
from score import CLIENT_CPU, SERVER_CPU, WORKLOADS, load

TARGET = 0.95


class Sink(BaseHTTPRequestHandler):
    """A collector that only counts."""

    protocol_version = "HTTP/1.1"
    received = 0

    def do_POST(self) -> None:
        Sink.received += len(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def calls_per_second(folder: Path, model: str, plugins: str) -> float:
    port = free_port()
    with Server([folder / "echo_server"], port, config(model, port) + plugins, {SERVER_CPU}) as server:
        return load(server, WORKLOADS["pipelined"].flags, {CLIENT_CPU})["qps"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    os.sched_setaffinity(0, {CLIENT_CPU})
    collector = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    observing = f"""plugins:
  metrics: {{prometheus: {{enable: true}}}}
  telemetry: {{opentelemetry: {{addr: "127.0.0.1:{collector.server_port}", sampler: {{fraction: 0.01}}}}}}
"""
    folder, misses = args.folder.resolve(), 0
    for model in args.models.split(","):
        Sink.received = 0
        runs = [[calls_per_second(folder, model, keys) for keys in ("", observing)] for _ in range(args.rounds)]
        if Sink.received == 0:
            sys.exit("no spans were exported")
        off, on = map(statistics.median, zip(*runs))
        shares = sorted(with_both / without for without, with_both in runs)
        share = statistics.median(shares)
        misses += share < TARGET
        print(
            f"{model:10} off {off:10,.0f}/s  on {on:10,.0f}/s  {share:.3f} ({shares[0]:.2f} to {shares[-1]:.2f})  "
            f"{Sink.received / args.rounds / 1e6:.1f} MB of spans a run  "
            f"target {TARGET} {'met' if share >= TARGET else 'MISSED'}",
            flush=True,
        )
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
