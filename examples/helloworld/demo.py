#!/usr/bin/env python3
"""Runs helloworld_server on each thread model, calls it, loads it and prints a comparison: demo.py BIN_DIR"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODELS = ("fiber", "merge", "separate")
HOST = "127.0.0.1"
CONNECTIONS = 100
IN_FLIGHT = 8
SECONDS = 3


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_listening(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 10
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((HOST, port)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.02)
    sys.exit("helloworld_server did not start")


@contextmanager
def serving(programs: Path, model: str) -> Iterator[str]:
    """Runs the server with the model's YAML file, moved to a free port, and yields its address."""
    port = free_port()
    text = (Path(__file__).parent / f"{model}.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / f"{model}.yaml"
        config.write_text(re.sub(r"\bport: \d+", f"port: {port}", text))
        with subprocess.Popen([programs / "helloworld_server", f"--config={config}"]) as server:
            try:
                wait_until_listening(server, port)
                yield f"{HOST}:{port}"
            finally:
                server.terminate()
    if server.returncode != 0:
        sys.exit(f"helloworld_server ended with status {server.returncode}")


def output_of(program: Path, *arguments: str) -> str:
    result = subprocess.run([program, *arguments], stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{program.name} ended with status {result.returncode}")
    return result.stdout.strip()


def measure(programs: Path, model: str) -> str:
    """Returns the model's row of the table."""
    print(f"\n=== {model}", flush=True)
    with serving(programs, model) as target:
        print("The client got:", output_of(programs / "helloworld_client", target, model), flush=True)
        load = [f"--connections={CONNECTIONS}", f"--in-flight={IN_FLIGHT}", f"--duration={SECONDS}s"]
        report = json.loads(output_of(programs / "trpcctl", "bench", f"--target={target}", "--format=json", *load))
    latency = report["latency_us"]
    return f"{model:<10}{report['calls_per_second']:>12,.0f}{latency['p50']:>12,.0f}{latency['p99']:>12,.0f}"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    rows = [measure(Path(sys.argv[1]).resolve(), model) for model in MODELS]
    print(f"\nOne handler on three thread models: {CONNECTIONS} connections with {IN_FLIGHT} calls in flight on each.")
    print(f"The server's two threads share {len(os.sched_getaffinity(0))} CPUs with the load generator.\n")
    print(f"{'model':<10}{'calls/s':>12}{'p50, us':>12}{'p99, us':>12}", *rows, sep="\n")


if __name__ == "__main__":
    main()
