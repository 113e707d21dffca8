"""What Claude Code draws.

    ● A reply. All but its bullet is indented, so nothing that it quotes starts in column 0.

    ✻ Baking… (3s)                      the activity row; absent while text streams
    ────────────────────────────────
    ❯ the composer
    ────────────────────────────────
      a status line · esc to interrupt  the footer

A dialog takes the composer's place, under a rule of its own.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import find_menu, read_dialog
from tmuxguard.screen.shapes import block_text, digest, last_block, prose, rules, typed_text

_PROMPT = re.compile(r"[^\w\s](\s|$)")
_PLAIN_PROMPT = "❯>›"
_PLACEHOLDER = re.compile(r'Try ".*|Press up to edit queued messages', re.S)
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_REPLY = ("● ", "⏺ ")
_ECHO = re.compile(rf"[{_PLAIN_PROMPT}!] ")
_DONE = re.compile(r"\S (?!Waiting)[^\W\d]+ for \d[\dhms .]*(·.*)?")
_AT_REST = re.compile(r"\S (Interrupted|API Error|Conversation compacted|recap:|.*/login)")
_SPINNER = re.compile(r"\S \S+(?: \S+){0,7}?(…|\.\.\.)( +\(.*)?")
_SPINNER_GLYPHS = "·✢✳*✶✻✽"
_INTERRUPT_HINT = re.compile(r"(?i)\b(esc|escape|ctrl\+c) (to )?(int|stop)|esc( t| to|to i)?…")
_KEY_HINT = re.compile(r"(?i)\b(esc|enter|ctrl\+\w) (to|again)\b|press enter")
_BACKGROUND = re.compile(r"\b\d+ (shells?|bash(es)?|background tasks?|monitors?)\b")
# Rows between the conversation and the composer that begin this far in are right-aligned hints.
_HINT_INDENT = 12


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return Verdict(State.STARTING, "nothing is drawn")
    ruled = rules(screen)
    box = _composer(screen, ruled)
    if box is None:
        dialog = _dialog(screen, ruled, screen.bottom)
        if dialog:
            return Verdict(State.BLOCKED, "a dialog in the composer's place", dialog=dialog)
        return Verdict(State.UNKNOWN, "no composer")

    top, bottom = box
    mode = screen.lines[top + 1][0]
    draft = typed_text(screen, screen.rows[top + 1 : bottom], 2, _PLACEHOLDER)
    draft = draft if mode in _PLAIN_PROMPT else mode + draft  # a paste would run as a command
    above = _conversation(screen, top)
    footer = " ".join(screen.lines[bottom + 1 :])
    block = last_block(above)
    activity = _activity(above[block]) if block >= 0 else None
    verdict = Verdict(
        State.IDLE,
        "a composer, and no activity beside it",
        composer=True,
        draft=draft,
        folded=_FOLDED.fullmatch(draft) is not None,
        background=_BACKGROUND.search(footer) is not None,
        content=digest(above[:block] if activity else above),
    )

    if block in ruled and (dialog := _dialog(screen, [block], top)) and dialog.options:
        dialog = replace(dialog, selected=None)  # keys go to the draft
        return replace(verdict, state=State.BLOCKED, why="a dialog above a draft", dialog=dialog)
    if screen.lines[top - 1].startswith("  Waiting for permission"):
        return replace(verdict, state=State.BLOCKED, why="a dialog is about to be drawn")
    if activity:
        return replace(verdict, state=State.BUSY, why=f"activity row {activity!r}")
    if _INTERRUPT_HINT.search(footer):
        return replace(verdict, state=State.BUSY, why="the footer offers to interrupt")
    return replace(verdict, ending=_ending(above))


def _composer(screen: Screen, ruled: Sequence[int]) -> tuple[int, int] | None:
    """The rules above and below the composer."""
    for top, bottom in reversed(list(zip(ruled, ruled[1:], strict=False))):  # noqa: RUF007
        first, *rest = screen.lines[top + 1 : bottom + 1]
        if _PROMPT.match(first) and not any(line[:2].strip() for line in rest[:-1]):
            # What is left of an inline frame above a dialog or a shell is no composer.
            below = screen.lines[bottom + 1 :]
            stale = any(y > bottom for y in ruled) or any(line[:1].strip() for line in below)
            return None if stale else (top, bottom)
    return None


def _conversation(screen: Screen, top: int) -> list[str]:
    """The rows above the composer, less the hints that come and go just over it."""
    lines = list(screen.lines[:top])
    if len(lines) > 1 and lines[-1].startswith(" "):
        lines.pop()
    while lines and not lines[-1][:_HINT_INDENT].strip():
        lines.pop()
    return lines


def _activity(line: str) -> str | None:
    """The line, if it is the activity row: the last to start in column 0, and not at rest."""
    if _ECHO.match(line) or _DONE.fullmatch(line) or _AT_REST.match(line):
        return None
    if line.startswith(_REPLY):  # with reduced motion, the spinner is the reply's bullet
        return line if re.fullmatch(r"\S [A-Z]\S+ing…( +\(.*)?", line) else None
    return line if line[0] in _SPINNER_GLYPHS or _SPINNER.fullmatch(line) else None


def _ending(lines: Sequence[str]) -> End | None:
    block = last_block(lines)
    if block < 0:
        return None
    head, text = lines[block], block_text(lines[block:])
    if re.match(r"\S Interrupted", head) or re.search(r"⎿\s+Interrupted[^\n]*\Z", text):
        return End(Status.INTERRUPTED)
    if not head.startswith(_REPLY) and (error := re.search(r"(?s)(API Error|Error: ).*", text)):
        return End(Status.FAILED, error=" ".join(error[0].split()))
    if _DONE.fullmatch(head):
        lines, block = lines[:block], last_block(lines[:block])
    if block < 0:
        return End(Status.COMPLETED, prose(lines))
    replied = lines[block].startswith(_REPLY)
    return End(Status.COMPLETED, block_text(lines[block:])) if replied else None


def _dialog(screen: Screen, ruled: Sequence[int], end: int) -> Dialog | None:
    """The dialog that ends at row `end`. It starts under the last rule that has text below it."""
    starts = [y + 1 for y in reversed(ruled) if any(screen.lines[y + 1 : end])] or [0]
    for start in starts[:2]:  # some dialogs have a rule between their options
        lines = screen.lines[start:end]
        menu = find_menu(lines, screen.width)
        if menu and not any(_ECHO.match(line) for line in lines[menu.top :] if start == 0):
            header = lines[: menu.top]
            asks = any(re.match(r"\s*(Ask\b|←?\s*[☐☒])", line) for line in header[:2])
            return read_dialog(header, menu, DialogKind.QUESTION if asks else None)
    lines = screen.lines[starts[0] : end]
    if _KEY_HINT.search(" ".join(lines[-3:])) and (ruled or "press enter" in lines[-1].lower()):
        return read_dialog(lines, None)
    return None
