"""What a recording is made of. Times are the daemon's monotonic clock, to the last digit."""

from dataclasses import dataclass
from typing import get_args

from tmuxguard.core.codec import Json, decode
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.messages import PaneInput
from tmuxguard.screen import Screen, read_capture


@dataclass(frozen=True)
class Frame:
    """One capture."""

    text: str
    cols: int
    cursor: tuple[int, int] | None = None
    cursor_visible: bool | None = None
    title: str | None = None

    @classmethod
    def of(cls, screen: Screen) -> Frame:
        return cls(screen.capture, screen.width, screen.cursor, screen.cursor_visible, screen.title)

    @property
    def rows(self) -> int:
        return self.text.count("\n")

    def screen(self) -> Screen:
        return read_capture(
            self.text,
            width=self.cols,
            cursor=self.cursor,
            cursor_visible=self.cursor_visible,
            title=self.title,
        )


@dataclass(frozen=True)
class Start:
    """The first entry, and the first after each restart of the daemon."""

    at: float
    time: float
    """The time of day."""
    seq: int
    """The journal's newest event."""
    agent: str
    pane: str
    provider: str
    cols: int
    rows: int
    snapshot: Json


@dataclass(frozen=True)
class Step:
    """One input of the turn machine."""

    at: float
    input: str
    """The name of its class."""
    fields: Json | None = None
    """A look has no verdict here, unless that came from something other than the classifier."""
    frame: Frame | None = None
    new_turn: str | None = None
    """The id of a turn that came to the foreground in this step."""
    wake_at: float | None = None
    look_at: float | None = None
    """With `wake_at`, the timers that the step left."""


@dataclass(frozen=True)
class Finish:
    at: float


type Entry = Start | Step | Finish

_ENTRIES: dict[str, type[Entry]] = {kind.__name__: kind for kind in (Start, Step, Finish)}
_INPUTS: dict[str, type[PaneInput]] = {kind.__name__: kind for kind in get_args(PaneInput)}


def encode_entry(entry: Entry) -> Json:
    given = {k: v for k, v in vars(entry).items() if v is not None}
    return {"entry": type(entry).__name__} | given


def decode_entry(data: Json) -> Entry:
    return decode(_ENTRIES[data["entry"]], data)


def decode_input(step: Step) -> PaneInput:
    if step.input not in _INPUTS:
        raise RefusedError(f"the input {step.input!r} is unknown; a later tmuxguard may replay it")
    return decode(_INPUTS[step.input], step.fields or {})
