#!/usr/bin/env python3
"""Runs clang-tidy on C++ files: tidy.py BUILD_DIR FILE...

Most of clang-tidy's time goes on headers, so the files of one area are included into one translation unit and checked
together. Files whose private names clash go to separate units.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIAGNOSTIC = re.compile(r"^(?=\S[^\n]*?:\d+:\d+: (?:fatal error|error|warning): )", re.MULTILINE)


def place(diagnostic: str) -> Path:
    """Headers are included through links in the build folder."""
    return Path(diagnostic.split(":", 1)[0]).resolve()


def area(file: Path) -> tuple[str, ...]:
    folders = file.relative_to(ROOT).parent.parts
    if folders[:2] in (("test", "runtime"), ("test", "trpc")):
        return folders[:2]
    return folders[:1] if folders[0] in ("runtime", "codec", "trpc", "test") else ("programs",)


def inclusion(file: Path, index: int) -> str:
    line = f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n'
    if "\nint main(" not in file.read_text():
        return line
    # Each program's main gets a name of its own.
    return f"#define main main_{index}  // NOLINT\n{line}#undef main\n"


def search_flags(commands: list[str]) -> list[str]:
    """Every definition and include folder that any of the commands has."""
    flags: dict[tuple[str, ...], None] = {}
    for command in commands:
        words = iter(shlex.split(command))
        for word in words:
            if word == "-isystem":
                flags[word, next(words)] = None
            elif word.startswith(("-I", "-D")):
                flags[(word,)] = None
    return [word for flag in flags for word in flag]


@dataclass
class Checker:
    flags: list[str]

    def run(self, files: list[Path], before: list[str], after: list[str]) -> subprocess.CompletedProcess[str]:
        with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
            unit.writelines(inclusion(file, index) for index, file in enumerate(files))
            unit.flush()
            command = [*before, unit.name, *after, "-std=c++20", "-w", "-ferror-limit=0", *self.flags]
            return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)

    def split(self, files: list[Path]) -> list[list[Path]]:
        """Divides the files into groups that compile together. One that does not compile ends up alone."""
        if len(files) == 1:
            return [files]
        result = self.run(files, ["clang++-19", "-fsyntax-only"], [])
        if result.returncode == 0:
            return [files]
        blamed = {place(diagnostic) for diagnostic in DIAGNOSTIC.split(result.stderr)[1:]}
        moved = [file for file in files if file in blamed]
        if len(moved) in (0, len(files)):
            moved = files[len(files) // 2 :]
        return self.split([file for file in files if file not in moved]) + self.split(moved)

    def tidy(self, files: list[Path]) -> list[str]:
        result = self.run(files, ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"], ["--"])
        diagnostics = DIAGNOSTIC.split(result.stdout)[1:]
        if result.returncode not in (0, 1) or (result.returncode == 1 and not diagnostics):
            sys.exit(f"clang-tidy failed on the unit that has {files[0]}:\n{result.stdout}{result.stderr}")
        return diagnostics


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    files = {Path(name).resolve() for name in sys.argv[2:]}
    entries = json.loads((build / "compile_commands.json").read_text())
    checker = Checker(search_flags([entry["command"] for entry in entries]))

    areas: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in sorted(files):
        areas[area(file)].append(file)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        units = [unit for split in pool.map(checker.split, areas.values()) for unit in split]
        units.sort(key=lambda unit: -sum(file.stat().st_size for file in unit))
        diagnostics = [diagnostic for found in pool.map(checker.tidy, units) for diagnostic in found]

    # A header's findings come once from each unit that includes it.
    findings: dict[str, str] = {}
    for diagnostic in diagnostics:
        file = place(diagnostic)
        if file in files or "[clang-diagnostic-error]" in diagnostic:
            text = os.path.relpath(file) + diagnostic[diagnostic.index(":") :]
            findings.setdefault(text.splitlines()[0], text)
    print(*(findings[line] for line in sorted(findings)), sep="", end="")
    print(f"clang-tidy: {len(findings)} findings in {len(files)} files, checked as {len(units)} units")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
