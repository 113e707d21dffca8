"""The verdicts that every classifier gives."""

import re
from collections.abc import Sequence

from tmuxguard.core.text import without
from tmuxguard.core.values import Dialog, State
from tmuxguard.core.witnesses import Verdict
from tmuxguard.screen.shapes import digest

NOTHING_DRAWN = Verdict(State.STARTING, "nothing is drawn")
NO_COMPOSER = Verdict(State.UNKNOWN, "no composer")
OTHER_CONVERSATION = Verdict(
    State.UNKNOWN, "another conversation has the keys", other_conversation=True
)


def blocked_by(dialog: Dialog, why: str = "a dialog in the composer's place") -> Verdict:
    return Verdict(State.BLOCKED, why, dialog=dialog)


def idle(
    draft: str,
    chip: re.Pattern[str],
    said: Sequence[str],
    *,
    attachment: re.Pattern[str] | None = None,
    background: bool = False,
    where: str = "beside",
) -> Verdict:
    """A composer under the conversation `said`. `chip` matches a draft that stands for a paste.

    `attachment` matches a chip that stands for a file. `where` is the side of the composer on which
    this agent shows activity.
    """
    attachments = tuple(found[0] for found in attachment.finditer(draft)) if attachment else ()
    return Verdict(
        State.IDLE,
        f"a composer, and no activity {where} it",
        composer=True,
        draft=draft,
        folded=chip.fullmatch(without(attachments, draft).strip()) is not None,
        attachments=attachments,
        background=background,
        content=digest(said),
    )
