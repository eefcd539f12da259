#!/usr/bin/python3
"""Rewrites docs/reference/series.md from the output of `hpmon metrics`."""

import argparse
import subprocess
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs/reference/series.md"
HEAD = """# List of series

Every series that the agent can export, as `hpmon metrics` lists them. `./dev docs` writes this
page. `SCOPE` and its labels, the rules, and the group that gives each measurement are in
[Metrics](metrics.md). The site's own labels are on every series.

| Series | Type | Labels | Meaning |
|---|---|---|---|
"""


def row(line: str) -> str:
    name, kind, labels, meaning = line.split("\t")
    shown = ", ".join(f"`{label}`" for label in labels.split(",") if label)
    return f"| `{name}` | {kind} | {shown} | {meaning} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hpmon", type=Path, help="the program to ask")
    parser.add_argument("--output", type=Path, default=PAGE, help="write the page here instead")
    args = parser.parse_args()
    listing = subprocess.check_output([args.hpmon, "metrics"], text=True)
    args.output.write_text(HEAD + "".join(map(row, listing.splitlines())))


if __name__ == "__main__":
    main()
