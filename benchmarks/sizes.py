"""Daemon start, `ls` and `send`, beside a large transcript or journal, and with a large prompt."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import Json, interleaved, milliseconds
from benchmarks.stage import Stage, stage
from tmuxguard import Agent, Status


def transcript(megabytes: float, rounds: int) -> Json:
    def grow(_: Stage, agent: Agent) -> None:
        files = (Path(file.path) for file in psutil.Process(agent.info.pid).open_files())
        path = next(path for path in files if path.suffix == ".jsonl")
        turn = [json.loads(line) for line in path.read_text().splitlines()]
        lines = "".join(json.dumps(record | {"padding": "x" * 900}) + "\n" for record in turn)
        with path.open("a") as file:
            file.writelines([lines] * round(megabytes * 1e6 / len(lines)))

    return _after(grow, rounds)


def journal(events: int, rounds: int) -> Json:
    def grow(here: Stage, _: Agent) -> None:
        """Copy the one turn and its events, each time under a new id."""
        with closing(sqlite3.connect(here.guard.channel.instance.journal)) as db, db:
            (each,) = db.execute("SELECT count(*) FROM events WHERE turn IS NOT NULL").fetchone()
            db.execute(
                """CREATE TEMP TABLE copies AS
                WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < ?)
                SELECT printf('t-%012x', i) AS copy FROM c WHERE ?""",
                (-(-events // each), events),
            )
            db.execute(
                """INSERT INTO turns SELECT copy, agent_id, agent, provider, key, origin, phase,
                created, finished, state, prompt, NULL FROM copies CROSS JOIN turns"""
            )
            db.execute(
                """INSERT INTO events SELECT NULL, time, type, copy, replace(body, turn, copy)
                FROM copies CROSS JOIN events WHERE turn IS NOT NULL"""
            )

    return _after(grow, rounds)


def prompt(size: int, rounds: int) -> Json:
    with stage("demo") as here:
        agent, text = here.start(), "work 0 " + "x" * (size - len("work 0 "))
        daemon = here.daemon()
        before = sum(daemon.cpu_times()[:2])
        figures = interleaved({"send": lambda: _send(agent, text)}, rounds)
        return figures | {"cpu": 1000 * (sum(daemon.cpu_times()[:2]) - before) / (rounds + 1)}


def _after(grow: Callable[[Stage, Agent], None], rounds: int) -> Json:
    """Each round has a new daemon, which has read nothing yet."""
    with stage("demo") as here:
        agent = here.start()
        _send(agent, "say first")
        here.guard.stop_daemon()
        grow(here, agent)
        works = {
            "start": here.guard.agents,
            "send": lambda: _send(agent, "say next"),
            "ls": lambda: here.run("ls", "--json"),
        }
        samples = []
        for _ in range(rounds):
            samples.append({name: milliseconds(work) for name, work in works.items()})
            here.guard.stop_daemon()
        return {name: median(sample[name] for sample in samples) for name in works}


def _send(agent: Agent, text: str) -> None:
    assert agent.send(text).wait(60).status is Status.COMPLETED
