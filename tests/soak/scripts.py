"""Prompts that tell the scripted model what to do, each with the ending that it must have."""

import math

from tests.rig import edits
from tests.soak.seat import Seat
from tests.soak.trials import Trial


def plain(seat: Seat) -> Trial:
    return _trial(seat, seat.tag())


def long(seat: Seat) -> Trial:
    """Long enough for the composer to fold it."""
    lines = "".join(f"\nline {n}, naïve 日本語" for n in range(seat.random.randint(4, 60)))
    trial = plain(seat)
    trial.prompt += lines
    return trial


def streamed(seat: Seat) -> Trial:
    count, seconds = seat.random.randint(3, 30), seat.random.uniform(0.1, 1.2)
    words = "".join(f"word{n}" + ("\n\n" if n % 12 == 11 else " ") for n in range(count))
    return _trial(seat, seat.tag(), f"words {count} {seconds:.1f}", said=words)


def stalled(seat: Seat) -> Trial:
    """An open, silent stream under what looks like a whole reply."""
    pause = f"pause {seat.random.uniform(0.3, 2.5):.1f}"
    return _trial(seat, seat.tag(), r"say Done.\n\n", pause, said="Done.\n\n")


def slow(seat: Seat) -> Trial:
    """Nothing at all comes at first: an interrupt then leaves the least trace."""
    return _trial(seat, seat.tag(), f"pause {seat.random.uniform(0.2, 2):.1f}")


def tool(seat: Seat) -> Trial:
    tag = seat.tag()
    command = f"shell sleep {seat.random.choice((0, 0, 0.3, 1))}; echo ran|tee -a {tag}"
    steps = ["say Let me see."] * seat.random.randint(0, 1) + [command]
    trial = _trial(seat, tag, *steps)
    trial.witness, trial.gated = seat.place.cwd / tag, seat.place.approvals
    return trial


def edit(seat: Seat) -> Trial:
    place = seat.place
    if place.approvals and place.provider not in edits.MAY_EDIT:
        return tool(seat)
    tag = seat.tag()
    trial = _trial(seat, tag, edits.edit(place.provider, place.cwd / tag, "edited"))
    trial.witness = place.cwd / tag
    return trial


def failing(seat: Seat) -> Trial:
    trial = _trial(seat, seat.tag(), "fail 400 99")
    trial.status, trial.reply, trial.attempts = "failed", "", math.inf
    return trial


def retried(seat: Seat) -> Trial:
    drops = seat.random.random() < 0.5 and seat.place.provider != "gemini"  # which then gives up
    trial = _trial(seat, seat.tag(), "drop" if drops else "fail 500 1")
    trial.attempts = 2
    return trial


def _trial(seat: Seat, tag: str, *steps: str, said: str = "") -> Trial:
    script = " | ".join([*steps, f"say Reply to {tag}."])
    return seat.trial(tag, f"{tag} <<{script}>>", reply=f"{said}Reply to {tag}.")
