"""A throwaway instance, for the demo and for tests."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tmuxguard.client.blocking import Guard
from tmuxguard.core.errors import GuardError


@contextmanager
def scratch_guard() -> Iterator[Guard]:
    """A Guard with its own journal, daemon and tmux servers. All of it ends with the block."""
    # Not in the usual temporary folder, whose name can be too long for a socket's.
    home = Path(tempfile.mkdtemp(prefix="tmuxguard-", dir="/tmp"))
    guard = Guard(home / "user.sock", home=home)
    tmux = shutil.which("tmux") or "tmux"  # now, since a test may change the PATH
    try:
        yield guard
    finally:
        with suppress(GuardError):
            for agent in guard.agents(start_daemon=False):
                if agent.pane is None:
                    guard.agent(agent.id).stop(force=True)
        guard.stop_daemon()
        # Each keeper ends its agent's tree when its pane closes.
        for socket in (home / "user.sock", guard.channel.instance.tmux_socket):
            if socket.exists():
                kill = [tmux, "-S", str(socket), "kill-server"]
                subprocess.run(kill, capture_output=True, check=False)
        shutil.rmtree(home, ignore_errors=True)
