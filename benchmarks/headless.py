"""A headless turn, beside the same command line run directly."""

import os

from benchmarks.figures import Json, interleaved
from benchmarks.stage import output, stage
from tmuxguard import Status
from tmuxguard.providers import get_provider

PROMPT = "Go on <<say done>>"
REST = 0.2  # an agent is still exiting when its turn is reported


def measure(provider: str, rounds: int) -> Json:
    with stage(provider) as here:
        cwd = here.bench.project
        output(["git", "init", "-q", str(cwd)])
        argv = get_provider(provider).headless([], None, os.environ, str(cwd)).argv

        def library() -> None:
            assert here.guard.run(provider, PROMPT, cwd=cwd).wait(60).status is Status.COMPLETED

        works = {
            "direct": lambda: output(["timeout", "60", *argv], PROMPT, cwd),
            "library": library,
            "cli": lambda: here.run("run", "--timeout", "60", "--cwd", str(cwd), provider, PROMPT),
        }
        return interleaved(works, rounds, REST)
