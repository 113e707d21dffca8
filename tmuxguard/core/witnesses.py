"""What the three witnesses can say: the screen's verdict, the signal, the transcript's marks."""

from dataclasses import dataclass
from enum import StrEnum

from tmuxguard.core.values import Dialog, ErrorKind, Origin, State, Status, Usage


@dataclass(frozen=True)
class Prompt:
    """A turn began."""

    text: str
    origin: Origin = Origin.HUMAN
    exact: bool = True
    """False where the agent recorded something other than what was typed, or nothing."""


@dataclass(frozen=True)
class Steer:
    """More text joined the running turn."""

    text: str


@dataclass(frozen=True)
class Progress:
    """The turn moved on, so any end that was not firm is void."""

    reply: str | None = None
    aside: bool = False
    """It is a subagent's or a teammate's, which shows life but voids nothing."""
    may_end: bool = False
    """The agent may stop here, and would record nothing more. Only its rest can tell."""


@dataclass(frozen=True)
class Spent:
    """The turn's usage so far."""

    usage: Usage


@dataclass(frozen=True)
class Delegating:
    """The agent is at rest, but its subagents still work for this turn. An End will follow."""


@dataclass(frozen=True)
class AwaitsReset:
    """The agent has reached a usage limit, and will go on with this turn by itself."""

    resets_at: float | None = None


@dataclass(frozen=True)
class End:
    status: Status
    reply: str | None = None
    """None leaves the last `Progress.reply` standing."""
    error: str | None = None
    firm: bool = True
    """False means only: if the agent rests now, this is how the turn ended."""
    kind: ErrorKind | None = None
    """Why it failed, if the agent says. Otherwise that is read from the words of `error`."""
    retry_at: float | None = None
    """When the usage limit that it ran into resets, in seconds since 1970."""

    @property
    def outlasts_exit(self) -> bool:
        """Whether it stands if the agent dies now. A crash may have cut a retry short."""
        return self.firm or self.status is Status.COMPLETED


@dataclass(frozen=True)
class CommandDone:
    """A command that needs no model (`/clear`, `/compact`) has finished."""

    output: str = ""
    error: str | None = None


@dataclass(frozen=True)
class Conversation:
    """The agent's own id for the conversation, and the file that it is written to."""

    id: str
    path: str | None = None


Mark = (
    Prompt | Steer | Progress | Spent | Delegating | AwaitsReset | End | CommandDone | Conversation
)


class Activity(StrEnum):
    SILENT = "silent"
    """There is no signal, or a change of it may have been missed."""
    STARTING = "starting"
    WORKING = "working"
    ASKING = "asking"
    MENU = "menu"
    """A menu is open, which says nothing of the turn behind it."""
    RESTING = "resting"


@dataclass(frozen=True)
class Signal:
    """The agent's own word on its state: OSC 7501, a status file or its title."""

    activity: Activity = Activity.SILENT
    outcome: Status | None = None
    background: bool = False

    @property
    def running(self) -> bool:
        return self.activity in (Activity.WORKING, Activity.ASKING)


@dataclass(frozen=True)
class Verdict:
    """What one screen shows. No match is `unknown`, never `idle`."""

    state: State
    why: str
    composer: bool = False
    draft: str = ""
    folded: bool = False
    """The draft, less its attachments, is a chip that stands for pasted text."""
    dialog: Dialog | None = None
    background: bool = False
    content: int = 0
    """A digest of the conversation's latest text, blind to spinners and clocks."""
    ending: End | None = None
    """How the last turn on the screen ended: the witness of last resort."""
    attachments: tuple[str, ...] = ()
    """The chips in the draft that stand for files."""
    other_conversation: bool = False
    """The keys go to a subagent or a side conversation, whose screen says nothing of ours."""


@dataclass(frozen=True)
class Traits:
    """The measured habits of an agent that the turn machine allows for."""

    flicker: float = 0.04
    """Just longer than the agent can look idle in the middle of its work."""
    signal_flicker: float | None = None
    """The same for its signal, where that is steadier than its screen."""
    signals_what_shows: bool = False
    """Whether its signal is that of another conversation while that one has the keys."""
    lag: float = 0.0
    """How long an end that is not firm must stand: what voids it may be on its way to disk."""
    submits_with_paste: bool = True
    """Whether Enter may follow the paste at once. If not, it waits until the text shows."""
    enter_after: float = 0.5
    """How long our text must sit unaccepted in the composer before Enter is pressed."""
    enters: int = 3
    """How often Enter is tried again. Zero for an agent whose composer can keep accepted text."""
    interrupts: int = 4
    """How often the interrupt keys are tried. One where pressing them again would quit."""
    warm_up: float = 0.0
    """How much longer than the others its first prompt may take to show as a turn."""
    accepts_within: float = 10.0
    """How long a typed prompt may go without any sign of a turn."""
    slow_commands: tuple[str, ...] = ()
    """Those that may be slow to show on the screen, and whose end the transcript tells."""


@dataclass(frozen=True)
class Outcome:
    """How a turn ended, and who says so."""

    end: End
    evidence: tuple[str, ...]

    @classmethod
    def of(cls, status: Status, evidence: str, error: str | None = None) -> Outcome:
        return cls(End(status, error=error), (evidence,))
