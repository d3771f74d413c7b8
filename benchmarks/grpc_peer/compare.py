#!/usr/bin/env python3
"""Compares our gRPC with gRPC C++, each server on one CPU and the load on another.

    apt-get install libgrpc++-dev protobuf-compiler-grpc nghttp2-client openssl
    ./dev build stream_server stream_bench grpc_peer_server grpc_peer_stream_bench
    benchmarks/grpc_peer/compare.py build/bin

The contenders take turns, and each figure is the median of the rounds.
"""

import argparse
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

HOST = "127.0.0.1"
METHOD = "/trpc.test.helloworld.Greeter/SayHello"
# A HelloRequest with ten bytes of text, after gRPC's prefix. The reply is the same.
MESSAGE = b"\0\0\0\0\x0c\x0a\x0a0123456789"
CPUS = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@dataclass(frozen=True)
class Contender:
    name: str
    server: Server
    # Loads the server, and gives the rate.
    load: Callable[[Server], float]


@dataclass(frozen=True)
class Round:
    rate: float
    server_nanoseconds: float  # Of CPU, for each call or message.
    # The shares of their CPUs that they used. Whichever is near 1 is the limit.
    server_busy: float
    load_busy: float


def load_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(port: int, *command: str | Path) -> Iterator[Server]:
    with subprocess.Popen(["taskset", "-c", str(CPUS[0]), *command]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0:
                        break
                time.sleep(0.02)
            else:
                sys.exit(f"{command[0]} did not start")
            yield Server(port, process.pid)
        finally:
            process.kill()


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(["taskset", "-c", str(CPUS[-1]), *command], text=True)


class Comparison:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port = free_port()
        self.peer = stack.enter_context(serving(port, options.programs / "grpc_peer_server", f"--port={port}"))
        self.ours = self.start_ours(protocol="grpc")

    def start_ours(self, **entry: object) -> Server:
        """On the default thread model."""
        port = free_port()
        config = self.folder / f"{port}.yaml"
        service = {"name": "benchmark", "port": port, **entry}
        log = {"default": [{"name": "default", "min_level": 4}]}
        config.write_text(json.dumps({"server": {"service": [service]}, "plugins": {"log": log}}))
        return self.stack.enter_context(serving(port, self.options.programs / "stream_server", f"--config={config}"))

    def h2load(self, scheme: str, in_flight: int, server: Server) -> float:
        body = self.folder / "request"
        body.write_bytes(MESSAGE)
        flags = f"-c100 -m{in_flight} -D{self.options.seconds} -Hcontent-type:application/grpc -Hte:trailers".split()
        report = output_of("h2load", *flags, "-d", body, f"{scheme}://{HOST}:{server.port}{METHOD}")
        found = re.search(r"([\d.]+) req/s.* (\d+) succeeded, 0 failed, 0 errored.*\((\d+)\) data", report, re.DOTALL)
        # A failed gRPC call is an HTTP success too, but has no message.
        if not found or int(found[3]) < int(found[2]) * len(MESSAGE):
            sys.exit(f"some calls failed:\n{report}")
        return float(found[1])

    def stream_bench(self, program: str, flags: list[str], server: Server) -> float:
        target = [f"--target={HOST}:{server.port}", f"--seconds={self.options.seconds}"]
        return float(output_of(self.options.programs / program, *target, *flags).split()[0])

    def measure(self, contender: Contender) -> Round:
        start, server_before, load_before = time.monotonic(), contender.server.cpu_seconds(), load_cpu_seconds()
        rate = contender.load(contender.server)
        elapsed = time.monotonic() - start
        server, load = contender.server.cpu_seconds() - server_before, load_cpu_seconds() - load_before
        return Round(rate, server * 1e9 / (rate * self.options.seconds), server / elapsed, load / elapsed)

    def report(self, title: str, unit: str, *contenders: Contender) -> None:
        """Ratios are to the first contender."""
        turns = [[self.measure(contender) for contender in contenders] for _ in range(self.options.rounds)]
        medians = [Round(*map(statistics.median, zip(*map(astuple, rounds)))) for rounds in zip(*turns)]
        print(f"\n{title:<26}{unit + '/s':>12}   ratio   server CPU each, ns   server busy   load busy")
        for contender, middle in zip(contenders, medians):
            print(
                f"  {contender.name:<24}{middle.rate:>12,.0f}{middle.rate / medians[0].rate:>8.2f}"
                f"{middle.server_nanoseconds:>22,.0f}{middle.server_busy:>14.0%}{middle.load_busy:>12.0%}",
                flush=True,
            )

    def unary(self) -> None:
        for in_flight in (8, 1):
            load = partial(self.h2load, "http", in_flight)
            contenders = Contender("gRPC C++", self.peer, load), Contender("trpc", self.ours, load)
            self.report(f"Unary, {in_flight} in flight", "calls", *contenders)

    def tls(self) -> None:
        cert, key = self.folder / "server.pem", self.folder / "server.key"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split()
        subprocess.run(["openssl", *request, "-out", cert, "-keyout", key], check=True, capture_output=True)
        ssl = {"enable": True, "cert_path": str(cert), "private_key_path": str(key)}
        secure = self.start_ours(protocol="grpc", ssl=ssl)
        for in_flight in (8, 1):
            self.report(
                f"TLS, {in_flight} in flight",
                "calls",
                Contender("trpc, plain", self.ours, partial(self.h2load, "http", in_flight)),
                Contender("trpc, TLS", secure, partial(self.h2load, "https", in_flight)),
            )

    def streams(self) -> None:
        native = self.start_ours(protocol="trpc")
        for mode in ("download", "upload", "echo"):
            flags = [f"--mode={mode}"]
            over_grpc = [*flags, "--protocol=grpc"]
            self.report(
                f"One stream, {mode}",
                "messages",
                Contender("gRPC C++", self.peer, partial(self.stream_bench, "grpc_peer_stream_bench", flags)),
                Contender("trpc over gRPC", self.ours, partial(self.stream_bench, "stream_bench", over_grpc)),
                Contender("trpc over tRPC", native, partial(self.stream_bench, "stream_bench", flags)),
            )


def main() -> None:
    parts = {"unary": Comparison.unary, "tls": Comparison.tls, "streams": Comparison.streams}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder of optimised programs")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seconds", type=int, default=3, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with ExitStack() as stack:
        comparison = Comparison(options, stack)
        for name in [options.only] if options.only else parts:
            parts[name](comparison)


if __name__ == "__main__":
    main()
