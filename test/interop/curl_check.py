#!/usr/bin/env python3
"""curl_check.py BIN_DIR: drives the HTTP example's server with curl, on loopback, with and without TLS."""

import contextlib
import gzip
import json
import re
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MUG = '{"name":"mug","cents":800}'
LARGE = 30 << 20  # Three times max_packet_size.


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        sys.exit(f"FAILED {what}: got {str(got)[:500]!r}, wanted {wanted!r}")
    print(f"ok {what}")


@contextlib.contextmanager
def serve(program: Path, *arguments: str) -> Iterator[int]:
    """Runs a server, and gives its port."""
    with subprocess.Popen([program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout is not None
            ports = (re.search(r" on 127\.0\.0\.1:(\d+)", line) for line in server.stdout)
            yield next(int(port[1]) for port in ports if port)
        finally:
            server.terminate()
    expect("the server stops cleanly", server.returncode, 0)


def check_with_curl(url: str, *common: str) -> None:
    def curl(*arguments: str, body: bytes = b"") -> str:
        command = ["curl", "-q", "-sS", "--noproxy", "*", "--max-time", "60", *common, *arguments]
        return subprocess.run(command, input=body, stdout=subprocess.PIPE, check=True).stdout.decode()

    def status(*arguments: str, body: bytes = b"") -> int:
        return int(curl("-o", "/dev/null", "-w", "%{http_code}", *arguments, body=body))

    item = f"{url}/shop.Catalog/GetItem"
    piped = ("--data-binary", "@-", item)
    mug = b'{"name":"mug"}'
    expect("a bare -d is JSON", curl(*piped, body=mug), MUG)
    expect("a file with a BOM and CRLF", curl(*piped, body=b"\xef\xbb\xbf" + mug + b"\r\n"), MUG)
    expect("protobuf", status("-H", "Content-Type: application/protobuf", *piped, body=b"\n\x03mug"), 200)
    expect("a chunked request", curl("-H", "Transfer-Encoding: chunked", *piped, body=mug), MUG)
    expect("gzip", curl("--compressed", "-H", "Content-Encoding: gzip", *piped, body=gzip.compress(mug)), MUG)
    expect("an error's status", status("-d", '{"name":"cup"}', item), 404)
    expect("an error's body", json.loads(curl("-d", '{"name":"cup"}', item))["message"], "we do not sell cup")
    expect("the wrong verb", status(item), 405)
    expect("a body over the limit", status(*piped, body=bytes(LARGE)), 413)
    expect("the same without Expect", status("-H", "Expect:", *piped, body=bytes(LARGE)), 413)
    expect("headers over the limit", status("-H", "Padding: " + "x" * 66_000, item), 431)

    events = curl("-N", "-d", '{"maxCents":800}', f"{url}/shop.Catalog/ListItems")
    expect("events", events, f'data: {{"name":"green tea","cents":450}}\n\ndata: {MUG}\n\nevent: end\n\n')

    price = f"{url}/prices/green%20tea"
    expect("one connection for two requests", curl("-w", "%{num_connects} ", price, price), "450\n1 450\n0 ")
    expect("HEAD", "content-length: 4\r\n" in curl("--head", price), True)
    upload = curl("-i", "-T", "-", "--expect100-timeout", "30", f"{url}/scale", body=bytes(LARGE))
    expect("100 Continue", upload.splitlines()[0], "HTTP/1.1 100 Continue")
    expect("a large upload", upload.splitlines()[-1], f"{LARGE} bytes")
    expect("a large download", len(curl(f"{url}/padding?kib={LARGE >> 10}")), LARGE)


def drip(port: int, start: bytes) -> str:
    """Sends `start` and then a byte at a time, which curl cannot do. Gives the status line of the answer."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as peer:
        peer.sendall(start)
        began = time.monotonic()
        while not select.select([peer], [], [], 0.7)[0] and time.monotonic() < began + 30:
            peer.sendall(b"x")
        return peer.recv(4096).decode().splitlines()[0] if time.monotonic() > began + 9 else "too early"


def tls_config(folder: Path) -> Path:
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)
    ssl = {"enable": True, "cert_path": f"{folder}/cert.pem", "private_key_path": f"{folder}/key.pem"}
    config = folder / "tls.yaml"
    config.write_text(json.dumps({"server": {"service": [{"name": "shop", "ssl": ssl}]}}))
    return config


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    programs = Path(sys.argv[1]).resolve()
    server = programs / "catalog_server"
    with serve(server) as port, ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory() as folder:
        head = b"POST /shop.Catalog/GetItem HTTP/1.1\r\nHost: shop\r\n"
        slow_head = pool.submit(drip, port, head + b"Slow: ")
        slow_body = pool.submit(drip, port, head + b"Content-Length: 9999\r\n\r\n")

        check_with_curl(f"http://127.0.0.1:{port}")
        client = subprocess.check_output([programs / "catalog_client", f"127.0.0.1:{port}"], text=True, timeout=60)
        expect("the example's client", client.endswith("green tea\nkettle\nmug\n200 450\n20000000 bytes\n"), True)
        with serve(server, f"--config={tls_config(Path(folder))}") as tls_port:
            # curl offers h2 as well, which here is only for gRPC.
            check_with_curl(f"https://127.0.0.1:{tls_port}", "--http2", "--cacert", f"{folder}/cert.pem")

        expect("a head that drips", slow_head.result(), "HTTP/1.1 408 Request Timeout")
        expect("a body that drips", slow_body.result(), "HTTP/1.1 408 Request Timeout")


if __name__ == "__main__":
    main()
