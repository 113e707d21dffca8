"""What Pi draws.

     A reply, indented by one column.

    ── ⠏ Working ───────────────────    activity is written into the upper rule
    the composer, with no glyph and no placeholder
    ────────────────────────────────
    ~/project                           the footer, which an extension may replace
    1.1%/128k (auto)           model

A dialog stands between the same two rules. Its text is coloured, and a draft's is not. One that
is taller than the pane loses its lower rule and its options, or off the alternate screen its top.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Row, Screen
from tmuxguard.screen.menus import find_menu, kind_of, read_dialog
from tmuxguard.screen.shapes import first_text, last_block, one_line, paragraphs, prose, rules
from tmuxguard.screen.verdicts import NO_COMPOSER, blocked_by, idle

_BUSY_RULE = re.compile(r".{1,3} ([^\w\s↑↓] |\w+ing\b)")
_SPINNER_ROW = re.compile(r" [^\w\s!-~•] \S.*(\.\.\.|…|\((esc|escape) to \w+\))")
_PASSING_HINT = (" ↳ ", " Elapsed ", " Took ")
_FOLDED = re.compile(r"\[paste #\d+[^\]]*\]")
_PROMPT_GLYPH = re.compile(r"[❯›>!](\s|$)")
_KEY_HINT = re.compile(r"(?i)\b(esc|escape)(/\S{1,8})? (to )?cancel|\benter (to )?(select|submit)")
_POSITION = re.compile(r"\s*+\(\d++/\d++\)")
_COUNTDOWN = re.compile(r" \(\d++s\)$")
_FOOTER_ROWS = 3
_OUT_OF_SIGHT = "The question is above the top of the pane"


def classify(screen: Screen) -> Verdict:
    boxes = _boxes(screen)
    if not boxes and (dialog := _tall_dialog(screen)):
        return blocked_by(dialog, "a dialog that is taller than the pane")
    if not boxes:
        return Verdict(State.UNKNOWN if screen.bottom else State.STARTING, "no composer")
    if dialog := _dialog(screen, boxes):
        return blocked_by(dialog)
    top, bottom = next((box for box in reversed(boxes) if _has_caret(screen, *box)), boxes[-1])
    inside, footer = screen.lines[top + 1 : bottom], screen.lines[bottom + 1 : screen.bottom]
    if not inside or _is_another_agents(inside[0], footer):
        return NO_COMPOSER

    draft = "\n".join(inside).strip()
    spinner = _spinner_above(screen, top)
    said = [row for row in screen.rows[: spinner or top] if not row.text.startswith(_PASSING_HINT)]
    verdict = idle(draft, _FOLDED, [row.text for row in said])

    if _BUSY_RULE.match(rule := screen.lines[top]):
        return replace(verdict, state=State.BUSY, why=f"the rule says {rule.strip('─━═ ')!r}")
    if spinner is not None:
        return replace(verdict, state=State.BUSY, why=f"spinner row {screen.lines[spinner]!r}")
    # It takes no Enter until it has set its title. Once it has had a turn, any title will do.
    unused = any(line.startswith("0.0%") for line in footer)
    if unused and screen.title is not None and not screen.title.startswith("π"):
        return replace(verdict, state=State.STARTING, why="the title is not set yet")
    return replace(verdict, ending=_ending(screen.rows[:top], styled=screen.styled))


def _boxes(screen: Screen) -> list[tuple[int, int]]:
    """Each two rules in a row. One in a draft has no colour, and is a column short."""
    ruled = rules(screen)
    coloured = [y for y in ruled if not screen.rows[y].ink()[0].plain]
    full = len(screen.lines[ruled[-1]]) if ruled else 0
    wide = [y for y in ruled if len(screen.lines[y]) >= full or _BUSY_RULE.match(screen.lines[y])]
    return list(pairwise(coloured or wide))


def _is_another_agents(first: str, footer: Sequence[str]) -> bool:
    """Other agents draw between two rules too, but with a prompt glyph and an indented footer."""
    indented = not footer or footer[-1].startswith(" ")
    return indented and any(_PROMPT_GLYPH.match(line) for line in (first, *footer))


def _has_caret(screen: Screen, top: int, bottom: int) -> bool:
    if screen.cursor:
        return top < screen.cursor[1] < bottom
    spans = (span for row in screen.rows[top + 1 : bottom] for span in row.spans)
    return any(span.reverse and len(span.text) == 1 for span in spans)


def _spinner_above(screen: Screen, top: int) -> int | None:
    """Older versions, and `!commands`, spin above the rule, in colours that a reply lacks."""
    inked = [y for y in range(top) if screen.lines[y][:1] == " "]
    for y in inked[-3:] if screen.styled else inked[-1:]:  # a widget may stand below it
        coloured = not any(span.plain for span in screen.rows[y].ink())
        if _SPINNER_ROW.match(screen.lines[y]) and (coloured or not screen.styled):
            return y
    return None


def _ending(above: Sequence[Row], *, styled: bool) -> End | None:
    """Two blank rows stand on each side of a prompt and of a tool, which most themes shade."""
    starts = paragraphs([row.text for row in above], gap=2)
    if starts and above[starts[-1]].text == " [compaction]":
        above = above[: starts.pop()]
    if not starts:
        return None
    shaded = [y + 1 for y, row in enumerate(above) if row.spans and row.spans[0].bg != "default"]
    rows = above[shaded[-1] if shaded else starts[-1] :]
    lines = [row.text for row in rows]
    if not any(lines) or any(line.startswith("─") for line in lines):  # a `!command`, or scrolled
        return None
    if styled and all(span.dim for row in rows for span in row.ink()):  # help, or mere thought
        return None
    last = paragraphs(lines)[-1]
    for y in reversed(paragraphs(lines)):
        notice = one_line(lines[y:])
        if styled and any(span.plain for span in rows[y].ink()):
            break
        if notice == "Operation aborted":
            return End(Status.INTERRUPTED)
        if notice.startswith("Error: ") and (y == last or styled or "/login" in notice):
            return End(Status.FAILED, error=notice.removeprefix("Error: "))
        if notice.startswith("Warning: "):
            return None
    errors = [y for y in paragraphs(lines)[:-1] if lines[y].startswith(" Error: ")]
    retried = [y for y in errors if styled and not rows[y].ink()[0].plain]
    start = next(y for y in paragraphs(lines) if y > max(retried, default=-1))
    return End(Status.COMPLETED, prose(lines[start:]))


def _dialog(screen: Screen, boxes: Sequence[tuple[int, int]]) -> Dialog | None:
    top, bottom = boxes[-1]
    inside = _inside(screen, top, bottom)
    hints = [y for y, line in enumerate(inside) if _KEY_HINT.search(line)]
    scrolls = any(_POSITION.fullmatch(line) for line in inside)  # and so its options change
    field = any(line[:2] in (">", "> ") for line in inside)
    text = ["" if line[:2] in (">", "> ") else line for line in inside]
    menu = find_menu(text, screen.width)
    padded = len(inside) > 2 and not inside[0]
    if screen.styled:
        drawn = _is_coloured(screen.rows[top + 1 : bottom])
    else:
        drawn = bool(hints or (menu and (scrolls or not inside[-1])))
    if not (drawn and (padded or field or scrolls)):
        return None

    header = text[: menu.top if menu else hints[0] if hints else None]
    if not any(header) and not field:  # the editor and the tree have their title in a box above
        top, bottom = boxes[-3 if hints else -2 :][0]
        title = next((line for line in screen.lines[top + 1 : bottom] if line), "")
        return Dialog(DialogKind.MENU, title.strip())
    title_at = first_text(header)
    dialog = read_dialog(header, None if scrolls else menu, DialogKind.MENU, asks_at=title_at)
    if field and (menu or scrolls or not hints):  # a picker with a search field
        return replace(dialog, question=dialog.question or "Choose from the list")
    if field:
        dialog = replace(dialog, options=("Type something",), selected=0, text_option=0)
    return replace(dialog, kind=_kind(dialog))


def _tall_dialog(screen: Screen) -> Dialog | None:
    """A dialog with one rule in sight, which fills the pane on the other side of that rule."""
    if len(ruled := rules(screen)) != 1:
        return None
    rule, height = ruled[0], len(screen.lines)
    last_rows = range(max(height - _FOOTER_ROWS, rule + 1), height)
    footer = next((y for y in last_rows if screen.lines[y][:1].strip()), height)
    top, bottom = (rule, footer) if rule < height / 2 else (-1, rule)
    inside = _inside(screen, top, bottom)
    if not inside or last_block(inside) >= 0:
        return None
    menu = find_menu(inside, screen.width)
    if top < 0:
        if not (menu and any(map(_KEY_HINT.search, inside[menu.bottom :]))):
            return None
        dialog = read_dialog([], menu, DialogKind.MENU)
        dialog = replace(dialog, question=_OUT_OF_SIGHT, detail=prose(inside[: menu.top]))
        return replace(dialog, kind=_kind(dialog))
    drawn = not screen.styled or _is_coloured(screen.rows[top + 1 : bottom])
    if inside[0] or screen.bottom < height - 1 or not drawn:
        return None
    header = inside[: menu.top if menu else None]
    dialog = read_dialog(header, menu, DialogKind.MENU, asks_at=first_text(header))
    # Only a request for Yes or No has a message under its title.
    return replace(dialog, kind=_kind(dialog) if menu else DialogKind.PERMISSION)


def _inside(screen: Screen, top: int, bottom: int) -> list[str]:
    return [_COUNTDOWN.sub("", line) for line in screen.lines[top + 1 : bottom]]


def _is_coloured(rows: Sequence[Row]) -> bool:
    return not all(span.plain for row in rows for span in row.ink())


def _kind(dialog: Dialog) -> DialogKind:
    """Pi has no approvals of its own. An extension asks for one with Yes and No."""
    if dialog.options[:1] == ("Yes",):
        return DialogKind.PERMISSION
    if dialog.options[:1] == ("Trust",) and dialog.question.startswith("Trust project"):
        return DialogKind.TRUST
    if kind_of(dialog.question) is DialogKind.LOGIN:
        return DialogKind.LOGIN
    asks = dialog.question.endswith("?") or dialog.text_option is not None
    return DialogKind.QUESTION if asks else DialogKind.MENU
