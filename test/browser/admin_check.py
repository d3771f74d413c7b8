"""Uses the admin page in a browser: admin_check.py BIN_DIR [SCREENSHOT_DIR]"""

import http.server
import json
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from browser import MARKUP, PATIENCE, Browser, browser

TOKEN = "open-sesame"
POINTS = "document.querySelector('.chart path')?.getAttribute('d').split('L').length"


@dataclass
class Shop:
    url: str
    process: subprocess.Popen[str]

    def call(self, method: str) -> None:
        assert self.process.stdin is not None
        print(method, file=self.process.stdin, flush=True)

    def stop(self) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0


@contextmanager
def shop(binaries: Path, markup: str = "", **server: str) -> Iterator[Shop]:
    with socket.socket() as dead, tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        dead.bind(("127.0.0.1", 0))  # It never listens, so it refuses connections.
        config = {
            "global": {"threadmodel": {"fiber": [{"instance_name": "main", "concurrency_hint": 2}]}},
            "server": {"app": "shop", "server": "store" + markup, "admin_port": "any", **server},
            "plugins": {
                "log": {"default": [{"name": "default", "min_level": "error"}]},
                "metrics": {"prometheus": {"methods": ["/shop.Store/GetProduct"]}},
            },
            "markup": markup,
            "dead_backend": f"127.0.0.1:{dead.getsockname()[1]}",
        }
        json.dump(config, file)
        file.flush()
        command = [str(binaries / "admin_check_server"), file.name]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                address = process.stdout.readline().strip()
                assert address, "the server did not start"
                yield Shop(f"http://{address}/", process)
            finally:
                process.kill()


def wait_for_text(page: Browser, *texts: str, within: str = "main") -> None:
    for text in texts:
        page.wait_for(f"document.querySelector({json.dumps(within)})?.textContent.includes({json.dumps(text)})")


def check_views(page: Browser, server: Shop, shots: Path | None) -> None:
    def look(name: str, *texts: str) -> None:
        wait_for_text(page, *texts)
        assert not any(word in page.text() for word in ["undefined", "NaN", "[object"]), page.text()
        assert page.value("document.documentElement.scrollWidth <= innerWidth"), f"{name} is too wide"
        page.assert_sound()
        if shots:
            page.screenshot(shots / f"admin_{name}.png")

    def visit(name: str, *texts: str) -> None:
        page.click(f"nav a[href='#{name}']")
        look(name, *texts)
        assert page.value("jsonLink.hidden || fetch(jsonLink.href).then(reply => reply.json())")

    page.open(server.url)
    wait_for_text(page, MARKUP, within="h1")
    page.wait_for(f"{POINTS} > 3")
    look("methods", "/shop.Store/" + MARKUP, "INTERNAL", "/shop.Store/Checkout")

    # Paused, or a redraw could replace an element between finding it and using it.
    page.click("#pause")
    page.value("refresh()")
    page.hover(".chart svg")
    wait_for_text(page, MARKUP, within=".tip:not([hidden])")
    page.click("td a")
    look("method", "All methods", "p90")
    visit("workers", "Thread model main", "fiber0/1")
    visit("connections", "127.0.0.1:", "Round trip")
    visit("backends", "catalog", "healthy", "unreachable", "refused")
    visit("calls", "Slow calls", "the card was declined")
    assert page.value(f"[...document.querySelectorAll('td')].some(cell => cell.textContent === {json.dumps(MARKUP)})")

    page.click("nav a[href='#profile']")
    wait_for_text(page, "Record")
    page.type("select", "1 s")
    # On a busy machine, one second may have no sample of a method.
    for _ in range(20):
        page.click("#record")
        page.wait_for("!profiling.running")
        page.value("refresh()")
        if all(name in page.value("main.textContent") for name in [MARKUP, "/shop.Store/Search"]):
            break
    look("profile", "RankProducts", "/shop.Store/" + MARKUP)
    search = "document.querySelector('.flame [title^=\"/shop.Store/Search\"]')"
    page.click('.flame [title^="/shop.Store/Search"]')
    assert page.value(f"{search}.style.width") == "100%"

    visit("config", "admin_port: any", "markup, dead_backend")
    visit("log", "Log level")
    page.click("#level-critical")
    page.wait_for("document.querySelector('#level-critical[aria-pressed=true]')")

    page.click("#pause")
    server.call("/shop.Store/Block")
    wait_for_text(page, "worker stuck", within="header")
    visit("stacks", "in /shop.Store/Block", "in /shop.Store/" + MARKUP)
    origins = page.value("performance.getEntriesByType('resource').map(entry => new URL(entry.name).origin + '/')")
    assert set(origins) == {server.url}, origins


def check_another_site(page: Browser, server: Shop) -> None:
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.open(f"http://localhost:{site.server_port}/")
        for path, options in [("api/config", {}), ("api/log", {"method": "PUT", "body": '{"level": "trace"}'})]:
            assert page.value(f"fetch('{server.url}{path}', {json.dumps(options)}).then(() => false, () => true)")
        # A browser sends this without asking. If it began a profile, the reply would take a minute.
        blind = "{method: 'POST', mode: 'no-cors', signal: AbortSignal.timeout(20000)}"
        url = server.url + "api/profile?seconds=60"
        assert page.value(f"fetch('{url}', {blind}).then(() => '', error => error.name)") != "TimeoutError"
        page.value(f"new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), "
                   f"{{src: '{server.url}', onload: () => onload(1)}})))")
        assert any("frame-ancestors" in error for error in page.errors())
        site.shutdown()
    page.open(server.url + "#log")
    page.wait_for("document.querySelector('#level-critical[aria-pressed=true]')")


def check_token_and_outage(page: Browser, server: Shop, shots: Path | None) -> None:
    page.open(server.url + "#config")
    wait_for_text(page, "needs the admin token")
    page.type("#token", "wrong\n")
    wait_for_text(page, "not valid", within="#trouble")
    if shots:
        page.screenshot(shots / "admin_token.png")
    page.type("#token", TOKEN + "\n")
    wait_for_text(page, 'admin_token: "<hidden>"')
    assert TOKEN not in page.text()
    server.stop()
    wait_for_text(page, "does not answer", within="#trouble")


def main() -> None:
    binaries = Path(sys.argv[1])
    shots = Path(sys.argv[2]) if len(sys.argv) > 2 else None
    with browser() as page:
        with shop(binaries, MARKUP) as server:
            check_views(page, server, shots)
            check_another_site(page, server)
        with shop(binaries, admin_token=TOKEN) as server:
            check_token_and_outage(page, server, shots)
        if shots:
            # For the manual, with a minute in the charts.
            with shop(binaries) as server:
                page.open(server.url)
                for points in [30, 58]:
                    page.wait_for(f"{POINTS} > {points}")
                page.screenshot(shots / "admin.png")


if __name__ == "__main__":
    main()
