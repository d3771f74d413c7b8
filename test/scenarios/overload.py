#!/usr/bin/env python3
"""Offers echo_server five times its capacity, on default settings, and checks how it copes.

    test/scenarios/overload.py build/bin [--models fiber merge] [--handlers spin block] [--timeout-ms 100]

For each thread model and kind of 1 ms handler, it measures the capacity, overloads the server, and then stops the load.
It needs an otherwise idle machine, so CI does not run it. All traffic stays on loopback.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import MODELS, free_address, running, wait_until

OVERLOAD = 5
LEAST_GOODPUT = 0.9
MOST_GROWTH_MIB = 4.0
RECOVERY_SECONDS = 1.0

Report = dict[str, Any]


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    bench: list[str]

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def start_load(self, seconds: float, *flags: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*self.bench, f"--duration={seconds * 1000:.0f}ms", *flags], stdout=subprocess.PIPE)

    def load(self, seconds: float, *flags: str) -> Report:
        return finish(self.start_load(seconds, *flags))


def finish(bench: subprocess.Popen[bytes]) -> Report:
    report: Report = json.loads(bench.communicate()[0])
    return report


@contextmanager
def serve(programs: Path, model: str, threads: int, handler: str) -> Iterator[Server]:
    ip, port = free_address()
    with tempfile.TemporaryDirectory() as folder:
        config, body = Path(folder, "server.yaml"), Path(folder, "request.bin")
        config.write_text(
            f"global:\n  threadmodel:\n    {MODELS[model].format(n=threads)}\n"
            f"server:\n  service: [{{name: Greeter, ip: {ip}, port: {port}}}]\n"
        )
        message = f"{handler}:1000".encode()
        body.write_bytes(bytes([0x0A, len(message)]) + message)
        command = [str(programs / "echo_server"), f"--config={config}"]
        with running(command, Path(folder, "server.log")) as process:
            wait_until(lambda: listens(ip, port), "echo_server listened")
            bench = [str(programs / "trpcctl"), "bench", f"--target={ip}:{port}", f"--body-file={body}"]
            yield Server(process, [*bench, "--format=json", "--spin=0", "--warmup=0"])


def listens(ip: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((ip, port)) == 0


def run(server: Server, options: argparse.Namespace) -> tuple[str, bool]:
    """Returns a row of the table, and whether it meets the targets."""
    capacity = server.load(0.6, f"--connections={4 * options.threads}", "--in-flight=8")["calls_per_second"]
    flags = (f"--connections={options.connections}", f"--timeout={options.timeout_ms}ms")

    overload = server.start_load(options.seconds, f"--rate={OVERLOAD * capacity:.0f}", *flags)
    stops_at = time.monotonic() + options.seconds
    time.sleep(options.seconds / 2)
    halfway_mib = server.resident_mib()
    time.sleep(max(stops_at - time.monotonic(), 0))
    growth_mib = server.resident_mib() - halfway_mib

    # It has recovered once a light load is served without errors or queueing.
    while True:
        recovery = time.monotonic() - stops_at
        light = server.load(0.1, f"--rate={capacity / 4:.0f}", *flags)
        if (light["failed"] == 0 and light["latency_us"]["p90"] < 10_000) or recovery > 5 * RECOVERY_SECONDS:
            break

    report = finish(overload)
    goodput = report["calls_per_second"] / capacity
    refused = sum(error["count"] for error in report["errors"] if error["ret"] == 22)
    row = (
        f"{capacity:8.0f} {goodput:8.1%} {(report['latency_us']['p99'] or 0) / 1000:7.1f} {refused:8} "
        f"{report['failed'] - refused:6} {halfway_mib:6.1f} {growth_mib:+7.1f} {recovery:10.2f}"
    )
    return row, goodput >= LEAST_GOODPUT and growth_mib <= MOST_GROWTH_MIB and recovery <= RECOVERY_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder with echo_server and trpcctl")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--handlers", nargs="+", choices=["spin", "block"], default=["spin", "block"])
    parser.add_argument("--threads", type=int, default=1, help="threads that run handlers")
    parser.add_argument("--connections", type=int, default=20)
    parser.add_argument("--timeout-ms", type=int, default=100, help="the callers' deadline")
    parser.add_argument("--seconds", type=float, default=3, help="of overload; at least four times the deadline")
    options = parser.parse_args()

    print("model    handler capacity  goodput  p99 ms  refused   late    MiB  growth  recovery s")
    passed = True
    for model in options.models:
        for handler in options.handlers:
            with serve(options.programs, model, options.threads, handler) as server:
                row, ok = run(server, options)
            print(f"{model:8} {handler:7} {row}{'' if ok else '  FAILED'}", flush=True)
            passed &= ok
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
