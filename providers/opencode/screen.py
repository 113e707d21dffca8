"""What OpenCode draws.

      ┃  A past prompt, a tool's output or an error.

         A reply.

         ▣  Build · model · 2.1s

      ┃
      ┃  the composer
      ┃
      ┃  Build · model                 the only block whose last row has text
      ╹▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
       ■■■⬝⬝⬝⬝⬝  esc interrupt         the footer; at rest it starts with the folder, or a gap

A permission or a question is a block in the composer's place, whose selection is only a colour.
In 1.0 a permission is asked in the conversation instead, and takes the keys from the composer.
A menu floats over the rest and dims it. Wide panes have a sidebar.
A subagent's session has no composer, but a block that leads to its parent and its siblings.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Row, Screen
from tmuxguard.screen.menus import find_menu, read_dialog, unboxed
from tmuxguard.screen.regions import index_at
from tmuxguard.screen.shapes import last_match, prose
from tmuxguard.screen.verdicts import (
    NO_COMPOSER,
    NOTHING_DRAWN,
    OTHER_CONVERSATION,
    blocked_by,
    idle,
)

_BAR = re.compile(r" *┃")
_EDGE = re.compile(r" *╹▀*")
_PLACEHOLDER = re.compile(r'Ask anything(…|\.\.\.)(\s+"[^"]*"?)?|Run a command(…|\.\.\.)\s+".*')
_FOLDED = re.compile(r"\[Pasted ~\d+ lines\]")
_ACTIVITY = re.compile(r" {0,4}[^\w\s/~.…]|.*([■⬝]{3}|\besc\b|\binterrupt\b)")
_MENU_TITLE = re.compile(r"(?<!\S)(?P<title>[A-Z]\S*+(?: \S++){0,8}+) {2,}+esc(?:/enter)?(?:  |$)")
_KEY_HINT = re.compile(r"\b(enter|esc)\b|⇆|↑↓")
_PENDING = re.compile(r"\b\d+ Permissions?\b")
_CLOSING = re.compile(r" *▣ ")
_TOOK = re.compile(r"· \d[\d.hms ]*s$")
_RELATIVES = re.compile(r"Parent.*Prev.*Next")
_SIDEBAR_FOOT = re.compile(r"  \S OpenCode \S+$")
# A menu leaves what lies behind it no brighter than this, in any channel.
_DIMMED = 0x70
_FOOTER_ROWS = 6


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return NOTHING_DRAWN
    lines = _without_sidebar(screen)
    top, bottom, column = _last_block(lines)
    block = [line[column + 1 :] for line in lines[top:bottom]]
    edged = bottom < len(lines) and _EDGE.fullmatch(lines[bottom]) is not None
    footer = [line[column:] for line in lines[bottom + edged :] if line]
    cursor = screen.cursor[1] if screen.cursor and screen.cursor_visible is not False else -1
    focused = top <= cursor < bottom

    if menu := _floating_menu(screen, screen.rows[top:bottom], focused=focused):
        return blocked_by(menu, "a menu over the conversation")
    # A narrow pane wraps the folder over any number of rows, but keeps them in the margin.
    wrapped = edged and not any(line[:column].strip() for line in lines[bottom:])
    if len(block) < 3 or (len(footer) > _FOOTER_ROWS and not wrapped):
        return NO_COMPOSER
    if not edged and (dialog := _dialog(screen, top, block, alone=len(footer) < 2)):
        return blocked_by(dialog)
    if not edged and not footer and any(map(_RELATIVES.search, block)):
        return OTHER_CONVERSATION
    if not edged and not (block[-1] and not block[-2] and footer):
        return NO_COMPOSER

    draft = _draft(block)
    verdict = idle(draft, _FOLDED, lines[:top], where="under")
    if footer and _ACTIVITY.match(footer[0]) and not re.search(r"esc\s+exit", footer[0]):
        if dialog := _inline_permission(lines[:top], footer):
            return replace(verdict, state=State.BLOCKED, why="a tool waits", dialog=dialog)
        return replace(verdict, state=State.BUSY, why=f"activity row {footer[0].strip()!r}")
    if _command_runs(lines[:top]):
        return replace(verdict, state=State.BUSY, why="a !command has no output block yet")
    if screen.cursor and not focused:
        return replace(verdict, state=State.UNKNOWN, why="the cursor is not in the composer")
    return replace(verdict, ending=_ending(lines[:top]))


def _without_sidebar(screen: Screen) -> Sequence[str]:
    lines = screen.lines[: screen.bottom]
    edge = next((found for line in reversed(lines) if (found := _EDGE.match(line))), None)
    if edge and "▀" in edge[0]:
        return [_up_to(line, edge.end() + 1) for line in lines]
    foot = _SIDEBAR_FOOT.search(lines[-1])
    return [_up_to(line, foot.start()) for line in lines] if foot else lines


def _up_to(line: str, column: int) -> str:
    return line[: index_at(line, column)].rstrip()


def _last_block(lines: Sequence[str]) -> tuple[int, int, int]:
    """The first row of the last barred block, the row after it, and the column of its bar."""
    bottom = last_match(_BAR, lines) + 1
    column = lines[bottom - 1].find("┃") if lines else -1
    top = bottom
    while top and lines[top - 1][column : column + 1] == "┃":
        top -= 1
    return top, bottom, column


def _draft(block: Sequence[str]) -> str:
    """The composer's text. A list of completions above it has a bar on both sides."""
    rows = [row[2:] for row in block[:-1] if not (row.endswith("┃") and row[1:2] != " ")]
    text = "\n".join(rows).strip()
    text = "" if _PLACEHOLDER.fullmatch(text) else text
    return "!" + text if block[-1].strip() == "Shell" else text  # a paste would run as a command


def _floating_menu(screen: Screen, behind: Sequence[Row], *, focused: bool) -> Dialog | None:
    """A menu with no field of its own can leave the cursor in the dimmed composer."""
    inked = [span for row in behind[-1:] for span in row.spans if span.text.strip(" ┃")]
    dimmed = bool(inked) and all(_is_dim(span.fg) and _is_dim(span.bg) for span in inked)
    if focused and not dimmed:
        return None
    for row in screen.rows:
        found = _MENU_TITLE.search(row.text) if "  esc" in row.text else None
        if found and (not screen.styled or any(span.bold for span in row.spans)):
            login = re.search(r"(?i)connect|api key|auth", found["title"])
            return Dialog(DialogKind.LOGIN if login else DialogKind.MENU, found["title"])
    return Dialog(DialogKind.MENU, "A menu is open") if dimmed and not focused else None


def _is_dim(colour: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{6}", colour)) and max(bytes.fromhex(colour)) < _DIMMED


def _dialog(screen: Screen, top: int, block: Sequence[str], *, alone: bool) -> Dialog | None:
    hints = [y for y, line in enumerate(block) if _KEY_HINT.search(line) and y >= len(block) - 4]
    first = next((line.strip() for line in block if line), "")
    if block[-1] or not alone or not (hints or first.startswith("△")):
        return None
    rows = screen.rows[top : top + len(block)]
    if first.startswith("△") or any(line.lstrip().startswith("Allow once  ") for line in block):
        return _permission(block, rows)
    return _question(block[: hints[0]], rows, screen.width)


def _inline_permission(above: Sequence[str], footer: Sequence[str]) -> Dialog | None:
    """A tool's block, barred on both sides, that ends in its keys. The footer counts them too."""
    top, bottom, _ = _last_block(above)
    rows = unboxed([line for line in above[top:bottom] if line.count("┃") > 1])
    text = [y for y, row in enumerate(rows) if row]
    asks = len(text) > 1 and rows[text[-1]].lstrip().startswith("enter ")
    if not asks and not any(map(_PENDING.search, footer)):
        return None
    detail = prose(rows[: text[-2]]) if asks else ""
    return Dialog(DialogKind.PERMISSION, "Permission required", detail)


def _permission(block: Sequence[str], rows: Sequence[Row]) -> Dialog:
    """Its options share a row, and the selected one has the colour of the bar."""
    start = next(y for y, line in enumerate(block) if line)
    question = block[start].strip(" △")
    tail = range(len(block) - 1, max(start, len(block) - 6), -1)
    at = next((y for y in tail if re.match(r" {3}\w", block[y])), None)
    if at is None:
        return Dialog(DialogKind.PERMISSION, question, prose(block[start + 1 :]))
    labels = re.split(r" {2,}", block[at].strip())
    options = tuple(label for label in labels if label[0].isupper())
    bar = next(span for span in rows[at].spans if "┃" in span.text)
    lit = "".join(span.text for span in rows[at].spans if span.bg == bar.fg).strip()
    selected = options.index(lit) if lit in options else None
    return Dialog(DialogKind.PERMISSION, question, prose(block[start + 1 : at]), options, selected)


def _question(block: Sequence[str], rows: Sequence[Row], width: int) -> Dialog:
    menu = find_menu(block, width - 4, plain=False)
    dialog = read_dialog(block[: menu.top if menu else None], menu, DialogKind.QUESTION)
    if not menu:
        review = any(line.strip() == "Review" for line in block)
        submit = replace(dialog, question="Review", options=("Submit",), selected=0)
        return submit if review else dialog
    numbered = [rows[y] for y in range(menu.top, menu.bottom) if re.match(r"  \d+\. ", block[y])]
    lit = [n for n, row in enumerate(numbered) if _is_lit(row)]
    custom = "Type your own" in dialog.options[-1]
    return replace(
        dialog,
        selected=lit[0] if len(lit) == 1 else None,
        text_option=len(dialog.options) - 1 if custom else None,
    )


def _is_lit(row: Row) -> bool:
    """Whether an option's number has another background than the bar."""
    return len({span.bg for span in row.ink()[:2]}) > 1


def _command_runs(above: Sequence[str]) -> bool:
    """In 1.2 and 1.3 a `!command` has no activity row. It stands unbarred, under no prompt."""
    rows = [row for line in above if (row := line.rstrip(" █▄▀"))]
    if len(rows) < 2 or not _CLOSING.match(rows[-1]) or rows[-1].count("·") > 1:
        return False
    return rows[-2].lstrip().startswith("$ ") and all(map(_CLOSING.match, rows[-3:-2]))


def _ending(above: Sequence[str]) -> End | None:
    """A turn is closed by a row that gives its time. An error's has none, nor a running turn's."""
    lines = prose(above).split("\n")
    if not _CLOSING.match(lines[-1]):
        return None
    if lines[-1].endswith("interrupted"):
        return End(Status.INTERRUPTED)
    if not _TOOK.search(lines[-1]):
        return None
    starts = [y for y, line in enumerate(lines[:-1]) if re.match(r" *(┃|[▣→←✱⚙] )", line)]
    return End(Status.COMPLETED, prose(lines[max(starts, default=-1) + 1 : -1]))
