#!/usr/bin/python3
"""Checks the gRPC interop programs against Debian's gRPC, each other and grpcurl: grpc_check.py BIN_DIR

It needs python3-grpcio, python3-protobuf, grpc-proto and openssl. Without grpcurl in PATH, those checks are skipped.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import grpc
import grpc_stock
from grpc_stock import PATIENCE, SERVICE, expect

HOST = "127.0.0.1"
# The name that gRPC's own runs claim.
TLS_NAME = "foo.test.google.fr"
CASES = """empty_unary large_unary client_compressed_unary server_compressed_unary client_streaming
    client_compressed_streaming server_streaming server_compressed_streaming ping_pong empty_stream custom_metadata
    status_code_and_message special_status_message unimplemented_method unimplemented_service cancel_after_begin
    cancel_after_first_response timeout_on_sleeping_server rpc_soak channel_soak huge_messages""".split()

Check = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Certificate:
    """Its own authority."""

    file: Path
    key: Path


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE, check=False)
    if result.returncode != 0:
        raise AssertionError(f"{result.stderr.strip()} (status {result.returncode})")
    return result.stdout


def make_certificate(folder: Path) -> Certificate:
    made = Certificate(folder / "server.pem", folder / "server.key")
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options += f" -addext subjectAltName=DNS:{TLS_NAME}"
    run("openssl", "req", *options.split(), "-out", made.file, "-keyout", made.key)
    return made


@contextmanager
def our_server(programs: Path, tls: Certificate | None) -> Iterator[tuple[subprocess.Popen[str], int]]:
    flags = ["--use_tls=true", f"--tls_cert_file={tls.file}", f"--tls_key_file={tls.key}"] if tls else []
    command = [programs / "grpc_interop_server", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout
            announcements = (re.search(rf"serving .* on {HOST}:(\d+)", line) for line in server.stdout)
            found = next(filter(None, announcements), None) or sys.exit("grpc_interop_server did not start")
            yield server, int(found[1])
        finally:
            server.kill()


def our_client(programs: Path, port: int, tls: Certificate | None, case: str) -> None:
    flags = [f"--server_host={HOST}", f"--server_port={port}", f"--test_case={case}"]
    if tls:
        flags += ["--use_tls=true", "--use_test_ca=true", f"--ca_file={tls.file}", f"--server_host_override={TLS_NAME}"]
    run(programs / "grpc_interop_client", *flags)


def stock_channel(port: int, tls: Certificate | None) -> grpc.Channel:
    options: list[tuple[str, int | str]] = [("grpc.enable_http_proxy", 0)]
    if not tls:
        return grpc.insecure_channel(f"{HOST}:{port}", options)
    options.append(("grpc.ssl_target_name_override", TLS_NAME))
    return grpc.secure_channel(f"{HOST}:{port}", grpc.ssl_channel_credentials(tls.file.read_bytes()), options)


def grpcurl(port: int, tls: Certificate | None) -> None:
    command = ["grpcurl", *([f"-cacert={tls.file}", f"-authority={TLS_NAME}"] if tls else ["-plaintext"])]
    address = f"{HOST}:{port}"
    expect(SERVICE in run(*command, address, "list").split(), True)
    expect("rpc FullDuplexCall ( stream" in run(*command, address, "describe", SERVICE), True)
    reply = run(*command, "-d", '{"response_size": 3}', address, f"{SERVICE}/UnaryCall")
    expect(json.loads(reply), {"payload": {"body": "AAAA"}})
    expect(json.loads(run(*command, address, "grpc.health.v1.Health/Check")), {"status": "SERVING"})


def checks(programs: Path, tls: Certificate | None) -> Iterator[Check]:
    credentials = tls and grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.file.read_bytes())])
    stock_server, port = grpc_stock.start_server(credentials)
    for case in CASES:
        name = f"{case}_noprobe" if case.startswith("client_compressed") else case
        yield f"our client, stock server: {name}", partial(our_client, programs, port, tls, name)
    stock_server.stop(None).wait()

    with our_server(programs, tls) as (server, port), stock_channel(port, tls) as channel:
        yield "our client, our server: every case", partial(our_client, programs, port, tls, ",".join(CASES))
        if shutil.which("grpcurl"):
            yield "grpcurl, our server: list, describe and call", partial(grpcurl, port, tls)
        else:
            print("SKIPPED: grpcurl is not in PATH")
        client = grpc_stock.Client(channel)
        for name in vars(grpc_stock.Client):
            if name.startswith("case_"):
                yield f"stock client, our server: {name.removeprefix('case_')}", getattr(client, name)
        yield "stock client, our server: drain", partial(client.drain, server.terminate)
        yield "our server's exit", lambda: expect(server.wait(PATIENCE), 0)


@contextmanager
def stalled_clients(programs: Path) -> Iterator[list[Check]]:
    """The server gives each 10 s, which pass while the other checks run."""
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
    settings = bytes.fromhex("000000 04 00 00000000")
    unfinished = preface + settings + bytes.fromhex("000001 01 00 00000001 83")
    openings = {"silence": b"", "half a preface": preface[:12], "unfinished headers": unfinished}
    with our_server(programs, None) as (_, port), ExitStack() as stack:
        closings = []
        for name, opening in openings.items():
            client = stack.enter_context(socket.create_connection((HOST, port), PATIENCE))
            client.sendall(opening)
            closings.append((f"our server closes after {name}", stack.enter_context(client.makefile("rb")).read))
        yield closings


def passes(name: str, check: Callable[[], object]) -> bool:
    try:
        check()
    except (AssertionError, OSError, StopIteration, grpc.RpcError, subprocess.TimeoutExpired) as error:
        print(f"FAILED: {name}: {error!r}", flush=True)
        return False
    return True


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    programs = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, stalled_clients(programs) as closings:
        results = [passes(name, check) for name, check in checks(programs, None)]
        results += [passes(f"TLS, {name}", check) for name, check in checks(programs, make_certificate(Path(folder)))]
        results += [passes(name, check) for name, check in closings]
    print(f"gRPC interop: {results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
