"""What many demo agents cost while idle, and while a quarter of them are busy."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.figures import Json, interleaved, milliseconds
from benchmarks.stage import Stage, stage, tmux
from tests.rig import eventually

KINDS = ("started", "adopted")
AT_ONCE = 4
SETTLES_IN = 6  # an agent's files are read for 5 s after its last output


def measure(kind: str, count: int, seconds: float) -> Json:
    with stage("demo") as here:
        guard = here.guard
        guard.agents()
        figures = {"agents": count, "ready": milliseconds(lambda: _fill(here, kind, count)) / 1000}
        agents, daemon = guard.agents(), here.daemon()
        server = psutil.Process(int(tmux(agents[0].server or "", "display", "-p", "#{pid}")))
        # What `pipe-pane` runs is counted as tmux's.
        servers = [server, *(child for child in server.children() if child.name() == "cat")]

        def captures() -> int:
            return sum(guard.explain(agent.id).captures for agent in agents[:: max(1, count // 20)])

        before = captures()
        time.sleep(SETTLES_IN)
        figures["idle_daemon"], figures["idle_tmux"] = _load(seconds, [daemon], servers)
        figures["idle_captures"] = captures() - before
        figures |= interleaved({"ls": lambda: here.run("ls", "--json")}, 5)

        for agent in agents[: count // 4]:
            guard.send(agent.id, "work 600")
        eventually(lambda: sum(row.state == "busy" for row in guard.agents()) == count // 4)
        time.sleep(1)
        figures["busy_daemon"], figures["busy_tmux"] = _load(seconds, [daemon], servers)
        figures["memory"] = daemon.memory_info().rss / 1e6

        guard.stop_daemon()
        figures["unwatched_tmux"] = _load(seconds / 3, [server])[0]
        return figures


def _fill(here: Stage, kind: str, count: int) -> None:
    def add(_: int) -> object:
        return here.start() if kind == "started" else here.open(here.bench.socket)

    add(0)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(add, range(1, count)))
    eventually(lambda: sum(row.state == "idle" for row in here.guard.agents()) == count, 120)


def _load(seconds: float, *groups: list[psutil.Process]) -> list[float]:
    """Each group's share of a core in percent, with the short-lived children that it runs."""

    def spent() -> list[float]:
        return [sum(sum(process.cpu_times()[:4]) for process in group) for group in groups]

    before, began = spent(), time.monotonic()
    time.sleep(seconds)
    after, elapsed = spent(), time.monotonic() - began
    return [100 * (end - start) / elapsed for start, end in zip(before, after, strict=True)]
