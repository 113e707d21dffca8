"""An agent's own word on its state."""

import re
from collections.abc import Callable
from pathlib import Path

from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Activity, Signal
from tmuxguard.screen import Screen


class Signals:
    """One agent's signal over time. This base class is an agent that gives none."""

    source: str | None = None
    """What it is, in a few words, for `explain` and `doctor`."""

    def __init__(self) -> None:
        self.current = Signal()
        self._changes: list[Signal] = []

    def hear(self, output: bytes) -> None:
        """The pane wrote this."""

    def see(self, screen: Screen) -> None:
        """The pane was captured."""

    def miss(self) -> None:
        """Some of the pane's output was lost."""

    def poll(self) -> None:
        """Look at whatever lies outside the pane. This is called often, so keep it cheap."""

    def files(self) -> set[Path]:
        """The files whose change is a reason to poll."""
        return set()

    def report(self, signal: Signal) -> None:
        if signal != self.current:
            self.current = signal
            self._changes.append(signal)

    def changes(self) -> list[Signal]:
        """Every change since the last call, in order."""
        changes, self._changes = self._changes, []
        return changes


class TitleSignals(Signals):
    """A state that the agent keeps in the pane's title."""

    source = "pane title"

    def __init__(self, read: Callable[[str], Signal]) -> None:
        super().__init__()
        self._read = read

    def see(self, screen: Screen) -> None:
        self.report(self._read(screen.title or ""))


_START = b"\x1b]7501;"
_REPORT = re.compile(re.escape(_START) + rb"([^\x07\x1b]*)(?:\x07|\x1b\\)")
_LONGEST_REPORT = 8192
_STATES = frozendict(
    working=Signal(Activity.WORKING),
    blocked=Signal(Activity.ASKING),
    done=Signal(Activity.RESTING, Status.COMPLETED),
    error=Signal(Activity.RESTING, Status.FAILED),
    idle=Signal(Activity.RESTING, Status.INTERRUPTED),
    clear=Signal(),
)


class ProgramStatus(Signals):
    """OSC 7501, the program status protocol. A state is sent once, so a gap voids it."""

    source = "OSC 7501"

    def __init__(self) -> None:
        super().__init__()
        self._partial = b""

    def hear(self, output: bytes) -> None:
        data, end = self._partial + output, 0
        for found in _REPORT.finditer(data):
            signal, end = read_program_status(found[1].decode(errors="replace")), found.end()
            # `idle` means interrupted only straight after work: it also follows `done`, on a key.
            if signal and not (signal is _STATES["idle"] and self.current.outcome):
                self.report(signal)
        begun = data.rfind(_START, max(end, len(data) - _LONGEST_REPORT))
        self._partial = data[begun:] if begun >= 0 else data[max(end, len(data) - len(_START)) :]

    def miss(self) -> None:
        self._partial = b""
        self.report(Signal())


def read_program_status(report: str) -> Signal | None:
    """None for a report with an `id`, which is about a start-up step or a background task."""
    fields = dict(field.partition("=")[::2] for field in report.split(":"))
    return None if "id" in fields else _STATES.get(fields.get("state", ""))
