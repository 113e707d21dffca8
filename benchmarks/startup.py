"""A short command's whole process, beside the least that a Python command could take."""

import sys

from benchmarks.figures import Json, interleaved
from benchmarks.stage import output, stage, tmux

SHELLS = 5  # `ls` searches every pane that has no agent


def measure(rounds: int) -> Json:
    with stage("demo") as here:
        here.start(), here.start(), here.adopt()
        for _ in range(SHELLS):
            tmux(here.bench.socket, "new-window", "-d", "sh")
        works = {
            "python": lambda: output([sys.executable, "-c", "import click, json, socket"]),
            "ls": lambda: here.run("ls", "--json"),
        }
        return interleaved(works, rounds)
