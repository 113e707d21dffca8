"""Launching an agent as the caller would: in their folder, with their environment."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tmuxguard.core.errors import RefusedError
from tmuxguard.process.keeper import MARK
from tmuxguard.process.launch import Orders
from tmuxguard.providers.base import Launch, Provider

# These describe the caller's terminal. An agent's `tmux` commands must not reach our own server
# either: they could break the layout that makes control mode safe there.
_TERMINAL = ("TMUX", "TMUX_PANE", "COLUMNS", "LINES", "OLDPWD")


@dataclass(frozen=True)
class Place:
    """Where and as whom to launch. It is never stored or logged."""

    cwd: str
    env: dict[str, str]
    umask: int

    def orders(self, provider: Provider, launch: Launch, agent_id: str, *, pane: bool) -> Orders:
        """Refuses what could not be launched."""
        if not Path(self.cwd).is_dir():
            raise RefusedError(f"there is no directory {self.cwd}")
        folders = self.env.get("PATH", os.defpath).split(os.pathsep)
        path = os.pathsep.join(str(Path(self.cwd, folder)) for folder in folders)
        if not (program := shutil.which(launch.argv[0], path=path)):
            raise RefusedError(f"{launch.argv[0]} is not on the PATH; install it first")
        env = {k: v for k, v in self.env.items() if k not in (*_TERMINAL, *launch.unset)}
        env |= launch.env | {"PWD": self.cwd, MARK: agent_id}
        shared = provider.shared_processes
        return Orders(program, launch.argv, env, self.cwd, self.umask, pane, shared)
