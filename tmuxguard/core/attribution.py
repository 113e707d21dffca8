"""Which turn a piece of evidence belongs to.

A person or a wake-up can get in ahead of our paste, so there may be two: the one that is running,
and ours, which waits until the transcript shows it. A function here gives None for neither.
"""

from dataclasses import dataclass

from tmuxguard.core.stages import Glimpsed, Recalled, Stray
from tmuxguard.core.text import squash
from tmuxguard.core.turn import Turn
from tmuxguard.core.turns import Turns
from tmuxguard.core.values import Origin
from tmuxguard.core.witnesses import Prompt, Steer

# A person's prompt is recorded at most this long before the pane shows its turn.
PROMPT_LEAD = 2.0


@dataclass(frozen=True)
class Untied:
    """How to find, among the agent's transcripts, the one that holds a turn."""

    since: float
    """The prompt was recorded no earlier than this."""
    text: str | None = None
    """The prompt; None if a person typed it, and only the screen can tell."""
    path: str | None = None
    """Where the turn was being written before a restart."""


def owner_of_activity(turns: Turns) -> Turn | None:
    """A spinner or a signal names no prompt, so it is not taken for a turn that we would then
    interrupt, if someone else's may have come between."""
    turn = turns.foreground
    return None if turn and isinstance(turn.stage, Recalled) and turn.announced else turn


def owner_of_prompt(prompt: Prompt, turns: Turns) -> Turn | None:
    running, waiting = turns.running, turns.waiting
    if running and running.heard.tied:  # it has had its prompt
        running = None
    glimpsed = running and isinstance(running.stage, Glimpsed)
    likeliest_first = (waiting, running) if glimpsed else (running, waiting)
    return next((turn for turn in likeliest_first if turn and _began_with(turn, prompt)), None)


def owner_of_steer(steer: Steer, turns: Turns) -> Turn | None:
    """Our waiting turn, if its prompt is what joined the running one."""
    ours = turns.waiting if turns.running else None
    return ours if ours and ours.prompt and ours.squashed in squash(steer.text) else None


def owner_of_command(turns: Turns) -> Turn | None:
    turn = turns.foreground
    could_be = turn and not turn.heard.tied and (turn.command or turn.prompt is None)
    return turn if could_be else None


def owner_of_mark(turns: Turns) -> Turn | None:
    """Until the transcript has shown a turn's prompt, its marks are an earlier turn's."""
    turn = turns.running
    return turn if turn and turn.heard.tied else None


def _began_with(turn: Turn, prompt: Prompt) -> bool:
    if isinstance(turn.stage, Stray):  # a wrong guess would interrupt a person
        return bool(turn.prompt) and turn.is_text(prompt.text)
    if turn.prompt is None:
        return True
    if turn.origin is not Origin.AGENT and prompt.origin is Origin.AGENT:
        return False
    # A person's key can land between our last look and our paste, so ours may be only a part.
    return turn.command or not prompt.exact or turn.squashed in squash(prompt.text)
