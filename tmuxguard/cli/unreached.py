"""For `doctor`: the panes that show an agent which tmuxguard cannot reach."""

from collections.abc import AsyncIterator, Collection
from pathlib import Path, PurePath
from typing import NamedTuple

from tmuxguard.daemon.agents.recognition import recognise, topmost_agent
from tmuxguard.process.identity import Process, ProcessTable, argv_of
from tmuxguard.providers import all_providers
from tmuxguard.replay.screens import shows_agent
from tmuxguard.tmux.listing import list_panes
from tmuxguard.tmux.pane import Pane
from tmuxguard.tmux.pipe_link import PipeLink

_THERE = "Run it in tmux {}, install tmuxguard beside it, and use `tmuxguard --host HOST`"
_OWN_PANE = "Keys might not reach it there. Run it in a pane of its own"
# The programs that show a process which is not under them, and what to do about each.
_ADVICE = frozendict(
    dict.fromkeys(("ssh", "mosh-client", "et"), _THERE.format("on that machine"))
    | dict.fromkeys(
        ("docker", "podman", "nerdctl", "kubectl", "lxc", "incus"),
        _THERE.format("in the container") + ", which needs ssh; or run tmuxguard in there",
    )
    | dict.fromkeys(("screen", "zellij", "dtach", "abduco"), _OWN_PANE)
    | {"tmux": "Name the inner tmux server with -L or -S"}
)


class Unreached(NamedTuple):
    pane: str
    says: str
    advice: str


async def unreached(socket: str, scratch: Path, known: Collection[str]) -> AsyncIterator[Unreached]:
    """Of the panes on a running server, less those that are `known` to hold an agent."""
    link = PipeLink(socket, scratch)
    panes = [pane for pane in (await list_panes(link)).values() if pane.id not in known]
    table = ProcessTable(under=(pane.pid for pane in panes))
    for pane in panes:
        if (found := topmost_agent(table, pane.pid)) and not recognise(table, pane.pid):
            says = f"{found.provider.name} runs inside another program's terminal"
            yield Unreached(pane.id, says, _OWN_PANE)
        elif carrier := _carrier(table, pane.pid):
            screen = (await Pane(link, pane.id, pane.pid, scratch).capture()).screen
            if any(shows_agent(provider.classify(screen)) for provider in all_providers().values()):
                says = f"shows an agent behind {carrier}, which cannot be reached from here"
                yield Unreached(pane.id, says, _ADVICE[carrier])


def _carrier(table: ProcessTable, root_pid: int) -> str | None:
    for _, process in table.walk(root_pid):
        name = PurePath(*argv_of(process)[:1]).name
        if name in _ADVICE and Process(process.pid).has_terminal:
            return name
    return None
