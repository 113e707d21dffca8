"""Turns what the screen shows of dialogs into dialogs with an identity, and reads answers."""

import zlib
from dataclasses import dataclass, replace

from tmuxguard.core.clock import Clock
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.pane_state import HALF_DRAWN, PaneState
from tmuxguard.core.text import squash
from tmuxguard.core.values import Dialog, DialogKind, State
from tmuxguard.core.witnesses import Activity

# A frame can be captured half drawn, so a dialog counts once two looks this far apart agree.
_COUNTS_AFTER = 0.03
# Agents hold a dialog back for up to a second after the last key.
_DRAWN_WITHIN = 3.0

_UNREADABLE = Dialog(DialogKind.MENU, "The agent waits on something that tmuxguard cannot read")


@dataclass
class DialogTracker:
    current: Dialog | None = None
    since: float = 0.0
    seen: str | None = None
    """The gist of what the last look showed, which counts once it has stood."""
    seen_since: float = 0.0
    last_id: str = ""
    resumed: str | None = None
    """The gist of the dialog that was open before a restart."""

    def resume(self, last: Dialog) -> None:
        """After a restart: the turn's last dialog keeps its id if it still shows."""
        self.last_id, self.resumed = last.id, _gist(last)

    def update(self, pane: PaneState, scope: str, clock: Clock) -> Dialog | None:
        """Follow the screen. Returns a dialog that has just opened.

        `scope` keeps the ids of like dialogs in different turns apart.
        """
        shown = pane.verdict.dialog
        waits = pane.verdict.state is State.BLOCKED or pane.signal.activity is Activity.ASKING
        seen = _gist(shown) if shown else "" if waits else None
        # Within a turn, a gap may be all that parts one request from the same one asked again.
        blank = pane.verdict.state in (State.UNKNOWN, State.STARTING)
        drawn_by = pane.state_since + HALF_DRAWN
        if self.current and blank and not scope and not pane.looked_since(drawn_by, clock):
            return None
        if seen != self.seen:
            self.seen, self.seen_since, self.current = seen, clock.now, None
        if seen is None:
            self.resumed = None if pane.verdict.composer else self.resumed
            return None
        if self.current:
            self.current = replace(shown or self.current, id=self.current.id)
            return None
        due = self.seen_since + (_COUNTS_AFTER if shown else _DRAWN_WITHIN)
        if not pane.looked_since(due, clock):
            return None
        # Chained, so that an answer meant for one request never approves the same one asked again.
        if seen != self.resumed or not scope:
            self.last_id = f"d-{zlib.crc32(f'{self.last_id}{scope}{seen}'.encode()):08x}"
        self.resumed = None
        self.current, self.since = replace(shown or _UNREADABLE, id=self.last_id), clock.now
        return self.current


def _gist(dialog: Dialog) -> str:
    """What stays the same while the selection moves, text is entered or the pane is resized."""
    options = [label for n, label in enumerate(dialog.options) if n != dialog.text_option]
    return squash("|".join([dialog.kind, dialog.question, dialog.detail, *options]))


def choose(dialog: Dialog, answer: str, *, as_text: bool = False) -> tuple[int, str | None]:
    """The option that `answer` names by number or label, and the free text to give it, if any."""
    if not dialog.options or dialog.selected is None:
        raise RefusedError("this dialog can be answered only at the pane; nothing was typed")
    if not as_text:
        wanted = answer.strip().casefold()
        labels = [label.casefold() for label in dialog.options]
        if wanted.isdecimal():
            matches = [n for n in range(len(labels)) if str(n + 1) == wanted]
        else:
            matches = [n for n, label in enumerate(labels) if label == wanted]
            matches = matches or [n for n, label in enumerate(labels) if _starts(label, wanted)]
        if len(matches) == 1:
            return matches[0], None
        prose = not matches and not wanted.isdecimal() and dialog.kind is DialogKind.QUESTION
        if not (prose and dialog.text_option is not None):
            listed = "; ".join(f"{n}. {label}" for n, label in enumerate(dialog.options, 1))
            fault = "fits several options" if matches else "is not an option"
            raise RefusedError(f"{answer!r} {fault} ({listed}); nothing was typed")
    if dialog.text_option is None:
        raise RefusedError("this dialog takes no free text; nothing was typed")
    return dialog.text_option, answer


def _starts(label: str, words: str) -> bool:
    """Whether the label begins with these whole words: "no" must not pick "none of the above"."""
    return bool(words) and label.startswith(words) and not label[len(words) :][:1].isalnum()
