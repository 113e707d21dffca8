"""Saves what the daemon observes of an agent: a recording, or one screen."""

import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from tmuxguard.client.blocking import Guard
from tmuxguard.core.codec import decode
from tmuxguard.core.errors import GuardError
from tmuxguard.core.witnesses import Activity
from tmuxguard.operations import declared as ops
from tmuxguard.replay.cast import CastWriter
from tmuxguard.replay.entries import Frame, Start, decode_entry
from tmuxguard.replay.files import private_file
from tmuxguard.replay.screens import save_screen


class Taping:
    def __init__(self, guard: Guard, agent: str) -> None:
        self._guard, self.agent = guard, guard.agent(agent).info
        self._id = secrets.token_hex(8)

    def screen(self, path: Path) -> Path:
        """Save the screen as it is now. Returns its sidecar's path."""
        seen = self._guard.call(ops.Frame(agent=self.agent.id))
        frame, signal = decode(Frame, seen["frame"]), Activity(seen["signal"])
        return save_screen(path, frame, self.agent.provider, signal)

    def run(self, path: Path, began: Callable[[], None]) -> None:
        """Record until `finish` or the agent's exit. Each entry is in the file as it happens."""
        asked = ops.Recording(agent=self.agent.id, recording=self._id)
        with closing(self._guard.stream(asked)) as stream:
            entries = map(decode_entry, stream)
            start = next(entries)
            assert isinstance(start, Start)
            writer = CastWriter(start)
            with private_file(path) as file:
                file.write(writer.header())
                for entry in chain([start], entries):
                    file.write(writer.lines(entry))
                    file.flush()
                    if entry is start:
                        began()

    def finish(self) -> bool:
        """Have `run` return once it has written all that has happened. False if it will not."""
        asked = ops.FinishRecording(agent=self.agent.id, recording=self._id)
        with suppress(GuardError):
            return self._guard.call(asked, start=False)
        return False
