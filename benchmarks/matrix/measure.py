"""Runs one contender on one cell."""

import json
import os
import resource
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cells import Cell
from contenders import CERT, NESTED, NESTED_JSON, TOKEN, Command, Contender, Files, Ours, Setting

PACKAGE = "/trpc.test.helloworld"
# Both kinds of load warm up for a quarter of the time that they measure.
WARMUP = 0.25
# The exit code of a peer that is asked for what it cannot do.
CANNOT = 3


class Failed(Exception):
    def __init__(self, cause: str, exit_code: int | None = None) -> None:
        super().__init__(cause)
        self.unsupported = exit_code == CANNOT


@dataclass(frozen=True)
class Figures:
    per_second: float
    # Of the server, and in a client's cell of the client too.
    cpu_us: float
    p50_us: float
    p99_us: float
    p999_us: float
    server_mib: float


def pinned(cpus: list[int], command: Command) -> Command:
    return ["taskset", "-c", ",".join(map(str, cpus)), *command]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def listens(address: str) -> bool:
    host, _, place = address.partition(":")
    with socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET) as probe:
        return probe.connect_ex(place if host == "unix" else (host, int(place))) == 0


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Bench:
    """The server gets half of the CPUs, and the load and any backend the rest."""

    programs: Path
    files: Files
    seconds: float

    @property
    def cpus(self) -> tuple[list[int], list[int]]:
        usable = sorted(os.sched_getaffinity(0))
        half = max(len(usable) // 2, 1)
        return usable[:half], usable[-half:]

    @contextmanager
    def serving(self, cpus: list[int], command: Command, address: str) -> Iterator[int]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(pinned(cpus, command), cwd=self.files.folder, **quiet) as server:
            try:
                limit = time.monotonic() + 10
                while not listens(address):
                    if server.poll() is not None or time.monotonic() > limit:
                        raise Failed("the server did not start", server.poll())
                    time.sleep(0.01)
                yield server.pid
            finally:
                server.kill()

    def load(self, setting: Setting) -> Command:
        cell = setting.cell
        flags = [f"--target={setting.address}", f"--protocol={cell.protocol}", f"--connections={cell.connections}"]
        flags += [f"--threads={min(setting.threads, cell.connections)}", "--format=json", "--timeout=5s"]
        flags += [f"--duration={self.seconds * 1000:.0f}ms", f"--warmup={self.seconds * WARMUP * 1000:.0f}ms"]
        flags += [f"--in-flight={cell.in_flight}"] if cell.protocol != "http" else []
        flags += [f"--ca-cert={self.files.path(CERT)}"] if cell.tls else []
        flags += ["--compression=gzip"] if cell.gzip else []
        flags += ["--content-type=json"] if cell.json else []
        flags += [f"--metadata=authorization=Bearer {TOKEN}"] if cell.filters else []
        flags += ["--spin=0"] if cell.fan_out else []
        if cell.messages:
            flags += [f"--method={PACKAGE}.Streamer/Echo", "--stream=bidi", f"--messages={cell.messages}"]
        if cell.nested:
            body = self.files.path(NESTED_JSON if cell.json else NESTED)
            flags += [f"--method={PACKAGE}.NestedGreeter/SayHello", f"--body-file={body}"]
        elif cell.json:
            flat = self.files.folder / "flat.json"
            flat.write_text(json.dumps({"msg": "x" * cell.payload}))
            flags += [f"--body-file={flat}"]
        else:
            flags += [f"--payload={cell.payload}"]
        return [str(self.programs / "trpcctl"), "bench", *flags]

    def measure(self, contender: Contender, cell: Cell) -> Figures:
        server_cpus, load_cpus = self.cpus
        address = f"unix:{self.files.folder}/{time.monotonic_ns()}" if cell.unix else free_address()
        setting = Setting(cell, self.files, len(server_cpus), self.seconds, address)
        with ExitStack() as stack:
            if cell.fan_out:
                backend = replace(setting, cell=Cell("backend"), address=free_address())
                stack.enter_context(self.serving(load_cpus, Ours("merge", self.programs).server(backend), backend.address))
                setting = replace(setting, backend=backend.address)
            server = stack.enter_context(self.serving(server_cpus, contender.server(setting), address))
            command = pinned(load_cpus, contender.client(setting) if cell.style else self.load(setting))
            server_before, client_before = cpu_seconds(server), children_cpu_seconds()
            try:
                done = subprocess.run(command, capture_output=True, text=True, cwd=self.files.folder, timeout=15 + 2 * self.seconds)
            except subprocess.TimeoutExpired:
                raise Failed("the load did not end") from None
            if done.returncode != 0:
                raise Failed((done.stderr or done.stdout[done.stdout.find('"errors"') :]).strip()[:300], done.returncode)
            cpu = cpu_seconds(server) - server_before + (children_cpu_seconds() - client_before if cell.style else 0)
            peak_kib = int(Path(f"/proc/{server}/status").read_text().split("VmHWM:")[1].split()[0])
        report = json.loads(done.stdout.splitlines()[-1])
        rate, latency = report["calls_per_second"] * max(cell.messages, 1), report["latency_us"]
        if rate == 0:
            raise Failed("no call ended in time")
        cpu_us = cpu / (rate * self.seconds * (1 + WARMUP)) * 1e6
        return Figures(rate, cpu_us, latency["p50"], latency["p99"], latency["p999"], peak_kib / 1024)
