"""The workloads of the matrix."""

from dataclasses import dataclass, replace

KIB = 1024


@dataclass(frozen=True)
class Cell:
    name: str
    protocol: str = "trpc"
    # If set, each contender's own client makes the calls, in this style and over its own protocol. If not, trpcctl does.
    style: str = ""
    connections: int = 100
    # On each connection; with a style, in all.
    in_flight: int = 8
    payload: int = 10
    nested: bool = False
    json: bool = False
    # The messages of a stream that count as one call for latency. The rate is that of the messages.
    messages: int = 0
    tls: bool = False
    gzip: bool = False
    filters: bool = False
    unix: bool = False
    # The calls to a backend that each call makes.
    fan_out: int = 0

    @property
    def service(self) -> str:
        if self.nested:
            return "NestedGreeter"
        return "Streamer" if self.messages else "Greeter"


def sizes(base: Cell) -> list[Cell]:
    return [
        replace(base, name=f"{base.name}, 1 KiB", payload=KIB),
        replace(base, name=f"{base.name}, 64 KiB", payload=64 * KIB, connections=16, in_flight=32 if base.style else 2),
        replace(base, name=f"{base.name}, 8 MB", payload=8_000_000, connections=2, in_flight=2 if base.style else 1),
        replace(base, name=f"{base.name}, nested", nested=True),
    ]


def server_cells() -> list[Cell]:
    cells = []
    for protocol, title in (("trpc", "tRPC"), ("grpc", "gRPC"), ("http", "HTTP")):
        base = Cell(f"{title} server", protocol, json=protocol == "http")
        cells += [base, *sizes(base), replace(base, name=f"{base.name}, TLS", tls=True)]
        if protocol != "http":
            cells += [
                replace(base, name=f"{base.name}, 1 in flight", in_flight=1),
                replace(base, name=f"{base.name}, 1 connection", connections=1, in_flight=100),
                replace(base, name=f"{base.name}, stream", connections=4, in_flight=1, messages=2000),
                replace(base, name=f"{base.name}, gzip 1 KiB", payload=KIB, gzip=True),
            ]
    return [
        *cells,
        Cell("tRPC server, 9,000 connections", connections=9000, in_flight=1),
        Cell("tRPC server, Unix socket", unix=True),
        Cell("tRPC server, filters", filters=True),
        Cell("tRPC proxy", fan_out=1),
        Cell("tRPC fan-out of 10", fan_out=10, connections=16),
        Cell("TLV server", "tlv"),
    ]


def client_cells() -> list[Cell]:
    base = Cell("Client", style="blocking", in_flight=256)
    return [
        *(replace(base, name=f"Client, {style}", style=style) for style in ("blocking", "future", "coroutine", "one-way")),
        replace(base, name="Client, 16 plain threads", style="thread", in_flight=16),
        replace(base, name="Client, 1 in flight", in_flight=1),
        *sizes(base),
        replace(base, name="Client, TLS", tls=True),
        replace(base, name="Client, gzip 1 KiB", payload=KIB, gzip=True),
        replace(base, name="Client, gRPC", protocol="grpc", in_flight=100),
        replace(base, name="Client, HTTP", protocol="http", in_flight=64),
        *(
            Cell(f"Client, {title} {style} stream", protocol, style, in_flight=1, messages=64)
            for protocol, title in (("trpc", "tRPC"), ("grpc", "gRPC"))
            for style in ("download", "upload", "echo")
        ),
    ]


CELLS = server_cells() + client_cells()
