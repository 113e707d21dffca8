"""What a program and a person do to an agent. Each scene leaves it idle, with no draft."""

import re
import time
from collections.abc import Callable
from contextlib import suppress

from tests.rig import eventually
from tests.rig.bench import KEY_GAP
from tests.soak import scripts
from tests.soak.seat import PATIENCE, Seat
from tests.soak.trials import NEW_CONVERSATION, Trial
from tmuxguard.core.errors import BlockedError, RefusedError, UnsettledError, WaitTimeoutError
from tmuxguard.core.events import Completion

# An agent redraws its whole conversation, so a long one would soak the agent and not tmuxguard.
LONGEST_CONVERSATION = 40


def play(seat: Seat) -> None:
    scene = seat.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0]
    if seat.turns_in_conversation > LONGEST_CONVERSATION:
        scene = new_conversation
    seat.scene = scene.__name__
    scene(seat)


def single(seat: Seat) -> None:
    _finish(seat, _send(seat, _any(seat)))


def burst(seat: Seat) -> None:
    trials = [_send(seat, _any(seat)) for _ in range(seat.random.randint(2, 6))]
    if seat.random.random() < 0.2:
        _cancel(seat, trials[-1])
    for trial in trials:
        _finish(seat, trial)


def interrupt(seat: Seat) -> None:
    trial = _send(seat, _lasting(seat))
    if seat.random.random() < 0.5:
        seat.pause(1.5)
        _upset(trial, "interrupted")
        with suppress(UnsettledError):
            seat.agent.interrupt()
        following = _send(seat, scripts.plain(seat))
    else:
        following = _send(seat, scripts.plain(seat))
        seat.pause(1.5)
        _cancel(seat, trial)
    _finish(seat, trial)
    _finish(seat, following)


def escape(seat: Seat) -> None:
    time.sleep(0.6)  # soon after the last scene's Escape, this one would open a menu
    trial = _send(seat, _lasting(seat, tools=not seat.place.approvals))
    _until_asked(seat, trial)
    seat.pause(1.5)
    _upset(trial, "interrupted")
    seat.tmux("send-keys", "Escape")
    _finish(seat, trial)
    time.sleep(1)
    _erase(seat)  # the agent may have put the prompt back


def persons_turn(seat: Seat) -> None:
    theirs = _draft(seat)
    _submit(seat, theirs)
    seat.pause(1)
    _finish(seat, _send(seat, scripts.plain(seat)))


def draft(seat: Seat) -> None:
    """A prompt waits behind a draft, which may have been typed during the turn before."""
    if seat.random.random() < 0.5:
        before = _send(seat, scripts.stalled(seat))
        _until_asked(seat, before)
        theirs = _draft(seat)
        ours = _send(seat, scripts.plain(seat))
        _finish(seat, before)
    else:
        theirs = _draft(seat)
        ours = _send(seat, scripts.plain(seat))
    time.sleep(seat.random.uniform(0, 1.5))
    if seat.random.random() < 0.5:
        _submit(seat, theirs)
    else:
        theirs.erased = True
        _erase(seat)
    _finish(seat, ours)


def resize(seat: Seat) -> None:
    trial = _send(seat, _lasting(seat))
    for _ in range(seat.random.randint(1, 3)):
        seat.pause(0.6)
        columns, rows = seat.random.randint(60, 200), seat.random.randint(24, 50)
        seat.tmux("resize-window", "-x", str(columns), "-y", str(rows))
    _finish(seat, trial)


def new_conversation(seat: Seat) -> None:
    command = NEW_CONVERSATION[seat.place.provider]
    trials = [seat.trial(seat.tag(), command, command=True), scripts.plain(seat)]
    for trial in [_send(seat, trial) for trial in trials]:
        _finish(seat, trial)
    seat.turns_in_conversation = 1


def kill(seat: Seat) -> None:
    trials = [_send(seat, _lasting(seat)), _send(seat, scripts.plain(seat))]
    seat.pause(1.5)
    for trial in trials:
        _upset(trial, "exited")
    seat.kill()
    seat.stage.kills += 1
    for trial in trials:
        _finish(seat, trial)
    seat.launch()


_WEIGHTS: dict[Callable[[Seat], None], float] = {
    single: 46,
    burst: 16,
    interrupt: 10,
    escape: 5,
    persons_turn: 5,
    draft: 6,
    resize: 6,
    new_conversation: 3,
    kill: 3,
}


def _any(seat: Seat) -> Trial:
    weights = {
        scripts.plain: 37,
        scripts.long: 5,
        scripts.streamed: 15,
        scripts.stalled: 4,
        scripts.tool: 18,
        scripts.edit: 8,
        scripts.failing: 8,
        scripts.retried: 5,
    }
    return seat.random.choices(list(weights), list(weights.values()))[0](seat)


def _lasting(seat: Seat, *, tools: bool = True) -> Trial:
    kinds = [scripts.slow, scripts.streamed, scripts.stalled, scripts.retried]
    return seat.random.choice(kinds + [scripts.tool] * tools)(seat)


# The program


def _send(seat: Seat, trial: Trial) -> Trial:
    seat.note(trial)
    trial.turn = seat.agent.send(trial.prompt, command=trial.command).id
    return trial


def _finish(seat: Seat, trial: Trial) -> Completion:
    """Wait for the turn, and answer its dialog one way or the other."""
    assert trial.turn
    refuses, deadline = seat.random.random() < 0.4, time.monotonic() + PATIENCE
    while True:
        try:
            return seat.stage.guard.wait_any([trial.turn], PATIENCE)
        except WaitTimeoutError:
            # Each new daemon gives a prompt that it finds typed its full time again.
            if not any(time.time() < outage.ended + PATIENCE for outage in seat.stage.outages):
                raise
            deadline = time.monotonic() + PATIENCE
        except BlockedError as blocked:
            dialog = blocked.dialog
            assert time.monotonic() < deadline, f"{trial.tag} stays at the dialog {dialog}"
            if trial.gated and blocked.event.turn == trial.turn:
                trial.refused = refuses
                with suppress(RefusedError, UnsettledError):
                    seat.agent.answer(len(dialog.options) if refuses else 1, dialog=dialog.id)
            elif (
                trial.command and dialog.kind == "menu"
            ):  # in a repository, Codex offers a worktree
                with suppress(RefusedError, UnsettledError):
                    seat.agent.answer(1, dialog=dialog.id)
            time.sleep(0.1)


def _cancel(seat: Seat, trial: Trial) -> None:
    assert trial.turn
    _upset(trial, "cancelled")
    seat.stage.guard.turn(trial.turn).cancel()


def _upset(trial: Trial, status: str) -> None:
    trial.upset, trial.upset_at = status, time.time()


def _until_asked(seat: Seat, trial: Trial) -> None:
    """Until the model has the prompt, or its turn has ended short of that."""
    eventually(lambda: seat.stage.truth.of(trial.tag) or _has_ended(seat, trial), 3 * PATIENCE)


def _has_ended(seat: Seat, trial: Trial) -> bool:
    return bool(trial.turn and seat.stage.guard.turn(trial.turn).refresh().completion)


# The person


def _draft(seat: Seat) -> Trial:
    trial = seat.random.choice((scripts.plain, scripts.slow, scripts.streamed))(seat)
    trial.origin = "human"
    seat.note(trial)
    seat.tmux("send-keys", "-l", trial.prompt)
    tag = trial.tag.replace("-", "")  # a narrow composer can wrap it at the hyphen
    eventually(lambda: re.sub(r"\W", "", seat.screen()).count(tag) > 1, PATIENCE)
    return trial


def _submit(seat: Seat, trial: Trial) -> None:
    time.sleep(KEY_GAP)
    trial.began = time.time()
    seat.tmux("send-keys", "Enter")
    _until_asked(seat, trial)


def _erase(seat: Seat) -> None:
    seat.tmux("send-keys", "-N", "150", "BSpace")
