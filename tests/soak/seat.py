"""A place for one agent, which is launched again whenever it has been killed."""

import os
import random
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from tests.rig import Driver, eventually
from tests.rig.bench import command_line
from tests.soak.trials import Fault, Outage, Trial
from tests.soak.truth import Truth
from tmuxguard import Guard

# Nothing in a scene takes a tenth of this on a quiet machine.
PATIENCE = 60
WIDTHS = (80, 120, 200)


@dataclass
class Stage:
    """What all seats share."""

    driver: Driver
    guard: Guard
    truth: Truth
    trials: list[Trial] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    launching: threading.Lock = field(default_factory=threading.Lock)
    """Held by a `start`, which cannot be asked again, and by a kill of the daemon."""
    kills: int = 0


@dataclass(frozen=True)
class Workspace:
    """A directory, and a home whose configuration suits it. Seats may share one."""

    provider: str
    cwd: Path
    approvals: bool
    argv: list[str]
    env: dict[str, str]


class Seat:
    def __init__(self, stage: Stage, name: str, place: Workspace, started: bool, seed: int) -> None:
        self.stage, self.name, self.place, self.started = stage, name, place, started
        self.random = random.Random(f"{seed} {name}")
        self.scene = "launch"
        self.turns_in_conversation = 0
        self._trials = self._lives = 0

    def launch(self) -> None:
        place, guard, bench = self.place, self.stage.guard, self.stage.driver.bench
        self._lives += 1
        self.turns_in_conversation = 0
        if self.started:
            target = f"{self.name}.{self._lives}"
            args = (place.provider, "--name", target, "--cwd", str(place.cwd), "--")
            with self.stage.launching:
                done = self.stage.driver.run("start", *args, *place.argv[1:], env=place.env)
            assert done.returncode == 0, done.stderr
        else:
            # The shell keeps the pane when the agent has gone, so that a pipe left on it shows.
            shell = f"{command_line(place.argv, place.env)}; exec cat"
            new = ("new-session", "-dP", "-F#{pane_id}", "-x120", "-y36", "-c", str(place.cwd))
            target = bench.tmux(*new, "bash", "--norc", "-ic", shell).strip()

        def ready() -> list[str]:
            time.sleep(0.3)
            rows = (row for row in guard.agents() if row.state == "idle")
            return [r.id for r in rows if target == (r.name if r.started else r.pane)]

        self.agent = guard.agent(eventually(ready, 2 * PATIENCE)[0])
        self.tmux("resize-window", "-x", str(self.random.choice(WIDTHS)))

    def kill(self) -> None:
        """What a started agent leaves is its keeper's to end. An adopted one has no keeper."""
        with suppress(psutil.NoSuchProcess):
            agent = psutil.Process(self.agent.info.pid)
            for process in [agent, *([] if self.started else agent.children(recursive=True))]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def tag(self) -> str:
        self._trials += 1
        return f"{self.name}-{self._trials:04d}"

    def trial(self, tag: str, prompt: str, **fields: Any) -> Trial:
        return Trial(tag, self.scene, self.agent.name, prompt, **fields)

    def note(self, trial: Trial) -> None:
        trial.began = time.time()
        self.turns_in_conversation += 1
        self.stage.trials.append(trial)

    def tmux(self, verb: str, *args: str) -> str:
        info = self.agent.info
        assert info.server and info.pane
        argv = ["tmux", "-u", "-f", os.devnull, "-S", info.server, verb, "-t", info.pane, *args]
        return subprocess.check_output(argv, text=True, timeout=PATIENCE)

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def pause(self, longest: float) -> None:
        """Short pauses are the likeliest, since the races lie just after each step."""
        time.sleep(longest * self.random.random() ** 2)
