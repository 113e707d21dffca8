"""What Codex draws.

    • A reply. All but its bullet is indented.

    • Working (3s • esc to interrupt)   the status row; absent while text streams
    ────────────────────────────────    rules, or a shaded band, or in older versions nothing
    › the composer, the same idle and busy
    ────────────────────────────────
      model · folder · esc to interrupt the footer

A dialog takes the composer's place, and marks its selection with the composer's glyph.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import Menu, find_menu, read_dialog
from tmuxguard.screen.shapes import block_text, digest, is_rule, last_block, prose, typed_text

_PROMPT = re.compile(r"[›>❯»!]([\s⠀-⣿]|$)")
_SPARKLES = re.compile(r"[⠀-⣿]")
_PLACEHOLDER = re.compile(
    r"Ask Codex to do any.*|Explain this codebase|Summarize recent commits|Implement \{feature\}"
    r"|(Find and fix a bug in|Write tests for|Improve documentation in) @filename"
    r"|Run /review on my current changes|Use /skills to list available skills"
)
_FOLDED = re.compile(r"\[Pasted Content \d+ chars\]")
_STATUS = re.compile(r"\((\d+[hm] ?)*\d+s\b *([•·].*|…)?\)?( ·.*)?$|^\S? ?Reconnecting\b")
_QUEUE = re.compile(r"\S (Queued follow-up|Messages to be submitted)")
_INTERRUPT_HINT = re.compile(r"(?i)\b(esc|escape|ctrl ?\+ ?c) (to )?(int|stop)|tab to queue")
_KEY_HINT = re.compile(r"(?i)\b(enter|esc)\b.{0,12}\b(confirm|select|continue|submit|back|close)")
_SPINNER_TITLE = re.compile(r"[⠀-⣿] ")
_WORKED = re.compile(r"\W*Worked for .*|\s*└ Tip:.*")
_BACKGROUND = re.compile(r"\d+ background terminals? running")


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return Verdict(State.STARTING, "nothing is drawn")
    if dialog := _dialog(screen):
        return Verdict(State.BLOCKED, "a dialog in the composer's place", dialog=dialog)
    box = _composer(screen)
    if box is None:
        return Verdict(State.UNKNOWN, "no composer")

    top, bottom = box
    ruled = is_rule(screen.lines[top - 1], screen)
    above = screen.lines[: top - ruled]
    footer_rows = [line.strip() for line in screen.lines[bottom + ruled :] if line]
    footer = " ".join(footer_rows)
    draft = _draft(screen, top, bottom)
    status = _status_row(above)
    verdict = Verdict(
        State.IDLE,
        "a composer, and no activity beside it",
        composer=True,
        draft=draft,
        folded=_FOLDED.fullmatch(draft) is not None,
        background=any(_BACKGROUND.search(line) for line in above[-4:]),
        content=digest(above[:status]),
    )

    if "Browsing transcript" in footer:  # Enter would rewind the conversation
        dialog = Dialog(DialogKind.MENU, "Browsing transcript", footer)
        return replace(verdict, state=State.BLOCKED, why="browsing old prompts", dialog=dialog)
    if "Waiting for startup" in footer:
        return replace(verdict, state=State.STARTING, why="a prompt waits", composer=False)
    if status is not None:
        return replace(verdict, state=State.BUSY, why=f"status row {above[status]!r}")
    if _INTERRUPT_HINT.search(footer):
        return replace(verdict, state=State.BUSY, why="the footer offers to interrupt")
    if _SPINNER_TITLE.match(screen.title or ""):
        return replace(verdict, state=State.BUSY, why="a spinner in the title")
    if re.match(r"\[ . \] ", screen.title or ""):
        return replace(verdict, state=State.BLOCKED, why="the title asks for action")
    if ruled and footer_rows == ["? for shortcuts"]:
        return replace(verdict, state=State.STARTING, why="the footer names no model yet")
    if "Back to bottom" in "".join(above[-2:]) and screen.title is None:
        return replace(verdict, state=State.UNKNOWN, why="scrolled up, which hides all activity")
    return replace(verdict, ending=_ending(above))


def _composer(screen: Screen) -> tuple[int, int] | None:
    """The composer's first row, and the row after its last. Only the footer may follow it."""
    lines = screen.lines[: screen.bottom]
    flush = [y for y, line in enumerate(lines) if _SPARKLES.sub(" ", line[:1]).strip()]
    lower_rule = flush.pop() if flush and is_rule(lines[flush[-1]], screen) else None
    if not flush or not _PROMPT.match(lines[top := flush[-1]]):
        return None
    if lower_rule:
        return (top, lower_rule) if is_rule(lines[top - 1], screen) else None
    gaps = [y for y in range(top + 1, len(lines)) if not _SPARKLES.sub("", lines[y]).strip()]
    bottom = gaps[-1] if gaps else len(lines)
    # With no rules, an echoed prompt looks just the same, but the cursor is not in it.
    if screen.cursor and not (screen.cursor_visible and top <= screen.cursor[1] <= bottom):
        return None
    return top, bottom


def _draft(screen: Screen, top: int, bottom: int) -> str:
    rows = [
        row._replace(
            text=_SPARKLES.sub(" ", row.text),
            spans=tuple(span._replace(text=_SPARKLES.sub(" ", span.text)) for span in row.spans),
        )
        for row in screen.rows[top:bottom]
    ]
    draft = typed_text(screen, rows, 2, _PLACEHOLDER)
    return "!" + draft if screen.lines[top][0] == "!" else draft


def _status_row(above: Sequence[str]) -> int | None:
    """The last row to start in column 0, queued messages aside, if it has a running clock."""
    block = last_block(above)
    queued = None
    while block >= 0 and _QUEUE.match(above[block]):
        queued, block = block, last_block(above[:block])
    if block < 0 or not _STATUS.search(above[block]) or _PROMPT.match(above[block]):
        return queued
    # A reply that begins by quoting the status row is followed by the line that closes a turn.
    return None if any(re.match(r"\s+Worked for ", line) for line in above[block:]) else block


def _ending(above: Sequence[str]) -> End | None:
    lines = [line for line in above if not (_WORKED.fullmatch(line) or _BACKGROUND.search(line))]
    block = last_block(lines)
    if block < 0:
        closed = len(lines) < len(above)
        return End(Status.COMPLETED, prose(lines)) if closed else None
    text = block_text(lines[block:])
    if lines[block].startswith("■ "):
        interrupted = text.startswith("Conversation interrupted")
        return End(Status.INTERRUPTED) if interrupted else End(Status.FAILED, error=text)
    return End(Status.COMPLETED, text) if lines[block].startswith("• ") else None


def _dialog(screen: Screen) -> Dialog | None:
    lines = screen.lines[: screen.bottom]
    menu = find_menu(lines, screen.width, plain=False)
    if not menu or menu.selected is None or not _is_last(menu, screen):
        return None
    # The dialog's text is indented; it starts after the conversation's last block and a gap.
    header = list(lines[last_block(lines[: menu.top]) + 1 : menu.top])
    while header and not header[-1]:
        header.pop()
    gaps = [y for y in range(1, len(header)) if not header[y - 1] and not header[y]]
    header = header[gaps[-1] :] if gaps else header
    asks = any(re.match(r"\s*Question \d+/\d+", line) for line in header)
    return read_dialog(header, menu, DialogKind.QUESTION if asks else None)


def _is_last(menu: Menu, screen: Screen) -> bool:
    """Whether the list stands in the composer's place, and is not quoted above it or typed in it."""
    below = screen.lines[menu.bottom : screen.bottom]
    if any(is_rule(line, screen) or _PROMPT.match(line) for line in below):
        return False
    return not screen.cursor_visible or _KEY_HINT.search(" ".join(below)) is not None
