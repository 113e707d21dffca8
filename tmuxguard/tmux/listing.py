"""The one narrow listing that finds new and dead panes, and the panes that a target names."""

import re
from typing import NamedTuple

from tmuxguard.tmux.link import Link, LinkError, TmuxError
from tmuxguard.tmux.syntax import command

_FORMAT = (
    "#{pane_id} #{session_id} #{pane_pid} #{pane_dead} #{pane_pipe} #{window_activity} "
    "#{||:#{pane_in_mode},#{pane_input_off}} #{&&:#{pane_active},#{window_active_clients}} "
    "#{pane_current_command}"
)
_LINE = re.compile(r"(%\d+) (\$\d+) (\d+) ([01]) ([01]) (\d+) ([01]) ([01]) (.*)")


class Listed(NamedTuple):
    id: str
    session: str
    pid: int
    dead: bool
    piped: bool
    activity: int
    """When its window last had output, in whole seconds."""
    shut: bool
    """In copy mode, or with its input off."""
    viewed: bool
    command: str


async def list_panes(link: Link) -> dict[str, Listed]:
    panes: dict[str, Listed] = {}
    for line in await link.run(command("list-panes", "-a", "-F", _FORMAT)):
        if found := _LINE.fullmatch(line):
            pane, session, pid, dead, piped, activity, shut, viewed, program = found.groups()
            flags = (shut == "1", viewed == "1")
            listed = (int(pid), dead == "1", piped == "1", int(activity), *flags, program)
            panes.setdefault(pane, Listed(pane, session, *listed))
    return panes


async def panes_of(link: Link, target: str) -> list[str]:
    """The ids of the panes in a session, a window or a pane. Empty if there is no such thing."""
    if not target.strip("=:."):  # tmux would take it for whichever pane was last used
        return []
    session, colon, rest = target.partition(":")
    if session[:1] not in ("", "%", "@", "$", "="):
        session = "=" + session  # or a mistyped name would match a session by its prefix
    whole_session = not rest and session[:1] in ("=", "$")
    target = f"{session}:" if whole_session else session + colon + rest
    one_pane = target.startswith("%") or "." in (rest or session) and not whole_session  # noqa: RUF021
    listing = command("list-panes", *["-s"] * whole_session, "-t", target, "-F", "#{pane_id}")
    try:
        panes = await link.run(listing)  # unlike display-message, it fails on a bad target
        if one_pane:
            return await link.run(command("display-message", "-p", "-t", target, "#{pane_id}"))
    except LinkError:
        raise
    except TmuxError:
        return []
    return panes
