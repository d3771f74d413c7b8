#!/usr/bin/env python3
"""Runs helloworld_server on each thread model, calls it, then has trpcctl tune compare them: demo.py BIN_DIR"""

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
TUNING = ["--models=fiber-v1,merge,separate", "--workers=1,2", "--duration=500ms", "--in-flight=8"]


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


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    programs = Path(sys.argv[1]).resolve()
    for model in MODELS:
        print(f"\n=== {model}", flush=True)
        with serving(programs, model) as target:
            print("The client got:", output_of(programs / "helloworld_client", target, model), flush=True)

    print("\n=== trpcctl tune, for about 45 s. The server shares its CPUs with the load generator.\n", flush=True)
    files = [f"--config={Path(__file__).parent / 'fiber.yaml'}", f"--html={programs.parent / 'tune.html'}"]
    print(output_of(programs / "trpcctl", "tune", *files, *TUNING, "--", str(programs / "helloworld_server")))


if __name__ == "__main__":
    main()
