"""An agent's own floor: paste with no check at all, then spin on its transcript."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.stage import Stage, tmux
from tests.rig import eventually
from tmuxguard.core.values import State
from tmuxguard.providers import get_provider
from tmuxguard.screen import read_capture

SPIN = 0.0005
PATIENCE = 30


class Floor:
    def __init__(self, stage: Stage) -> None:
        self._home = stage.bench.home
        self._transcripts: list[Path] = []
        # A server that tmuxguard is never shown, and a client that is already connected.
        stage.open(socket := stage.bench.root / "floor.sock")

        def idle() -> bool:
            screen = read_capture(tmux(socket, "capture-pane", "-pe"))
            return get_provider(stage.provider).classify(screen).state is State.IDLE

        eventually(idle, 60)
        argv = ["tmux", "-S", str(socket), "-C", "attach", "-f", "no-output,ignore-size"]
        client = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
        stage.cleanup.enter_context(client)
        assert client.stdin
        self._commands = client.stdin

    def __call__(self, prompt: str) -> str:
        reply = prompt.removesuffix(">>").split()[-1]
        wanted, deadline = f'"{reply}"'.encode(), time.monotonic() + PATIENCE
        offsets = {path: path.stat().st_size for path in self._transcripts}
        paste = f"set-buffer '{prompt}' ; paste-buffer -dp"
        self._commands.write(f'{paste} ; set-buffer "\\r" ; paste-buffer -d\n'.encode())
        while time.monotonic() < deadline:
            for path in self._transcripts or _jsonl_under(self._home):
                with path.open("rb") as file:
                    file.seek(offsets.get(path, 0))
                    if wanted in file.read():
                        self._transcripts = [path]
                        return reply
            time.sleep(SPIN)
        raise TimeoutError(f"{reply} reached no transcript")


def _jsonl_under(home: Path) -> list[Path]:
    # Unlike a glob, a walk passes over a folder that vanishes.
    files = (Path(folder, name) for folder, _, names in os.walk(home) for name in names)
    return [path for path in files if path.suffix == ".jsonl"]
