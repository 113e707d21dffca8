"""What Pi draws.

     A reply, indented by one column.

    ── ⠏ Working ───────────────────    activity is written into the upper rule
    the composer, with no glyph and no placeholder
    ────────────────────────────────
    ~/project                           the footer
    1.1%/128k (auto)           model

A dialog stands between the same two rules.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import find_menu, read_dialog
from tmuxguard.screen.shapes import digest, prose, rules

_SCROLL_LABEL = re.compile(r"[↑↓] \d+ more")
_SPINNER_ROW = re.compile(r" [⠀-⣿] \S.*(\.\.\.|…|\((esc|escape) to \w+\))")
_FOLDED = re.compile(r"\[paste #\d+[^\]]*\]")
_KEY_HINT = re.compile(r"(?i)\b(esc|escape)\S* (to )?cancel|\benter (to )?(select|submit)")
_FOOTER_ROWS = 6


def classify(screen: Screen) -> Verdict:
    ruled = rules(screen)
    if len(ruled) < 2:
        return Verdict(State.UNKNOWN if screen.bottom else State.STARTING, "no composer")
    top, bottom = ruled[-2:]
    inside, footer = screen.lines[top + 1 : bottom], screen.lines[bottom + 1 : screen.bottom]
    if not inside or len(footer) > _FOOTER_ROWS:
        return Verdict(State.UNKNOWN, "no composer")
    if dialog := _dialog(screen, top, inside):
        return Verdict(State.BLOCKED, "a dialog in the composer's place", dialog=dialog)

    draft = "\n".join(inside).strip()
    above = [line for line in screen.lines[:top] if not _SPINNER_ROW.match(line)]
    verdict = Verdict(
        State.IDLE,
        "a composer, and no activity beside it",
        composer=True,
        draft=draft,
        folded=_FOLDED.fullmatch(draft) is not None,
        content=digest(above),
    )

    if label := _SCROLL_LABEL.sub("", screen.lines[top]).strip("─━═ "):
        return replace(verdict, state=State.BUSY, why=f"the rule says {label!r}")
    if spinner := _spinner_above(screen, top):
        return replace(verdict, state=State.BUSY, why=f"spinner row {spinner!r}")
    # It takes no Enter until it has set its title.
    if screen.title is not None and not screen.title.startswith("π"):
        return replace(verdict, state=State.STARTING, why="the title is not set yet")
    return replace(verdict, ending=_ending(above))


def _dialog(screen: Screen, top: int, inside: Sequence[str]) -> Dialog | None:
    """A dialog is padded with a blank row, and offers a choice or names its keys."""
    if len(inside) < 3 or inside[0]:
        return None
    menu = find_menu(inside, screen.width)
    if menu:
        dialog = read_dialog(inside[: menu.top], menu)
        asks = dialog.kind is DialogKind.MENU and dialog.question.endswith("?")
        return replace(dialog, kind=DialogKind.QUESTION) if asks else dialog
    hints = [y for y, line in enumerate(inside) if _KEY_HINT.search(line)]
    if not hints:
        return None
    header = [line for line in inside[: hints[0]] if not line.lstrip().startswith(">")]
    if len(header) < hints[0] and "submit" in inside[hints[0]]:
        dialog = read_dialog(header, None, DialogKind.QUESTION)
        return replace(dialog, options=("Type something",), selected=0, text_option=0)
    return read_dialog(header, None)


def _spinner_above(screen: Screen, top: int) -> str | None:
    """Older versions, and `!commands`, spin above the rule, in colours that a reply lacks."""
    rows = [row for row in screen.rows[:top] if row.text and not row.text.startswith("─")][-1:]
    for row in rows:
        colours = {span.fg for span in row.spans if span.text.strip()}
        if _SPINNER_ROW.match(row.text) and (len(colours) > 1 or not screen.styled):
            return row.text.strip()
    return None


def _ending(above: Sequence[str]) -> End | None:
    text = "\n".join(above).strip("\n")
    last = prose(text.rpartition("\n\n\n")[2].split("\n"))  # two blank rows end a prompt's echo
    if last.endswith("Operation aborted"):
        return End(Status.INTERRUPTED)
    error = last.rpartition("\n\n")[2] if "/login" not in last else last
    if error.startswith("Error: "):
        return End(Status.FAILED, error=" ".join(error.removeprefix("Error: ").split()))
    return End(Status.COMPLETED, last) if last else None
