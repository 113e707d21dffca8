"""The tmux command that takes a person to an agent's pane."""

from __future__ import annotations

import os
from typing import NamedTuple

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.reports import AgentInfo


class View(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    takes_terminal: bool
    """False where it only moves the client that the person is already in."""


def view_command(agent: AgentInfo) -> View:
    if not (agent.server and agent.pane):
        raise RefusedError(f"{agent.name} is a headless run, which has no pane")
    tmux, pane = ["tmux", "-N", "-S", agent.server], agent.pane
    inside = os.environ.get("TMUX", "").partition(",")[0]
    if inside and os.path.realpath(inside) == agent.server:
        return View([*tmux, "switch-client", "-t", pane], dict(os.environ), takes_terminal=False)
    env = {name: value for name, value in os.environ.items() if name != "TMUX"}
    if not agent.started:
        return View([*tmux, "attach", "-t", pane], env, takes_terminal=True)
    # A session of the viewer's own, so that two viewers can look at two agents.
    viewer = f"view-{os.getpid()}"
    argv = [*tmux, "new-session", "-E", "-s", viewer, "-t", "=tmuxguard"]
    argv += [";", "select-window", "-t", f"{viewer}:.{pane}"]
    argv += [";", "set", "-t", viewer, "destroy-unattached", "on"]
    return View(argv, env, takes_terminal=True)
