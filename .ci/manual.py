#!/usr/bin/env python3
"""Checks that the manual's links lead somewhere, and that its C++ is taken from code that CI compiles and runs.

A block's lines must stand in one file, in order. The file may have more lines, and other indentation.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ("examples", "test", "codec/tlv")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def words(code: str) -> str:
    return "".join(re.sub(r"#include.*|//.*|/\*|\*/", "", code).split())


def is_excerpt(block: str, source: str) -> bool:
    at = 0
    for line in map(words, block.splitlines()):
        at = source.find(line, at)
        if at < 0:
            return False
        at += len(line)
    return True


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(page: Path, sources: list[str]) -> Iterator[str]:
    text = page.read_text()
    for block in BLOCK.finditer(text):
        if block[1] == "cpp" and not any(is_excerpt(block[2], source) for source in sources):
            yield f"the code at line {text.count(chr(10), 0, block.start()) + 1} is in no example"
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {path}{'#' if anchor else ''}{anchor} leads nowhere"


def main() -> int:
    files = [file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cc")]
    sources = [words(file.read_text()) for file in files]
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    found = [f"{page.relative_to(ROOT)}: {fault}" for page in pages for fault in faults(page, sources)]
    print(*found, f"manual: {len(found)} faults in {len(pages)} pages", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
