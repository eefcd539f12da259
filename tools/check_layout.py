#!/usr/bin/python3
"""Checks that the product's folders fit on a screen, and that each of its names means one thing.

Usage: check_layout.py [ROOT]
"""
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterator

FOLDERS = ("agent", "collectors", "common", "config", "exporters", "groups", "likwid", "perfctr")
MOST_FILES = 27
PER_ARCHITECTURE = re.compile(r"_(arm|x86)\.c$")  # a program has one of them
# clang-format starts every definition in the first column, and a function's body on its own line.
DEFINITIONS = (
    ("type", r"\b(?:struct|union|enum) (\w+) \{"),
    ("type", r"^typedef (?:VECTOR\(.*\))?[^;({]*?\b(?!VECTOR)(\w+)(?:;|\((?!\*))"),
    ("function", r"^(?!static\b)\w[^;={}()\n]*?\b(?!main\b)(\w+)\([^;{}]*\)\n\{"),
)


def names_in(text: str) -> set[str]:
    """A file may define a name twice, under #if and #else."""
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    return {f"{kind} {name}" for kind, pattern in DEFINITIONS
            for name in re.findall(pattern, code, re.M)}


def findings(root: Path) -> Iterator[str]:
    files = sorted(path.relative_to(root)
                   for folder in FOLDERS for path in (root / folder).rglob("*.[ch]"))
    for folder, count in Counter(path.parent for path in files).items():
        if count > MOST_FILES:
            yield f"{folder}: {count} source files are more than {MOST_FILES}; divide the folder"
    places = defaultdict(set)
    for path in files:
        for name in names_in((root / path).read_text()):
            places[name].add(PER_ARCHITECTURE.sub("_*.c", str(path)))
    for name, paths in sorted(places.items()):
        if len(paths) > 1:
            yield f"the {name} is defined in {' and '.join(sorted(paths))}; rename all but one"


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(sys.argv[1] if sys.argv[1:] else "."))) or None)
