"""Assertions on saved screens and recordings. They need no tmux, daemon or agent."""

from collections.abc import Mapping
from pathlib import Path

from tmuxguard.core.codec import dumps
from tmuxguard.core.events import Completion
from tmuxguard.replay.player import Replay
from tmuxguard.replay.screens import Judgement, judge, load_screen, pick_provider


def assert_screen(
    path: str | Path, state: str, *, draft: bool = False, provider: str | None = None
) -> Judgement:
    """Assert that a saved screen reads as `state`, with a draft only if `draft` says so."""
    __tracebackhide__ = True
    saved = load_screen(path)
    found = judge(pick_provider(saved, provider), saved)
    if (found.state, found.draft) != (state, draft):
        raise AssertionError(
            f"{path} reads as {found.state} with draft={found.draft} ({found.why}),"
            f" not {state} with draft={draft}:\n{saved.screen.text}"
        )
    return found


def assert_recording(
    path: str | Path, *turns: str | Mapping[str, object], provider: str | None = None
) -> list[Completion]:
    """Assert that a recording leads to exactly these completions, in this order.

    Each is a status, or some fields of a Completion: `{"status": "completed", "reply": "Done."}`.
    """
    __tracebackhide__ = True
    events = list(Replay(path, provider))
    completions = [event for event in events if isinstance(event, Completion)]
    wanted = [{"status": turn} if isinstance(turn, str) else dict(turn) for turn in turns]
    asked = wanted + [{"status": None}] * len(completions)
    found = [
        {name: getattr(completion, name) for name in names}
        for completion, names in zip(completions, asked, strict=False)
    ]
    if found != wanted:
        listing = "\n".join(map(dumps, events))
        raise AssertionError(f"{path} leads to {dumps(found)}, not {dumps(wanted)}:\n{listing}")
    return completions
