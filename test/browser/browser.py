"""Headless Chromium, driven through ChromeDriver by the W3C WebDriver protocol."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PATIENCE = 60
WIDTH = 1240
# If a page parses this as markup, it gains an element of the class "injected" and sets window.injected.
MARKUP = '</script><img class="injected" src=x onerror="window.injected=1"><!--'
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--hide-scrollbars",
    f"--window-size={WIDTH},900",
]


def request(verb: str, url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    message = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=verb)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(message, timeout=2 * PATIENCE) as reply:
            return json.load(reply)["value"]
    except urllib.error.HTTPError as error:
        raise RuntimeError(json.load(error)["value"]["message"]) from None


class Browser:
    def __init__(self, session: str) -> None:
        self._session = session

    def _post(self, path: str, **body: object) -> Any:
        return request("POST", f"{self._session}/{path}", body)

    def open(self, url: str) -> None:
        self._post("url", url=url)

    def value(self, expression: str) -> Any:
        """Evaluates JavaScript in the page, and waits for it if it is a promise."""
        return self._post("execute/sync", script=f"return ({expression});", args=[])

    def text(self) -> str:
        return str(self.value("document.body.innerText"))

    def wait_for(self, expression: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self.value(f"Boolean({expression})"):
            assert time.monotonic() < deadline, f"never true: {expression}\n{self.text()}"
            time.sleep(0.05)

    def _find(self, selector: str) -> dict[str, str]:
        return dict(self._post("element", using="css selector", value=selector))

    def click(self, selector: str) -> None:
        (element,) = self._find(selector).values()
        self._post(f"element/{element}/click")

    def type(self, selector: str, text: str) -> None:
        (element,) = self._find(selector).values()
        self._post(f"element/{element}/value", text=text)

    def hover(self, selector: str) -> None:
        move = {"type": "pointerMove", "origin": self._find(selector), "x": 0, "y": 0}
        self._post("actions", actions=[{"type": "pointer", "id": "mouse", "actions": [move]}])

    def errors(self) -> list[str]:
        """The console's errors since the last call."""
        return [entry["message"] for entry in self._post("se/log", type="browser") if entry["level"] == "SEVERE"]

    def assert_sound(self) -> None:
        """MARKUP stayed text, and nothing failed."""
        assert not self.value("window.injected || document.querySelector('.injected')"), "text was parsed as markup"
        errors = self.errors()
        assert not errors, errors

    def screenshot(self, path: Path) -> None:
        """Of the whole page."""
        clip = self.value("{x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight}")
        image = self._post(
            "goog/cdp/execute", cmd="Page.captureScreenshot", params={"captureBeyondViewport": True, "clip": clip}
        )
        path.write_bytes(base64.b64decode(image["data"]))


@contextmanager
def browser() -> Iterator[Browser]:
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if chromium is None or chromedriver is None:
        sys.exit("chromium and chromedriver must be on PATH")
    # Chromium does not start as root with its sandbox.
    options = {"binary": chromium, "args": FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])}
    wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
    with subprocess.Popen([chromedriver, "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout is not None
            started = (re.search(r"started successfully on port (\d+)", line) for line in driver.stdout)
            sessions = f"http://127.0.0.1:{next(filter(None, started))[1]}/session"
            session = f"{sessions}/{request('POST', sessions, {'capabilities': {'alwaysMatch': wanted}})['sessionId']}"
            try:
                yield Browser(session)
            finally:
                request("DELETE", session)
        finally:
            driver.terminate()
