"""The settle rule: when a retained turn is over, and how it ended.

A turn that was seen to start completes when two looks show an idle composer and the signal does
not say that it runs. The better the witnesses that confirm the end, the closer the two looks.
"""

import math
from dataclasses import replace
from enum import Enum, auto

from tmuxguard.core.clock import LONG_AGO, Clock
from tmuxguard.core.pane_state import PaneState
from tmuxguard.core.stages import Recalled, Stray, Unwanted
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import ErrorKind, State, Status
from tmuxguard.core.witnesses import Activity, End, Outcome, Traits

# The gap between the two looks where the transcript has no end mark.
UNMARKED_GAP = 1.0
# The gap where one witness says that the turn is over, and another has yet to agree.
DISPUTED_GAP = 10.0
# How long the agent's own witnesses may say "over" with no idle composer in sight.
BACKSTOP = 2.0
# An agent may show these failures, and yet signal and record an ordinary end.
_ONLY_SHOWN = (ErrorKind.TRUNCATED, ErrorKind.REFUSED)


class Known(Enum):
    """What is known of a turn whose end the transcript lacks. The first that holds decides."""

    PUT_BACK = auto()
    """It ran, and its prompt is back in the composer."""
    MISSED = auto()
    """It is in the transcript, but came and went between two readings of the signal."""
    LEFT_OFF = auto()
    """The transcript stops where the agent may, as after a tool that ends the run."""
    SHOWN_FIRST = auto()
    """The screen shows an ending that the transcript has yet to record."""
    SHOWN = auto()
    """The screen shows an ending, and no other witness is against it."""
    SIGNALLED = auto()
    """The signal says that it failed or was interrupted."""
    CUT_SHORT = auto()
    """We interrupted it, or the signal stopped: an early Escape writes no end mark."""
    COMMAND = auto()
    """It is a command, which has no reply."""
    NOTHING = auto()
    """No transcript says that it runs, and nothing says how it ended."""
    STILL_OPEN = auto()
    """The transcript says that it runs, and there is no signal."""


_UNSURE = End(Status.UNCONFIRMED, error="the agent is idle, and no witness says how it ended")

# The ending, or the witness to take it from, and how long the screen must stay idle.
RULE: frozendict[Known, tuple[End | str, float]] = frozendict(
    {
        Known.PUT_BACK: (End(Status.INTERRUPTED), UNMARKED_GAP),
        Known.MISSED: (End(Status.INTERRUPTED), DISPUTED_GAP),
        Known.LEFT_OFF: (End(Status.COMPLETED), UNMARKED_GAP),
        Known.SHOWN_FIRST: ("screen", DISPUTED_GAP),
        Known.SHOWN: ("screen", UNMARKED_GAP),
        Known.SIGNALLED: ("signal", UNMARKED_GAP),
        Known.CUT_SHORT: (End(Status.INTERRUPTED), UNMARKED_GAP),
        Known.COMMAND: (End(Status.COMPLETED), UNMARKED_GAP),
        Known.NOTHING: (_UNSURE, UNMARKED_GAP),
        Known.STILL_OPEN: (_UNSURE, UNMARKED_GAP),  # after it has stalled
    }
)


def settle(
    turn: Turn, pane: PaneState, traits: Traits, clock: Clock, *, readable: bool
) -> Outcome | None:
    """The outcome of the running turn, once it is over. `readable` is of the transcript."""
    heard, signal = turn.heard, ("signal",) if _signal_rests(turn, pane) else ()
    goes_on = heard.awaits_reset or (heard.delegating and not isinstance(turn.stage, Unwanted))
    if pane.signal.running or goes_on:
        return None
    if end := heard.end:
        outcome = Outcome(_corrected(end, _shown(turn, pane)), ("transcript", *signal))
        flicker = (traits.signal_flicker if signal else None) or traits.flicker
        gap = flicker if end.firm else max(flicker, traits.lag)
        # A signal that saw the turn end vouches for looks taken before the transcript caught up.
        after = LONG_AGO if signal and end.firm else heard.marked_at
    else:
        outcome, gap = _infer(_known(turn, pane, traits, readable), turn, pane)
        after = max(heard.marked_at, pane.content_since)

    if pane.rested(gap, clock, after=after):
        return replace(outcome, evidence=(*outcome.evidence, "screen"))
    hidden = pane.idle_since is None and said_to_be_over(turn, pane)
    # A signal also rests while the agent hands its turn to another process, behind an overlay.
    disputed = heard.tied and not (end or pane.signal.outcome or isinstance(turn.stage, Unwanted))
    patience = DISPUTED_GAP if disputed else BACKSTOP
    if hidden and clock.passed(max(heard.marked_at, pane.calm_since) + patience):
        return replace(outcome, evidence=(*outcome.evidence, "backstop"))
    ended_at = max(heard.marked_at if end else LONG_AGO, pane.calm_since)
    if pane.idle_since is None and pane.looked_at < ended_at:
        clock.look(clock.now)
    return None


def settle_unstarted(
    turn: Turn, pane: PaneState, traits: Traits, clock: Clock, *, submitted: bool
) -> Outcome | None:
    """The outcome of a typed turn that no witness saw start, if the screen tells it."""
    unsent = isinstance(turn.stage, Recalled) and not (submitted or turn.announced)
    called_off = (unsent or isinstance(turn.stage, Stray)) and pane.holds(turn)
    if called_off and pane.rested(traits.enter_after, clock, after=pane.draft_since):
        return Outcome.of(Status.INTERRUPTED, "screen")
    quick = turn.command and not (turn.prompt or "").strip().startswith(traits.slow_commands)
    taken = quick and not pane.verdict.draft
    if taken and pane.rested(UNMARKED_GAP, clock, after=turn.progress_at):
        return Outcome.of(Status.COMPLETED, "screen")
    shown = _shown(turn, pane)
    failed = shown and shown.status is Status.FAILED and turn.heard.content_before is not None
    if shown and failed and pane.rested(UNMARKED_GAP, clock, after=pane.content_since):
        return Outcome(shown, ("screen",))
    return None


def said_to_be_over(turn: Turn, pane: PaneState) -> bool:
    """Whether the agent's own witnesses say so, well enough to do without the screen."""
    end, rests = turn.heard.end, _signal_rests(turn, pane)
    if pane.signal.running or turn.heard.delegating or turn.heard.awaits_reset:
        return False
    if end and (end.firm or rests):
        return True
    replied = end is not None and end.status is Status.COMPLETED
    return (replied or rests) and pane.verdict.state is not State.BUSY


def _known(turn: Turn, pane: PaneState, traits: Traits, readable: bool) -> Known:
    heard, shown, rests = turn.heard, _shown(turn, pane), _signal_rests(turn, pane)
    told = pane.signal.outcome if rests else None
    # That a transcript has no end mark says nothing while it cannot be read.
    unended, stopping = heard.tied and readable, isinstance(turn.stage, Unwanted)
    in_composer = turn.is_draft_of(pane.verdict)

    # Without `enters`, the composer can keep a prompt that was accepted.
    if in_composer and (heard.signalled or heard.seen_busy) and not told and traits.enters:
        return Known.PUT_BACK
    missed = unended and not heard.signalled and pane.signal.activity is Activity.RESTING
    if missed and not stopping and (in_composer or not shown):
        return Known.MISSED
    if heard.may_end and not stopping and (told is Status.COMPLETED if rests else unended):
        return Known.LEFT_OFF
    # A stream can be open and silent under a screen that looks finished, so against a transcript
    # that says "running", a reply on the screen counts only with the signal behind it.
    unbacked = heard.tied and not rests and shown and shown.status is Status.COMPLETED
    if shown and (told in (None, shown.status) or shown.kind in _ONLY_SHOWN) and not unbacked:
        awaited = unended and not told and shown.status is not Status.INTERRUPTED
        return Known.SHOWN_FIRST if awaited else Known.SHOWN
    if told and told is not Status.COMPLETED:
        return Known.SIGNALLED
    if stopping or (unended and rests and not told):
        return Known.CUT_SHORT
    if turn.command or (told and turn.prompt is None):
        return Known.COMMAND
    return Known.NOTHING if rests or not heard.tied else Known.STILL_OPEN


def _infer(known: Known, turn: Turn, pane: PaneState) -> tuple[Outcome, float]:
    ending, gap = RULE[known]
    signal = ("signal",) if _signal_rests(turn, pane) or known is Known.MISSED else ()
    if known is Known.STILL_OPEN:  # a draft can hide the only sign of an open stream
        gap += math.inf if pane.verdict.draft else turn.bounds.stall_after
    match ending, pane.verdict.ending, pane.signal.outcome:
        case "screen", End() as shown, _:
            return Outcome(shown, (*signal, "reply_from_screen")), gap
        case "signal", _, Status() as told:
            return Outcome(End(told), signal), gap
    assert isinstance(ending, End)
    return Outcome(ending, signal), gap


def _corrected(recorded: End, shown: End | None) -> End:
    """A reply that is taken for the end only because nothing follows it may not be whole."""
    presumed = recorded.status is Status.COMPLETED and not recorded.firm
    if presumed and shown and shown.kind in _ONLY_SHOWN:
        return replace(shown, reply=recorded.reply)
    return recorded


def _shown(turn: Turn, pane: PaneState) -> End | None:
    """What the screen showed before this turn is the previous turn's ending."""
    return pane.verdict.ending if pane.verdict.content != turn.heard.content_before else None


def _signal_rests(turn: Turn, pane: PaneState) -> bool:
    """Whether the signal saw this turn end. A rest from before the turn says nothing."""
    return turn.heard.signalled and pane.signal.activity is Activity.RESTING
