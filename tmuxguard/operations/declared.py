"""Every operation. A docstring, and the text in an `Annotated`, go to OpenAPI and to models."""

from collections.abc import Sequence
from typing import Annotated, Any, Self, TypedDict

lazy from msgspec import Meta

from tmuxguard.core.codec import Json, decode
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.events import Blocked, Completion, Event, Limited, TurnQueued, decode_event
from tmuxguard.core.reports import AgentInfo, DaemonInfo, Explanation, TurnInfo
from tmuxguard.core.text import clean_prompt
from tmuxguard.core.values import Dialog, new_turn_id
from tmuxguard.operations.base import Effect, Operation, Stream

_CENTURY = 100 * 365 * 86400

type AgentName = Annotated[str, Meta(description="A name, an id, or a tmux target such as %3.")]
type TurnName = Annotated[str, Meta(description="A turn's id; or an agent, for its last turn.")]
type Provider = Annotated[str, Meta(description="The kind of agent, as in a listing's provider.")]
type Arguments = Annotated[Sequence[str], Meta(description="For the agent's command line.")]
type Seconds = Annotated[float, Meta(gt=0, le=_CENTURY)]
type Timeout = Annotated[float, Meta(ge=0, le=_CENTURY)]
type Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
type NewTurn = str
"""The client names a new turn, so that it can safely ask again after a lost connection."""


class Place(TypedDict):
    """Where and as whom to launch. A user gives only the folder, and the client adds the rest."""

    cwd: str
    env: dict[str, str]
    umask: int


class Status(Operation[DaemonInfo], name="status"):
    """Which daemon this is."""


class Shutdown(Operation[None], name="shutdown"):
    """Make the daemon leave. Retained agents and their turns go on; headless runs end."""


# Agents


class Agents(
    Operation[list[AgentInfo]], name="agents", route="GET /api/sessions/active", tool="list_agents"
):
    """Every agent and headless run: the array of `tmuxguard ls --json`."""


class Watch(Stream[list[AgentInfo]], name="watch"):
    """The listing, now and after every change. A slow reader gets only the latest."""


class Branches(Stream[dict[str, str]], name="branches"):
    """The git branch of each agent's directory that has one, now and whenever they change."""


class Agent(Operation[AgentInfo], name="agent"):
    agent: AgentName


class Start(Operation[AgentInfo], name="start", effect=Effect.ONCE, tool="start"):
    """Launch an agent, and return when it is idle or at a dialog."""

    provider: Provider
    name: str | None = None
    place: Place
    reuse: Annotated[bool, "If it already runs, use that one."] = False
    trust: Annotated[bool, "Say yes if it asks about the folder."] = False
    args: Arguments = ()
    timeout: Seconds = 60


class Stop(Operation[None], name="stop", effect=Effect.REPEATABLE):
    agent: AgentName
    force: bool = False


class Peek(Operation[str], name="peek"):
    agent: AgentName
    styled: bool = False
    seen: bool = True


class Screens(Stream[str], name="screens"):
    agent: AgentName


class Frame(Operation[Json], name="frame"):
    """An agent's screen as it is now, and its signal, for `record`."""

    agent: AgentName


class Recording(Stream[Json], name="recording"):
    """What an agent's turn machine is told, for `record`. The caller names the recording."""

    agent: AgentName
    recording: str


class FinishRecording(Operation[bool], name="finish_recording"):
    """End that stream after all that has happened. Returns whether there is one."""

    agent: AgentName
    recording: str
    timeout: Seconds = 5


class Answer(
    Operation[Dialog], name="answer", effect=Effect.ONCE, route="POST /api/answer", tool="answer"
):
    """Answer an agent's dialog in the user's name. Returns it, once it has closed."""

    agent: AgentName
    option: Annotated[int | str, "A number from 1, a label or its first words, or free text."]
    dialog: Annotated[str | None, "Refuse unless this is the id of the dialog that shows."] = None
    as_text: Annotated[bool, "`option` is free text, whatever it looks like."] = False

    def cleaned(self) -> Json:
        return {"option": str(self.option)}


class Interrupt(
    Operation[Completion | None],
    name="interrupt",
    effect=Effect.ONCE,
    route="POST /api/interrupt",
    tool="interrupt",
):
    """End the agent's running turn, and give its completion; null if it was in no turn."""

    agent: AgentName


class Explain(Operation[Explanation], name="explain"):
    subject: str


# Turns

_KEY = frozendict(idempotency_key="key")


class _Queue(Operation[TurnQueued]):
    turn: NewTurn = ""
    text: Annotated[str, "The prompt, up to 1 MB. The agent sees none of your conversation."]
    idempotency_key: Annotated[str | None, "The same key gives the same turn, not a second."] = None
    ceiling: Annotated[Seconds | None, "End the turn after this many seconds."] = None
    stall_after: Annotated[Seconds | None, "Report a stall after this long a silence."] = None

    def cleaned(self) -> Json:
        key = self.idempotency_key
        if key is not None and not (0 < len(key) <= 1000 and key.isprintable()):
            raise RefusedError("an idempotency key is 1 to 1,000 printable characters")
        prompt = clean_prompt(self.text, pasted=isinstance(self, Send))
        return {"turn": self.turn or new_turn_id(), "text": prompt}

    def doubt(self) -> str:
        return f"{self.turn} may be queued: `wait` for it before you send again"


class Send(
    _Queue, name="send", effect=Effect.REPEATABLE, route="POST /api/send", tool="send", wire=_KEY
):
    """Queue a turn, and return at once."""

    agent: AgentName
    command: Annotated[bool, "Let the agent run the text, such as /clear."] = False


class Run(_Queue, name="run", effect=Effect.REPEATABLE, tool="run", wire=_KEY):
    """Launch a headless turn, and return at once."""

    provider: Provider
    place: Place
    resume: Annotated[str | None, "An earlier run's `conversation`."] = None
    retries: Count = 0
    args: Arguments = ()


class Turn(
    Operation[TurnInfo],
    name="turn",
    route="GET /api/turns/{turn}",
    tool="wait",
    wire=frozendict(turn="subject"),
):
    """A turn as it stands, with its completion if it has ended."""

    turn: TurnName


class Wait(
    Stream[AgentInfo | Completion | Blocked | Limited],
    name="wait",
    effect=Effect.FOLLOWS,
    route="GET /api/turns/{turn}/wait",
):
    """The agent as it changes, and last the first completion, dialog or limit among these turns."""

    turns: Annotated[Sequence[str], Meta(min_length=1)]
    timeout: Annotated[Timeout | None, "Seconds; 0 only looks. By default, no limit."] = None
    through_dialogs: Annotated[bool, "Wait on at a dialog."] = False
    through_limits: Annotated[bool, "Wait on at a usage limit, which may take hours."] = False

    def decode(self, data: Json) -> Any:
        return decode_event(data) if "seq" in data else decode(AgentInfo, data)

    def resumed(self, last: object, seconds: float) -> Self:
        return self.but(timeout=self.timeout and max(0, self.timeout - seconds))

    def doubt(self) -> str:
        return f"{', '.join(self.turns)} may go on: `wait` again later"


class Cancel(
    Operation[Completion],
    name="cancel",
    effect=Effect.REPEATABLE,
    route="POST /api/turns/{turn}/cancel",
):
    """Take the turn out of the queue, or interrupt it. One that has ended stays as it ended."""

    turn: str


class Withdraw(Operation[bool], name="withdraw"):
    """Cancel a turn only if it has not been typed, and free its key for the next try."""

    turn: str


# The journal


class Log(Operation[list[TurnInfo]], name="log"):
    agent: AgentName | None = None
    limit: Count = 20


class Forget(Operation[None], name="forget"):
    turn: str


class Events(Stream[Event], name="events", route="GET /api/events"):
    since: Annotated[Count, "Only later events."] = 0
    follow: Annotated[bool, "Go on with events as they happen."] = True

    def decode(self, data: Json) -> Event:
        return decode_event(data)

    def resumed(self, last: Json | None, seconds: float) -> Self:
        return self.but(since=last["seq"]) if last else self
