"""tmuxguard's own server: one session, an anchor window, and a one-pane window for each agent.

In this layout control mode is safe, so the server loads no configuration and binds no key that
could change it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

# Slower to import than the rest of the daemon, and not needed for adopted panes.
lazy import libtmux
lazy from libtmux.exc import LibTmuxException

from tmuxguard.tmux.link import Link, TmuxError
from tmuxguard.tmux.syntax import command, equals, literal

SESSION = "tmuxguard"
ANCHOR = "%0"
# Large enough that dialogs show their whole command.
COLUMNS, ROWS = 160, 48

_OPTIONS = frozendict(
    {
        "remain-on-exit": "on",  # keeps a failed launch's last screen
        "automatic-rename": "off",  # which costs a look at every pane's process, twice a second
        "default-size": f"{COLUMNS}x{ROWS}",
        "escape-time": "10",
        "focus-events": "on",
        "extended-keys": "on",
        "status-left": " #W ",
        "status-left-length": "70",
        "status-right": " Ctrl-b d leaves the agent running ",
        "status-interval": "0",
        "window-status-format": "",
        "window-status-current-format": "",
    }
)
_KEYS = frozendict({"d": "detach-client", "[": "copy-mode", "C-b": "send-prefix"})


def _server(socket: Path) -> libtmux.Server:
    return libtmux.Server(socket_path=socket, config_file=os.devnull)


def ensure_server(socket: Path) -> None:
    """Start the server unless it runs. This blocks."""
    server = _server(socket)
    try:
        if server.has_session(SESSION):
            return
        server.new_session(SESSION, window_name="-", window_command="exec cat", x=COLUMNS, y=ROWS)
    except LibTmuxException as error:
        raise TmuxError(f"cannot start tmuxguard's tmux server: {error}") from error
    commands = [["set", "-g", name, value] for name, value in _OPTIONS.items()]
    commands += [["unbind", "-a", "-T", table] for table in ("prefix", "root")]
    commands += [["bind", "-T", "prefix", key, action] for key, action in _KEYS.items()]
    server.cmd(*[word for words in commands for word in (*words, ";")][:-1])


def kill_server(socket: Path) -> None:
    if socket.exists():
        _server(socket).cmd("kill-server")
        socket.unlink(missing_ok=True)


async def open_window(link: Link, name: str, argv: Sequence[str]) -> tuple[str, int]:
    """Run `argv`, with no shell, in a new window. Returns its pane and its process."""
    new = ("new-window", "-dP", "-F", "#{pane_id} #{pane_pid}", "-t", f"={SESSION}:")
    lines = await link.run(command(*new, "-n", literal(name), "-c", "/", "--", *argv))
    pane, pid = lines[-1].split()
    return pane, int(pid)


async def close_window(link: Link, pane: str, root_pid: int) -> None:
    same = equals("pane_pid", root_pid)
    await link.run(command("if", "-F", "-t", pane, same, command("kill-window", "-t", pane)))
