"""What both links to a tmux server offer: commands, and each pane's output."""

import re
import secrets
import socket
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from typing import Protocol

from tmuxguard.core.errors import UnavailableError

OLDEST_TMUX = (3, 3)
# A server that takes longer than this to answer is stuck.
ANSWER_WITHIN = 10.0


class TmuxError(UnavailableError):
    """tmux refused a command."""


class LinkError(TmuxError):
    """The server did not answer, so whether the command ran is unknown."""


class Listener(Protocol):
    def output(self, data: bytes) -> None: ...

    def missed(self) -> None:
        """Output has been lost, and may go on being lost."""


class Link(ABC):
    def __init__(self, socket: str) -> None:
        self.socket = socket
        self.token = secrets.token_hex(8)
        """Marks lines that tmux prints for us, which no pane can then imitate."""
        # -N: never start a server. -u: print UTF-8 whatever the locale.
        self.client = ["tmux", "-N", "-u", "-S", socket]

    @abstractmethod
    async def run(self, commands: str) -> list[str]:
        """Run one line of tmux commands, and give the lines that they print."""

    async def query(self, commands: str) -> list[str]:
        """The same, for commands that change nothing, and so may be run twice."""
        return await self.run(commands)

    @abstractmethod
    async def listen(self, pane: str, key: str, listener: Listener) -> None:
        """Pass the pane's output on, if it can be had. `key` is stable across restarts."""

    @abstractmethod
    async def unlisten(self, pane: str, listener: Listener) -> None: ...

    async def abandon(self, pane: str, key: str) -> None:  # noqa: B027
        """Undo what an earlier daemon did to listen to an agent that has since gone."""

    @abstractmethod
    def hears(self, pane: str) -> bool:
        """Whether the pane's output is arriving."""


def parse_version(said: str) -> tuple[int, int]:
    found = re.search(r"(?<!openbsd-)(\d+)\.(\d+)", said)
    return (int(found[1]), int(found[2])) if found else OLDEST_TMUX  # built from source


@cache
def tmux_version() -> tuple[int, int]:
    """The installed version, or an error that says what to install."""
    needed = ".".join(map(str, OLDEST_TMUX))
    try:
        said = subprocess.run(["tmux", "-V"], capture_output=True, text=True, check=False).stdout
    except OSError:
        raise UnavailableError(
            f"tmux is not on the PATH; install {needed} or later (apt or brew install tmux)"
        ) from None
    if (version := parse_version(said)) < OLDEST_TMUX:
        raise UnavailableError(f"{said.strip()} is too old; tmuxguard needs {needed} or later")
    return version


def listens(path: str) -> bool:
    """A server that has gone leaves its socket behind, which must not cost a client a second."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.setblocking(False)
        return probe.connect_ex(path) == 0
    return False


def decode(output: bytes) -> list[str]:
    """Split on LF alone: a screen may hold what else Python takes for a line's end."""
    return output.decode(errors="replace").split("\n")[:-1]
