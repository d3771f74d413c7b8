"""How each contender's server and client are started for a cell."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from cells import Cell

Command = list[str]
TOKEN = "a-token-for-the-benchmark"
CERT, KEY, NESTED, NESTED_JSON = "server.pem", "server.key", "nested.bin", "nested.json"
MODELS = ("fiber", "merge", "separate", "actor")
SOURCES = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Files:
    """What the cells need on disk."""

    folder: Path

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def create(self) -> None:
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split()
        names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        outputs = ["-out", self.path(CERT), "-keyout", self.path(KEY)]
        subprocess.run(["openssl", *request, *names, *outputs], check=True, capture_output=True)
        items = [
            {"id": 7919 * n, "name": f"item number {n}", "price": {"currency": "EUR", "cents": 199 * n}}
            | {"tags": ["new", f"aisle {n}"], "rating": n / 10, "in_stock": True}
            for n in range(1, 51)
        ]
        shelf = json.dumps({"items": items})
        (self.folder / NESTED_JSON).write_text(shelf)
        # Protobuf's text format, in which field names have no quotes.
        text = re.sub(r'"(\w+)":', r"\1:", shelf[1:-1])
        encode = ["protoc", f"-I{SOURCES}", "--encode=trpc.test.helloworld.Shelf", "nested.proto"]
        (self.folder / NESTED).write_bytes(subprocess.check_output(encode, input=text.encode()))


@dataclass(frozen=True)
class Setting:
    cell: Cell
    files: Files
    threads: int
    seconds: float
    # "HOST:PORT" or "unix:PATH".
    address: str
    backend: str = ""

    def wire_flags(self) -> Command:
        """For either end. A peer's own client and server speak its own protocol where ours speak tRPC."""
        cell = self.cell
        flags = [f"--address={self.address}", f"--protocol={'native' if cell.style and cell.protocol == 'trpc' else cell.protocol}"]
        return flags + [f"--cert={self.files.path(CERT)}"] * cell.tls + ["--gzip"] * cell.gzip

    def client_flags(self) -> Command:
        cell = self.cell
        request = f"--nested_file={self.files.path(NESTED)}" if cell.nested else f"--payload={cell.payload}"
        return [*self.wire_flags(), f"--style={cell.style}", f"--callers={cell.in_flight}", f"--seconds={self.seconds}", request]


class Contender(Protocol):
    @property
    def name(self) -> str: ...
    def server(self, setting: Setting) -> Command: ...
    def client(self, setting: Setting) -> Command: ...


@dataclass(frozen=True)
class Ours:
    name: str
    programs: Path

    def config(self, setting: Setting, role: str, sections: dict[str, Any]) -> str:
        count = setting.threads
        io_and_handle = {"io_thread_num": 1 + count // 4, "handle_thread_num": count}
        model = {
            "fiber": {"fiber": [{"concurrency_hint": count}]},
            "merge": {"default": [{"io_handle_type": "merge", "io_thread_num": count}]},
            "separate": {"default": [{"io_handle_type": "separate", **io_and_handle}]},
            "actor": {"actor": [io_and_handle]},
        }[self.name]
        plugins = {"log": {"default": [{"name": "default", "min_level": 4}]}, **sections.pop("plugins", {})}
        path = setting.files.folder / f"{role}-{setting.cell.name}.yaml"
        path.write_text(json.dumps({"global": {"threadmodel": model}, "plugins": plugins, **sections}))
        return f"--config={path}"

    def server(self, setting: Setting) -> Command:
        cell, place = setting.cell, setting.address.rpartition(":")[2]
        entry: dict[str, Any] = {"socket_type": "unix", "unix_path": place} if cell.unix else {"port": int(place)}
        sections: dict[str, Any] = {"server": {"service": [entry]}}
        if cell.protocol == "tlv":
            entry["protocol"] = "tlv"
            return [str(self.programs / "tlv_echo_server"), self.config(setting, "server", sections)]
        if cell.tls:
            entry["ssl"] = {"enable": True, "cert_path": setting.files.path(CERT), "private_key_path": setting.files.path(KEY)}
        if cell.filters:
            entry["filter"] = ["bearer_token", "concurrency_limiter"]
            limit = {"concurrency_limiter": {"max_concurrency": 100_000}}
            sections["plugins"] = {"filter": {"bearer_token": {"token": TOKEN}}, "overload_control": limit}
        if cell.fan_out:
            sections["client"] = {"service": [{"name": "backend", "target": setting.backend}]}
        return [str(self.programs / "bench_server"), self.config(setting, "server", sections), f"--fan_out={cell.fan_out}"]

    def client(self, setting: Setting) -> Command:
        return [str(self.programs / "bench_client"), self.config(setting, "client", {}), *setting.client_flags()]


@dataclass(frozen=True)
class Peer:
    """Two programs, PREFIXserver and PREFIXclient, which exit with CANNOT when asked for what they cannot do."""

    name: str
    prefix: str

    def server(self, setting: Setting) -> Command:
        cell = setting.cell
        flags = [f"--threads={setting.threads}", f"--service={cell.service}", *setting.wire_flags()]
        flags += [f"--key={setting.files.path(KEY)}"] * cell.tls
        flags += [f"--backend={setting.backend}", f"--fan_out={cell.fan_out}"] if cell.fan_out else []
        return [f"{self.prefix}server", *flags]

    def client(self, setting: Setting) -> Command:
        return [f"{self.prefix}client", f"--threads={setting.threads}", *setting.client_flags()]
