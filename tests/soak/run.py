"""One soak: seats the agents, plays until enough turns have been sent, and gathers the faults."""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest import mock

import psutil

from tests.rig import Bench, Driver, eventually
from tests.rig.agents import RECIPES
from tests.rig.edits import MAY_EDIT
from tests.rig.isolation import require_jail
from tests.soak import leaks, scenes
from tests.soak.judge import Judge
from tests.soak.leaks import MB, Footprint
from tests.soak.seat import PATIENCE, Seat, Stage, Workspace
from tests.soak.trials import Fault, Outage
from tests.soak.truth import Truth
from tmuxguard import Guard

# The daemon is killed only in this first part. The last one lives on, so that growth can show.
STORMY = 0.55
WARM = 0.8


@dataclass(frozen=True)
class Group:
    """Agents that share a directory. For each, whether tmuxguard starts it or adopts it."""

    provider: str
    started: tuple[bool, ...]
    approvals: bool = False


EVERYONE = (
    Group("claude", (True, False)),
    Group("claude", (False,), approvals=True),
    Group("codex", (True, False)),
    Group("codex", (True,), approvals=True),
    Group("pi", (True, False, False)),
    Group("pi", (True,), approvals=True),
    Group("gemini", (False,)),
    Group("opencode", (True,)),
)


@dataclass(frozen=True)
class Report:
    summary: list[str]
    faults: list[Fault]


def soak(
    bench: Bench, groups: Sequence[Group], turns: int, seed: int, keep: Path | None = None
) -> Report:
    """If there are faults, the evidence is copied to `keep`."""
    require_jail()
    with (
        mock.patch.dict(os.environ, TMUXGUARD_HOME=str(bench.root / "state")),
        Driver(bench) as driver,
    ):
        run = _Soak(driver, groups, turns, seed)
        try:
            report = run.run()
            if keep and report.faults:
                run.save(keep)
            return report
        finally:
            for process in leaks.processes_of(run.homes):
                with suppress(psutil.Error):
                    process.kill()


class _Soak:
    def __init__(self, driver: Driver, groups: Sequence[Group], turns: int, seed: int) -> None:
        self.bench, self.turns, self.seed = driver.bench, turns, seed
        self.homes = self.bench.root / "homes"
        self.guard = Guard(self.bench.socket)
        self.instance = self.guard.channel.instance
        self.stage = Stage(driver, self.guard, Truth(self.bench.root / "model.jsonl"))
        self.outages = self.stage.outages
        self.screens: list[str] = []
        self.seats: list[Seat] = []
        for number, group in enumerate(groups):
            place = self._workspace(group, number)
            for started in group.started:
                alike = sum(seat.place.provider == group.provider for seat in self.seats)
                name = f"{group.provider}{alike + 1}"
                self.seats.append(Seat(self.stage, name, place, started, seed))

    def run(self) -> Report:
        began, faults = time.monotonic(), self.stage.faults
        with ThreadPoolExecutor(len(self.seats)) as pool:
            list(pool.map(self._open, self.seats))
            first = Footprint.of(self._daemon())
            playing = [pool.submit(self._play, seat) for seat in self.seats]

            def short_of(part: float) -> bool:
                going = not all(seat.done() for seat in playing)
                return going and self._sent() < part * self.turns

            self._kill_daemons(lambda: short_of(STORMY))
            while short_of(WARM):
                time.sleep(0.2)
            daemon = self._daemon()
            warm = leaks.memory_of(daemon)
            for seat in playing:
                seat.result()
        last = Footprint.of(daemon)
        if last.memory > warm + leaks.MEMORY_SLACK:
            faults.append(Fault("the daemon", "its memory grew"))
        if len(last.descriptors) > len(first.descriptors):
            why = f"its descriptors grew from {first.descriptors} to {last.descriptors}"
            faults.append(Fault("the daemon", why))
        self._close(daemon)

        self.events = list(self.guard.event_records())
        judge = Judge(self.stage.trials, self.events, self.stage.truth.of, self.outages)
        faults += judge.faults()
        warnings = self.instance.log.read_text().splitlines()
        if any(line.startswith("Traceback") for line in warnings):
            faults.append(Fault("the daemon", "its log holds a traceback"))

        def tally(name: str) -> str:
            counts = Counter(event[name] for event in judge.completions)
            return ", ".join(f"{count} {word}" for word, count in counts.most_common())

        summary = [
            f"seed {self.seed}: {len(judge.completions)} turns in {len(self.seats)} panes,"
            f" {time.monotonic() - began:.0f} s",
            f"agents    {tally('provider')}",
            f"endings   {tally('status')}",
            f"origins   {tally('origin')}",
            f"dialogs   {sum(event['type'] == 'blocked' for event in self.events)},"
            f" {sum(trial.refused for trial in self.stage.trials)} refused",
            f"SIGKILLs  {len(self.outages)} of the daemon, {self.stage.kills} of agents",
            f"excused   {judge.unpasted} unconfirmed (daemon killed before the paste),"
            f" {judge.unwatched} of a person's turns unseen (no daemon ran)",
            f"daemon    {warm / MB:.1f} to {last.memory / MB:.1f} MB over the last"
            f" {1 - WARM:.0%} of turns,"
            f" {len(first.descriptors)} to {len(last.descriptors)} descriptors,"
            f" {len(warnings)} lines of log",
            f"faults    {len(faults)}",
        ]
        return Report(summary, faults)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for path in (*self.instance.home.glob("*.log"), self.bench.root / "model.jsonl"):
            shutil.copy(path, folder)
        records = {
            "events": self.events,
            "trials": map(asdict, self.stage.trials),
            "outages": map(asdict, self.outages),
        }
        for name, rows in records.items():
            lines = (json.dumps(row, default=str) + "\n" for row in rows)
            (folder / f"{name}.jsonl").write_text("".join(lines))
        (folder / "screens.txt").write_text("\n".join(self.screens))

    def _workspace(self, group: Group, number: int) -> Workspace:
        home, cwd = self.homes / str(number), self.bench.root / f"project{number}"
        home.mkdir(parents=True)
        self.bench.repository(cwd)
        recipe = RECIPES[group.provider]
        args = MAY_EDIT.get(group.provider, ())
        argv, env = recipe.prepare(home, cwd, self.bench.url, approvals=group.approvals, args=args)
        return Workspace(group.provider, cwd, group.approvals, argv, env | {"HOME": str(home)})

    def _open(self, seat: Seat) -> None:
        self._daemon()
        seat.launch()
        self._attempt(seat, scenes.single)

    def _play(self, seat: Seat) -> None:
        while self._sent() < self.turns:
            self._attempt(seat, scenes.play)

    def _sent(self) -> int:
        return sum(trial.origin == "sent" for trial in self.stage.trials)

    def _attempt(self, seat: Seat, scene: Callable[[Seat], None]) -> None:
        """A scene that cannot go on is a fault, and its seat gets a new agent."""
        try:
            scene(seat)
        except Exception as error:
            subject = f"{seat.agent.name} ({seat.scene}, up to {seat.tag()})"
            self.stage.faults.append(Fault(subject, f"stuck: {error!r}"))
            with suppress(Exception):
                self.screens += [subject, repr(self.guard.explain(seat.agent.name)), seat.screen()]
            for trial in self.stage.trials:
                if trial.agent == seat.agent.name and time.time() < trial.began + 2 * PATIENCE:
                    trial.upset, trial.upset_at = trial.upset or "exited", trial.began
            seat.kill()
            seat.launch()

    def _daemon(self) -> int:
        self.guard.agents()
        return eventually(self.guard.daemon_status, PATIENCE).pid

    def _kill_daemons(self, going: Callable[[], bool]) -> None:
        chance = random.Random(self.seed)
        due = time.monotonic() + chance.uniform(1, 4)
        while going():
            time.sleep(0.02)
            if time.monotonic() > due:
                with self.stage.launching:
                    pid, began = self._daemon(), time.time()
                    os.kill(pid, signal.SIGKILL)
                    eventually(lambda pid=pid: self._daemon() != pid, PATIENCE)
                self.outages.append(Outage(began, time.time()))
                due = time.monotonic() + chance.uniform(0.3, 6)

    def _close(self, daemon: int) -> None:
        for seat in self.seats:
            seat.agent.stop(force=True)

        def left() -> set[str]:
            return set(leaks.left_behind(self.instance, daemon, self.bench.socket, self.homes))

        with suppress(AssertionError):
            eventually(lambda: not left(), 15)
        self.stage.faults += [Fault("left behind", what) for what in left()]
