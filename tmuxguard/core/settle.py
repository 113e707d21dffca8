"""The settle rule: when a retained turn is over, and how it ended.

A turn that was seen to start completes when two looks show an idle composer and the signal does
not say that it runs. The better the witnesses that confirm the end, the closer the two looks.
"""

import math
from dataclasses import replace

from tmuxguard.core.clock import Clock
from tmuxguard.core.testimony import Testimony
from tmuxguard.core.turn import Outcome, Turn
from tmuxguard.core.values import State, Status
from tmuxguard.core.witnesses import Activity, End, Traits

# The gap between the two looks where the transcript has no end mark.
ALONE = 1.0
# The gap where the screen shows an ending that the transcript has yet to record.
DISPUTED = 10.0
# How long the agent's own witnesses may say "over" with no idle composer in sight.
BACKSTOP = 2.0


def settle(turn: Turn, pane: Testimony, traits: Traits, clock: Clock) -> Outcome | None:
    if pane.signal.running or (turn.delegating and not turn.stopping):
        return None
    signal = ("signal",) if signal_rests(turn, pane) else ()
    if turn.end:
        outcome = Outcome(turn.end, ("transcript", *signal))
        flicker = (traits.signal_flicker if signal else None) or traits.flicker
        gap = flicker if turn.end.firm else max(flicker, traits.lag)
        # A signal that saw the turn end vouches for looks taken before the transcript caught up.
        after = -1.0 if signal and turn.end.firm else turn.marked_at
    else:
        outcome, gap = _infer(turn, pane, signal, traits)
        after = max(turn.marked_at, pane.content_since)

    if pane.rested(gap, clock, after=after):
        return replace(outcome, evidence=(*outcome.evidence, "screen"))
    if pane.idle_since is None and said_to_be_over(turn, pane):
        hidden_since = max(turn.marked_at, pane.calm_since)
        if clock.passed(hidden_since + BACKSTOP):
            return replace(outcome, evidence=(*outcome.evidence, "backstop"))
    return None


def signal_rests(turn: Turn, pane: Testimony) -> bool:
    """Whether the signal saw this turn end. A rest from before the turn says nothing."""
    return turn.signalled and pane.signal.activity is Activity.RESTING


def said_to_be_over(turn: Turn, pane: Testimony) -> bool:
    """Whether the agent's own witnesses say so, well enough to do without the screen."""
    if pane.signal.running or turn.delegating:
        return False
    if turn.end and (turn.end.firm or signal_rests(turn, pane)):
        return True
    replied = turn.end is not None and turn.end.status is Status.COMPLETED
    return (replied or signal_rests(turn, pane)) and pane.verdict.state is not State.BUSY


def _infer(
    turn: Turn, pane: Testimony, signal: tuple[str, ...], traits: Traits
) -> tuple[Outcome, float]:
    """The outcome of a turn that has no end mark, and how long the screen must stay idle."""
    verdict = pane.verdict
    told = pane.signal.outcome if signal else None
    # What the screen showed before this turn is the previous turn's ending.
    shown = verdict.ending if verdict.content != turn.content_before else None
    put_back = turn.is_draft_of(verdict) and (turn.signalled or turn.seen_busy)

    if put_back and not told and traits.enters:  # otherwise it may never have left the composer
        return Outcome(End(Status.INTERRUPTED), signal), ALONE
    # A turn can come and go between two readings of the signal, which then never saw it.
    unheard = turn.tied and not turn.signalled and pane.signal.activity is Activity.RESTING
    if unheard and not turn.stopping and (turn.is_draft_of(verdict) or not shown):
        return Outcome(End(Status.INTERRUPTED), ("signal",)), DISPUTED
    # A stream can be open and silent under a screen that looks finished, so against a transcript
    # that says "running", a reply on the screen counts only with the signal behind it.
    unbacked = turn.tied and not signal and shown and shown.status is Status.COMPLETED
    if shown and told in (None, shown.status) and not unbacked:
        lagging = turn.tied and not told and shown.status is not Status.INTERRUPTED
        return Outcome(shown, (*signal, "reply_from_screen")), DISPUTED if lagging else ALONE
    if told and told is not Status.COMPLETED:
        return Outcome(End(told), signal), ALONE
    if turn.stopping or (turn.tied and signal and not told):  # an early Escape writes no end mark
        return Outcome(End(Status.INTERRUPTED), signal), ALONE
    if turn.command or (told and turn.prompt is None):
        return Outcome(End(Status.COMPLETED), signal), ALONE

    unsure = End(Status.UNCONFIRMED, error="the agent is idle, and no witness says how it ended")
    if not turn.tied or signal:
        return Outcome(unsure, signal), ALONE
    # A draft can hide the only sign of an open stream. Without one, give up once it has stalled.
    return Outcome(unsure, signal), math.inf if verdict.draft else turn.bounds.stall_after + ALONE
