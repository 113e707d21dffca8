"""The tmux command that takes a person to an agent's pane."""

import os
import shlex
import subprocess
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
    # A session of the viewer's own, so that two viewers can look at two agents.
    viewer = f"view-{os.urandom(3).hex()}"
    steps = [
        ["new-session", "-E", "-s", viewer, "-t", pane if not agent.started else "=tmuxguard"],
        ["set", "-t", viewer, "destroy-unattached", "on"],
        ["select-window", "-t", f"{viewer}:.{pane}"],
        ["select-pane", "-t", pane],
    ]
    if not agent.started:
        shared = " ; ".join(map(shlex.join, steps))
        choice = ["if", "-F", "-t", pane, "#{session_attached}", shared, f"attach -t {pane}"]
        return View([*tmux, *choice], env, takes_terminal=True)
    # When its window closes, tmux would show the next agent, and give it the person's keys.
    leave = f"if -F -t {viewer}: '#{{!=:#{{pane_id}},{pane}}}' 'detach-client -s {viewer}'"
    steps.append(["set-hook", "-t", viewer, "session-window-changed", leave])
    if inside and _prefix(inside) == "C-b":
        steps.append(["set", "-t", viewer, "status-right", " Ctrl-b Ctrl-b d leaves it running "])
    words = [word for step in steps for word in (";", *step)][1:]
    return View([*tmux, *words], env, takes_terminal=True)


def _prefix(server: str) -> str:
    """The key that the tmux around the viewer keeps for itself unless it is pressed twice."""
    ask = ["tmux", "-N", "-S", server, "display-message", "-p", "#{prefix}"]
    try:
        return subprocess.run(ask, capture_output=True, text=True, timeout=1).stdout.strip()
    except OSError, subprocess.TimeoutExpired:
        return ""
