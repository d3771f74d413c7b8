"""What the scenarios share: thread models as YAML, addresses on loopback, bounded waits, and child processes."""

import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# What goes under `global.threadmodel`, with {n} threads that run handlers.
MODELS = {
    "fiber": "fiber: [{{instance_name: main, concurrency_hint: {n}}}]",
    "fiber_v2": "fiber: [{{instance_name: main, concurrency_hint: {n}, fiber_scheduling_name: v2}}]",
    "merge": "default: [{{instance_name: main, io_handle_type: merge, io_thread_num: {n}}}]",
    "separate": "default: [{{instance_name: main, io_handle_type: separate, io_thread_num: 1, handle_thread_num: {n}}}]",
    "actor": "actor: [{{instance_name: main, io_thread_num: 1, handle_thread_num: {n}}}]",
}
PATIENCE_SECONDS = 30.0


class Failure(Exception):
    """Something that a scenario expects did not happen."""


def free_address() -> tuple[str, int]:
    """Not on 127.0.0.1, where an outgoing connection could take the port before, or between, a server's runs."""
    ip = f"127.{random.randint(1, 250)}.{random.randint(0, 250)}.{random.randint(1, 250)}"
    with socket.create_server((ip, 0)) as probe:
        return ip, probe.getsockname()[1]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited in vain until {what}")
        time.sleep(0.02)


@contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Appends the process's output to `log`, and kills it at the end if it still runs."""
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()
