#!/usr/bin/env python3
"""Runs three backends that a caller finds through etcd, and does to them what a day in production does.

    test/scenarios/fleet.py build-test/bin [--short] [--scenarios restart kill outage slow] [--models fiber merge]

restart  They are restarted one by one: no call fails.
kill     One is killed: no idempotent call fails, no other call runs twice, and its key expires.
outage   etcd stops for longer than the lease, and then loses its data: calls go on, and the backends register again.
slow     One is 10 times slower: it gets under 10% of the calls, and p99 with backup requests is under twice the healthy
         figure. This needs an otherwise idle machine, so --short leaves it out.

It needs fleet_node, etcd and etcdctl. All traffic stays on loopback.
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from processes import MODELS, PATIENCE_SECONDS, Failure, free_address, running, wait_until

BACKENDS = ("a", "b", "c")
LEASE_SECONDS = 2
DELAY_MS = 5


@dataclass
class Call:
    id: str
    milliseconds: float
    ok: bool
    # The backend's name, or the error.
    answer: str

    @property
    def idempotent(self) -> bool:
        return self.id.startswith("i")


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def expect_no_failure(calls: list[Call]) -> None:
    errors = Counter(call.answer for call in calls if not call.ok)
    expect(not errors, f"calls failed: {dict(errors)}")


class Fleet:
    def __init__(self, programs: Path, model: str, folder: Path, stack: ExitStack) -> None:
        self.programs, self.model, self.folder, self.stack = programs, model, folder, stack
        self.addresses = {name: free_address() for name in (*BACKENDS, "etcd", "etcd_peer")}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.start_etcd()
        wait_until(lambda: self.registered() is not None, "etcd answered")
        for name in BACKENDS:
            self.start_backend(name)
        self.await_registered(*BACKENDS)

    def address(self, name: str) -> str:
        return "{}:{}".format(*self.addresses[name])

    def start(self, name: str, *command: str) -> None:
        self.processes[name] = self.stack.enter_context(running(list(command), self.folder / f"{name}.log"))

    def stop(self, name: str, how: signal.Signals = signal.SIGTERM) -> None:
        self.processes[name].send_signal(how)
        code = self.processes[name].wait(PATIENCE_SECONDS)
        expect(code == 0 or how == signal.SIGKILL, f"{name} exited with {code}")

    def start_etcd(self) -> None:
        client, peer = f"http://{self.address('etcd')}", f"http://{self.address('etcd_peer')}"
        self.start(
            "etcd",
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--heartbeat-interval=30",
            "--election-timeout=300",
        )

    def start_node(self, name: str, role: str, node: str) -> None:
        config = self.folder / f"{name}.yaml"
        config.write_text(
            f"global: {{threadmodel: {{{MODELS[self.model].format(n=2)}}}}}\n{role}\n"
            f"plugins: {{registry: {{etcd: {{endpoints: '{self.address('etcd')}', ttl: {LEASE_SECONDS * 1000}}}}}}}\n"
            f"node: {{name: {name}, journal: {self.folder / name}.journal, {node}}}\n"
        )
        self.start(name, str(self.programs / "fleet_node"), f"--config={config}")

    def start_backend(self, name: str, delay_ms: int = DELAY_MS) -> None:
        ip, port = self.addresses[name]
        entry = f"{{name: shop, ip: {ip}, port: {port}, dispatch: concurrent}}"
        self.start_node(name, f"server: {{registry_name: etcd, service: [{entry}]}}", f"delay: {delay_ms}")

    def start_caller(self, idempotent: int, others: int, keys: str = "", awaited: tuple[str, ...] = BACKENDS) -> None:
        (self.folder / "caller.journal").write_text("")
        role = f"client: {{service: [{{selector_name: etcd, target: shop, {keys}}}]}}"
        self.start_node("caller", role, f"idempotent_callers: {idempotent}, other_callers: {others}")
        self.await_answers(*awaited)

    def registered(self) -> set[str] | None:
        command = ["etcdctl", f"--endpoints={self.address('etcd')}", "--command-timeout=500ms"]
        listing = subprocess.run([*command, "get", "--prefix", "--keys-only", "/trpc/shop/"], capture_output=True)
        keys = listing.stdout.decode().split()
        return None if listing.returncode else {name for name in BACKENDS if f"/trpc/shop/{self.address(name)}" in keys}

    def await_registered(self, *names: str) -> None:
        wait_until(lambda: self.registered() == set(names), f"etcd listed just {names}")

    def journal(self, name: str) -> list[str]:
        return (self.folder / f"{name}.journal").read_text().split("\n")[:-1]

    def calls(self, start: int = 0) -> list[Call]:
        rows = (line.split(" ", 3) for line in self.journal("caller")[start:])
        return [Call(id, int(micros) / 1000, outcome == "ok", answer) for id, micros, outcome, answer in rows]

    def await_answers(self, *names: str) -> None:
        """Waits until each of these has answered 20 more calls."""
        start = len(self.journal("caller"))

        def have_answered() -> bool:
            answers = Counter(call.answer for call in self.calls(start))
            return all(answers[name] >= 20 for name in names)

        wait_until(have_answered, f"{names} answered")

    def finish(self) -> list[Call]:
        """Stops the caller, and checks its journal against the backends'."""
        self.stop("caller")
        calls = self.calls()
        runs = Counter(id for name in self.processes.keys() - {"etcd", "caller"} for id in self.journal(name))
        expect(all(runs[call.id] > 0 for call in calls if call.ok), "a call succeeded without running")
        expect(all(runs[call.id] <= 1 for call in calls if not call.idempotent), "a call ran twice")
        return calls


def restart(fleet: Fleet, rounds: int) -> str:
    fleet.start_caller(idempotent=0, others=16)
    for name in BACKENDS * rounds:
        fleet.stop(name)
        expect(name not in (fleet.registered() or ()), f"{name} did not withdraw")
        fleet.start_backend(name)
        fleet.await_answers(*BACKENDS)
    calls = fleet.finish()
    expect_no_failure(calls)
    return f"{3 * rounds} restarts, {len(calls)} calls, none failed"


def kill(fleet: Fleet, rounds: int) -> str:
    fleet.start_caller(idempotent=16, others=16)
    for name in BACKENDS[:rounds]:
        others = set(BACKENDS) - {name}
        fleet.stop(name, signal.SIGKILL)
        fleet.await_registered(*others)
        fleet.await_answers(*others)
        fleet.start_backend(name)
        fleet.await_answers(*BACKENDS)
    calls = fleet.finish()
    expect_no_failure([call for call in calls if call.idempotent])
    failed = sum(not call.ok for call in calls)
    expect(failed <= 16 * rounds, f"{failed} calls failed, which is more than were in flight")
    return f"{rounds} killed, {len(calls)} calls, no idempotent one failed, {failed} others failed, none ran twice"


def outage(fleet: Fleet, rounds: int) -> str:
    fleet.start_caller(idempotent=0, others=8)
    # etcd renews every lease when it returns, so only the loss of its data makes each backend register anew.
    for loses_data in (False, True) * rounds:
        fleet.stop("etcd", signal.SIGKILL)
        time.sleep(1.5 * LEASE_SECONDS)
        fleet.await_answers(*BACKENDS)
        if loses_data:
            shutil.rmtree(fleet.folder / "etcd")
        fleet.start_etcd()
        fleet.await_registered(*BACKENDS)
    # The caller is watching again if it finds a new backend.
    fleet.addresses["d"] = free_address()
    fleet.start_backend("d")
    fleet.await_answers(*BACKENDS, "d")
    calls = fleet.finish()
    expect_no_failure(calls)
    return f"{2 * rounds} outages of {1.5 * LEASE_SECONDS:.0f} s, {len(calls)} calls, none failed, all registered again"


def percentile(calls: list[Call], share: float) -> float:
    return sorted(call.milliseconds for call in calls)[int(len(calls) * share)]


def slow(fleet: Fleet, rounds: int) -> str:
    def measure(keys: str = "") -> list[Call]:
        fleet.start_caller(idempotent=16, others=0, keys=keys, awaited=("b", "c"))
        time.sleep(rounds)
        calls = fleet.finish()
        expect_no_failure(calls)
        return calls

    def share_of_a(run: Callable[[], list[Call]]) -> tuple[list[Call], float]:
        before = len(fleet.journal("a"))
        calls = run()
        return calls, (len(fleet.journal("a")) - before) / len(calls)

    healthy = measure()
    fleet.stop("a")
    fleet.start_backend("a", 10 * DELAY_MS)
    fleet.await_registered(*BACKENDS)
    plain, share = share_of_a(measure)
    backed, backed_share = share_of_a(lambda: measure(f"backup_request_delay: {int(percentile(healthy, 0.95)) + 1}"))
    p99, p999 = ([percentile(calls, rank) for calls in (healthy, plain, backed)] for rank in (0.99, 0.999))
    summary = (
        f"its share {share:.1%}, or {backed_share:.1%} with backups; healthy, slow and with backups, "
        "p99 is {:.1f}, {:.1f} and {:.1f} ms and p99.9 {:.1f}, {:.1f} and {:.1f} ms".format(*p99, *p999)
    )
    expect(max(share, backed_share) < 0.1 and p99[2] <= 2 * p99[0], summary)
    return summary


SCENARIOS = {scenario.__name__: scenario for scenario in (restart, kill, outage, slow)}


def run(programs: Path, name: str, model: str, rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        try:
            print(f"{name:8} {model:9} {SCENARIOS[name](Fleet(programs, model, Path(folder), stack), rounds)}", flush=True)
            return True
        except (Failure, subprocess.TimeoutExpired) as failure:
            print(f"{name:8} {model:9} FAILED: {failure}", flush=True)
            for log in sorted(Path(folder).glob("*.log")):
                print(f"--- {log.name}", *log.read_text().splitlines()[-8:], sep="\n")
            return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder with fleet_node")
    parser.add_argument("--short", action="store_true", help="one round of each of the first three, on one model each")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()

    if options.short:
        runs = [("restart", "fiber", 1), ("kill", "separate", 1), ("outage", "merge", 1)]
    else:
        runs = [(name, model, 3) for name in options.scenarios for model in options.models]
    outcomes = [run(options.programs, *each) for each in runs]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
