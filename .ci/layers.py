#!/usr/bin/env python3
"""Checks that each part of the tree includes only what docs/architecture.md allows it. It runs no compiler."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("runtime", "codec", "trpc", "examples", "benchmarks", "packaging")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*("[^"]+"|<[^>]+>)', re.MULTILINE)
CLOCK_READ = re.compile(r"\b(?:\w*[Cc]lock::now|clock_gettime|Now)\(")
# Comments, and the raw strings in which the generator keeps the code that it writes.
NOT_CODE = re.compile(r'R"(\w*)\(.*?\)\1"|//[^\n]*', re.DOTALL)


@dataclass(frozen=True)
class Rule:
    """Each pattern matches from the start: of a path from the root, or of a library's header in its <>."""

    files: str
    forbidden: str
    reason: str


RULES = (
    Rule("runtime/", "codec/|trpc/", "includes point down only"),
    Rule("codec/", "trpc/", "includes point down only"),
    Rule("runtime/|codec/|trpc/", "examples/|benchmarks/|test/", "the product does not depend on its users"),
    Rule("runtime/", "<google/|<nghttp2/", "runtime/ knows nothing of RPC"),
    Rule("runtime/|codec/|trpc/(?!config/internal/|ctl/)", "<yaml-cpp/", "YAML is read in trpc/config/internal/"),
    Rule(
        "codec/",
        r"runtime/(?!(buffer|check|result|status|internal/pool)\.h)",
        "codec/ takes only buffers, their pool and plain values from runtime/",
    ),
    Rule(
        "codec/",
        r"<(sys/|netinet/|arpa/|linux/|openssl/|boost/asio|absl/(time|synchronization)/"
        r"|(netdb|poll|unistd|fcntl|pthread|time)\.h"
        r"|(thread|mutex|shared_mutex|condition_variable|future|latch|barrier|semaphore|stop_token|ctime)>)",
        "codec/ has no sockets, threads or clocks",
    ),
    Rule("trpc/(?!ctl/|generator/)", "trpc/(ctl|generator)/", "the library does not depend on its tools"),
    Rule("trpc/(?!testing/)", "trpc/testing/|<gtest/|<gmock/", "only trpc/testing/ is for tests"),
    Rule("examples/|packaging/|benchmarks/(?!micro/)", ".*/internal/", "users include only the API"),
)


def included(file: Path, spelling: str) -> str:
    """What an #include names: a path from the root if it is ours, or else the header in <>."""
    name = spelling[1:-1]
    for candidate in (file.parent / name, ROOT / re.sub(r"^trpc/(?=runtime/|codec/)", "", name)):
        if candidate.is_file():
            return str(candidate.resolve().relative_to(ROOT))
    return f"<{name}>"


def faults(file: Path) -> Iterator[str]:
    path = str(file.relative_to(ROOT))
    code = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), file.read_text())

    def place(match: re.Match[str]) -> str:
        return f"{path}:{code.count(chr(10), 0, match.start()) + 1}"

    for include in INCLUDE.finditer(code):
        header = included(file, include[1])
        for rule in RULES:
            if re.match(rule.files, path) and re.match(rule.forbidden, header):
                yield f"{place(include)}: includes {include[1]}, but {rule.reason}"
    # <chrono> is allowed there, for durations.
    if path.startswith("codec/"):
        yield from (f"{place(read)}: reads a clock, but codec/ has none" for read in CLOCK_READ.finditer(code))


def main() -> int:
    files = sorted(file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cc"))
    found = [fault for file in files for fault in faults(file)]
    print(*found, f"layers: {len(found)} faults in {len(files)} files", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
