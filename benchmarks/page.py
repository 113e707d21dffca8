"""Keeps the latest figures of each section, and writes them into docs/performance.md."""

import json
import os
import platform
import re
from pathlib import Path

import psutil

from benchmarks.chart import chart
from benchmarks.figures import NAMES, Json
from benchmarks.stage import output
from benchmarks.tables import TABLES, targets

CHECKOUT = Path(__file__).parents[1]
RESULTS = CHECKOUT / "benchmarks" / "results.json"
PAGE = CHECKOUT / "docs" / "performance.md"


def publish(section: str, figures: Json) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    if results.get("machine") != (here := machine()):
        results = {"machine": here}  # one page must not mix two machines
    results[section] = figures
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    PAGE.write_text(fill(PAGE.read_text(), results))
    if section == "turns":
        title = "Median overhead per turn on Claude Code (shorter is better)"
        PAGE.with_suffix(".svg").write_text(chart(title, figures["claude"]))


def fill(page: str, results: Json) -> str:
    """Replace what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    blocks = {name: TABLES[name](results[name]) for name in TABLES if name in results}
    blocks |= {"targets": targets(results), "machine": results["machine"]}
    return re.sub(
        r"<!-- ([\w-]+) -->.*?<!-- /\1 -->",
        lambda m: f"<!-- {m[1]} -->\n\n{blocks.get(m[1], 'Not measured.')}\n\n<!-- /{m[1]} -->",
        page,
        flags=re.S,
    )


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    agents = (f"{name} {_version(provider, '--version')}" for provider, name in NAMES.items())
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of"
        f" {model[1] if model else platform.machine()} with"
        f" {psutil.virtual_memory().total / 2**30:.0f} GB, under Linux:\n"
        f"Python {platform.python_version()}, tmux {_version('tmux', '-V')}, {', '.join(agents)}."
    )


def _version(*argv: str) -> str:
    return str(re.findall(r"\d+\.\d[\w.]*", output(argv))[0])
