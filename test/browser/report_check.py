"""Checks trpcctl's reports of a run, a sweep and a tuning: report_check.py BIN_DIR [SCREENSHOT_DIR]"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from browser import MARKUP, Browser, browser

PROGRAMS = Path(sys.argv[1]).resolve()
SCREENSHOTS = Path(sys.argv[2]) if len(sys.argv) > 2 else None
LOAD = ["--connections=4", "--warmup=0", "--duration=300ms", "--timeout=60s"]
# The server quotes an unknown method in its error, so the markup comes back as a peer's text too.
MIX = ["--method=SayHello", "--weight=9", f"--name={MARKUP} kind", f"--method=/a.B/{MARKUP}"]


def show(page: Browser, folder: Path, name: str, command: str, *arguments: str) -> Any:
    """Runs trpcctl, opens its report, checks what holds for every report and returns the figures."""
    path = folder / f"{name}.html"
    words = [str(PROGRAMS / "trpcctl"), command, "--format=json", f"--html={path}", *LOAD, *MIX, *arguments]
    figures = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=False).stdout)
    page.open(path.as_uri())
    assert MARKUP in page.text(), page.text()
    assert page.value("performance.getEntriesByType('resource').length") == 0
    assert page.value("document.documentElement.scrollWidth <= innerWidth"), "the page is wider than the window"
    assert not re.search("NaN|Infinity|undefined|null", page.value("document.querySelector('main').innerHTML"))
    assert page.value("[...document.querySelectorAll('.chart')].every(c => c.querySelector('path').getAttribute('d'))")
    for title in ("against load", "by percentile", "over time"):
        assert title in page.text(), title
    if SCREENSHOTS is not None:
        page.screenshot(SCREENSHOTS / f"{name}.png")
    page.hover(".chart svg")
    page.wait_for("document.querySelector('.tip:not([hidden])')")
    page.assert_sound()
    return figures


def check_bench(page: Browser, folder: Path, target: str) -> None:
    run = show(page, folder, "run", "bench", target, "--rate=1000")
    assert MARKUP in run["errors"][0]["first_message"]
    assert run["errors"][0]["first_message"] in page.text()
    assert f"{run['succeeded']}\t0\t" in page.text()

    sweep = show(page, folder, "sweep", "bench", target, "--rate=100,200,400", "--slo=p99=30s,errors=50%")
    assert sweep["verdict"] in page.text() and "goal for p99" in page.text()
    page.click("option")
    assert f"kind\t{sweep['runs'][0]['methods'][0]['succeeded']}\t0\t" in page.text()
    page.assert_sound()


def check_tune(page: Browser, folder: Path, config: Path) -> None:
    trials = [f"--config={config}", "--models=fiber-v1,merge", "--workers=1", "--rounds=2", "--rate=500"]
    contest = show(page, folder, "tune", "tune", *trials, "--", str(PROGRAMS / "echo_server"))
    assert contest["verdict"] in page.text()
    assert page.value("document.querySelector('pre').textContent") == contest["threadmodel"]
    assert page.value("document.querySelectorAll('.bar').length") == 2


def main() -> None:
    with tempfile.TemporaryDirectory() as name, browser() as page:
        folder = Path(name)
        config = folder / "server.yaml"
        config.write_text(f"server: {{service: [{{unix_path: {folder}/socket}}]}}")
        command = [str(PROGRAMS / "echo_server"), f"--config={config}"]
        with subprocess.Popen(command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None and any(f"{folder}/socket" in line for line in server.stdout)
                check_bench(page, folder, f"--target=unix:{folder}/socket")
                check_tune(page, folder, config)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
