"""What Codex draws.

    • A reply. All but its bullet is indented.

    • Working (3s • esc to interrupt)   the status row; absent while text streams
    ────────────────────────────────    rules, or a shaded band, or in older versions nothing
    › the composer, the same idle and busy
    ────────────────────────────────
      model · folder · the conversation's title
      ← for agents · esc to interrupt   the hint; only the pane's title tells in older versions

A dialog takes the composer's place, and marks its selection with the composer's glyph.
A side conversation has a row of tabs over it. It is a panel on the right, or fills a narrow pane.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.providers.codex.hooks import refusal
from tmuxguard.screen import Row, Screen
from tmuxguard.screen.menus import Menu, find_menu, kind_of, read_dialog
from tmuxguard.screen.regions import left_of_panel
from tmuxguard.screen.shapes import (
    block_text,
    is_rule,
    last_block,
    last_match,
    one_line,
    paragraphs,
    prose,
    typed_text,
)
from tmuxguard.screen.verdicts import (
    NO_COMPOSER,
    NOTHING_DRAWN,
    OTHER_CONVERSATION,
    blocked_by,
    idle,
)

_PROMPT = re.compile(r"[›»!](\s|$)")
_SPARKLES = re.compile(r"[⠀-⣿]")
_PLACEHOLDER = re.compile(
    r"Ask Codex to do any.*|Explain this codebase|Summarize recent commits|Implement \{feature\}"
    r"|(Find and fix a bug in|Write tests for|Improve documentation in) @filename"
    r"|Run /review on my current changes|Use /skills to list available skills"
)
_FOLDED = re.compile(r"\[Pasted Content \d+ chars\]")
_ATTACHMENT = re.compile(r"\[Image\s+#\d+\]")

_CLOCK = re.compile(r"\((\d++[hm] ?){0,2}\d++s ?[•·…]|\(esc to int")
_RECONNECTING = re.compile(r"(\S )?Reconnecting(\.\.\.|…| to server)")
_QUEUE = re.compile(r"\S (Queued follow-up|Messages to be submitted)")
_WORKED = re.compile(r"[\s▸─]*+Worked for [<\d]")
_BACKGROUND = re.compile(r"\s*+\d++ background terminals? running")
_INTERRUPT_HINT = re.compile(
    r"(?i)(^|· )((esc|escape|ctrl ?. ?c|\^c) (to )?(int|stop|abort|cancel)|tab to queue)"
)
_SEARCH = re.compile(r"\S*search\S*:")
_SPINNER_TITLE = re.compile(r"[⠀-⣿] ")

_TABS = re.compile(r" \S.* × .*\+ ++›")
_THREAD = re.compile(r"· (?!Main\b)[A-Z]\w++( \[[\w-]++\])?")
_SIDE_HINT = re.compile(r"(^|· )Side (from|starting)\b")

_KEY_HINT = re.compile(r"(?i)\b(enter|esc)\b.{0,12}\b(confirm|select|continue|submit|back|close)")
_BULLET = re.compile(r"[^\w\s>↑]")
_APPROVAL = re.compile(r"\s*+(Would you like to|Do you want to|Allow) ")
_QUESTION = re.compile(r"\s*+Question \d++/\d++")
_FIELD = re.compile(r"  Field \d++/\d++")
_NO_ANSWER = re.compile("Type your answer.*")
_NO_NOTES = re.compile("Add notes")
_DIFF = re.compile(r"\(\+\d++ -\d++\)$")


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return NOTHING_DRAWN
    if main := left_of_panel(screen):
        return _conversation(main) if _has_the_keys(main) else OTHER_CONVERSATION
    return OTHER_CONVERSATION if _TABS.fullmatch(screen.lines[0]) else _conversation(screen)


def _has_the_keys(main: Screen) -> bool:
    """Beside a panel that has them, the composer keeps its glyph but loses its rules and cursor."""
    if main.cursor and main.cursor_visible:
        return main.cursor[0] < main.width
    return is_rule(main.lines[last_block(main.lines)], main) or _dialog(main) is not None


def _conversation(screen: Screen) -> Verdict:
    if dialog := _dialog(screen):
        return blocked_by(dialog)
    lines = [_SPARKLES.sub(" ", line).rstrip() for line in screen.lines[: screen.bottom]]
    box = _composer(screen, lines)
    if box is None:
        if dialog := _overlay(lines):
            return blocked_by(dialog, "an overlay in the composer's place")
        return NO_COMPOSER

    top, bottom = box
    ruled = bottom < len(lines) and is_rule(lines[bottom], screen)
    above = lines[: top - ruled]
    footer = [line.strip() for line in lines[bottom + ruled :] if line] or [""]
    if _SIDE_HINT.search(footer[-1]) or _names_another_thread(screen.rows[bottom + ruled :]):
        return OTHER_CONVERSATION
    draft = _draft(screen, top, bottom)
    status = _status_row(screen, above)
    said = _said(screen, above[:status])
    background = any(_BACKGROUND.match(line) for line in above[-4:])
    verdict = idle(draft, _FOLDED, said, attachment=_ATTACHMENT, background=background)

    if any(line.startswith("Browsing transcript") for line in footer):  # Enter would rewind
        dialog = Dialog(DialogKind.MENU, "Browsing transcript")
        return replace(verdict, state=State.BLOCKED, why="browsing old prompts", dialog=dialog)
    if _SEARCH.match(footer[-1]):
        dialog = Dialog(DialogKind.MENU, "Searching earlier prompts")
        return replace(verdict, state=State.BLOCKED, why="the footer has the keys", dialog=dialog)
    if footer[-1].startswith("Waiting for startup"):
        return replace(verdict, state=State.STARTING, why="a prompt waits", composer=False)
    if status is not None:
        return replace(verdict, state=State.BUSY, why=f"status row {above[status]!r}")
    if _INTERRUPT_HINT.search(footer[-1]):
        return replace(verdict, state=State.BUSY, why="the footer offers to interrupt")
    if _SPINNER_TITLE.match(screen.title or ""):
        return replace(verdict, state=State.BUSY, why="a spinner in the title")
    if re.match(r"\[ [!.] \] ", screen.title or ""):
        return replace(verdict, state=State.BLOCKED, why="the title asks for action")
    if ruled and footer == ["? for shortcuts"] and last_block(above) < 0:
        return replace(verdict, state=State.STARTING, why="the footer names no model yet")
    if any(line.lstrip().startswith("↓ Back to bottom") for line in above[-3:]):
        unseen = replace(verdict, state=State.UNKNOWN, why="scrolled up, which hides all activity")
        return unseen if screen.title is None else verdict
    if screen.title is None and _is_unclosed(above, footer):
        return replace(verdict, state=State.BUSY, why="no line closes the last turn")
    closed = any(_WORKED.match(line) for line in above)
    return replace(verdict, ending=refusal(said) or _ending(said, closed=closed))


def _composer(screen: Screen, lines: Sequence[str]) -> tuple[int, int] | None:
    """The composer's first row, and the row after its last. Only the footer may follow it."""
    top = last_block(lines)
    if top > 0 and is_rule(lines[top], screen):
        top, bottom = last_block(lines[:top]), top
        ruled = top > 0 and is_rule(lines[top - 1], screen)
        return (top, bottom) if ruled and _PROMPT.match(lines[top]) else None
    if top < 0 or not _PROMPT.match(lines[top]):
        return None
    bottom = max((y for y in range(top, len(lines)) if not lines[y]), default=len(lines))
    # With no rules an echoed prompt has the same shape, but a faint glyph and no cursor.
    if screen.cursor and screen.cursor_visible is not None:
        live = screen.cursor_visible and top <= screen.cursor[1] <= bottom
    else:
        live = not screen.rows[top].ink()[0].faint
    return (top, bottom) if live else None


def _names_another_thread(footer: Sequence[Row]) -> bool:
    """Once there are several, the thread on view is named, uncoloured, after the coloured items."""
    inked = [span for row in [row for row in footer if row.text][:-1] for span in row.ink()]
    if len(inked) < 2 or inked[-2].plain or not inked[-1].plain:
        return False
    return _THREAD.fullmatch(inked[-1].text.strip()) is not None


def _draft(screen: Screen, top: int, bottom: int) -> str:
    rows = [
        Row(
            _SPARKLES.sub(" ", row.text),
            tuple(span._replace(text=_SPARKLES.sub(" ", span.text)) for span in row.spans),
        )
        for row in screen.rows[top:bottom]
    ]
    draft = typed_text(screen, rows, 2, _PLACEHOLDER)
    return "!" + draft if screen.lines[top][0] == "!" else draft


def _status_row(screen: Screen, above: Sequence[str]) -> int | None:
    """The last row to start in column 0, queued messages aside, if it has a running clock."""
    block, queued = last_block(above), None
    while block >= 0 and _QUEUE.match(above[block]):
        queued, block = block, last_block(above[:block])
    if block < 0 or _PROMPT.match(above[block]):
        return queued
    clock = _CLOCK.search(above[block])
    if clock and screen.styled:  # a reply that quotes the row has no faint clock
        return queued if screen.rows[block].ink(clock.start())[0].plain else block
    # It does have the line that closes a turn: below it, or after tools just above it.
    closed = any(_WORKED.match(line) and line[0] != "─" for line in above[max(block - 2, 0) :])
    return block if (clock or _RECONNECTING.match(above[block])) and not closed else queued


def _is_unclosed(above: Sequence[str], footer: Sequence[str]) -> bool:
    """Versions whose hints have a row of their own close each turn, with its time or an error."""
    echoes = [y for y, line in enumerate(above) if line.startswith("› ")]
    if not echoes or len(footer) < 2 or not footer[-1].startswith("? for shortcuts"):
        return False
    return not any(_WORKED.match(line) or line.startswith("■ ") for line in above[echoes[-1] :])


def _said(screen: Screen, above: Sequence[str]) -> list[str]:
    """The conversation, less its tips, clocks and dividers."""
    said, tip = [], False
    for line in above:
        tip = line.startswith("  └ Tip:") or (tip and line.startswith("  "))
        if not (tip or _WORKED.match(line) or _BACKGROUND.match(line) or is_rule(line, screen)):
            said.append(line)
    return said


def _ending(said: Sequence[str], *, closed: bool) -> End | None:
    said = [f"  {line}" if line[:1].isalnum() else line for line in said]  # old errors wrap so
    block = last_block(said)
    pinned = block == 0 and _PROMPT.match(said[0]) and not any(said[1:2])  # above a long reply
    if block < 0 or pinned:
        return End(Status.COMPLETED, prose(said[block + 1 :])) if closed else None
    text = block_text(said[block:])
    if said[block].startswith("■ "):
        interrupted = text.startswith("Conversation interrupted")
        return End(Status.INTERRUPTED) if interrupted else End(Status.FAILED, error=text)
    tool = "".join(said[block + 1 : block + 2]).startswith("  └ ")
    return End(Status.COMPLETED, text) if said[block].startswith("• ") and not tool else None


def _dialog(screen: Screen) -> Dialog | None:
    lines = screen.lines[: screen.bottom]
    if is_rule(lines[last_block(lines)], screen):
        return None
    if form := _form(screen):
        return form
    menu = find_menu(lines, screen.width, plain=False, fewest=1)  # a small pane shows one
    if not menu or menu.selected is None or not _takes_the_keys(screen, menu):
        return None
    # Its text is indented, and starts two blank rows under the conversation's last block.
    block = last_match(_BULLET, lines[: menu.top])
    starts = [y for y in paragraphs(lines[: menu.top], gap=2) if y > block] or [block + 1]
    # A command can hold such gaps too, and any words at all.
    asking = [y for y in starts if _APPROVAL.match(lines[y]) or _QUESTION.match(lines[y])]
    start = asking[0] if asking else starts[-1]
    header = lines[start : menu.top]

    if counter := _QUESTION.match(lines[start]):
        return _question(screen, counter[0].strip(), header[1:], menu)
    if asking or menu.options[0].endswith("(y)"):
        dialog = read_dialog(header, menu, DialogKind.PERMISSION, asks_at=0)
    else:
        dialog = read_dialog(header, menu, _kind(" ".join(header), menu))
    if block >= 0 and (dialog.kind is DialogKind.PLAN or _DIFF.search(lines[block])):
        stake = [line for line in _said(screen, lines[block:start]) if "+ Show details" not in line]
        if dialog.kind is DialogKind.PLAN or "edits" in dialog.question:
            return replace(dialog, detail=f"{block_text(stake)}\n\n{dialog.detail}".strip())
    return dialog


def _form(screen: Screen) -> Dialog | None:
    """An MCP server's form, or the approval of its tool, shown one field at a time.

    A field is a list, or a box for text between indented rules.
    """
    lines = screen.lines[: screen.bottom]
    start = last_match(_FIELD, lines)
    keys = one_line(lines[-3:])
    if start <= last_block(lines) or not _KEY_HINT.search(keys) or " | " not in keys:
        return None
    edges = [y for y in range(start, len(lines)) if lines[y].startswith("  ──")][-2:]
    if len(edges) == 2:
        # Enter would send a person's words with the answer.
        typed = typed_text(screen, screen.rows[edges[0] + 1 : edges[1]], 4, _NO_ANSWER)
        dialog = read_dialog(lines[start : edges[0]], None, DialogKind.QUESTION)
        selected = None if typed else 0
        return replace(dialog, options=("Type something",), selected=selected, text_option=0)
    if not (menu := find_menu(lines[start:], screen.width, plain=False, fewest=1)):
        return None
    header = lines[start : start + menu.top]
    approves = menu.options[0] == "Allow" and any(map(_APPROVAL.match, header[1:2]))
    if approves:
        return read_dialog(header, menu, DialogKind.PERMISSION, asks_at=1)
    return replace(read_dialog(header, menu, DialogKind.QUESTION), text_option=None)


def _question(screen: Screen, counter: str, asked: Sequence[str], menu: Menu) -> Dialog:
    dialog = read_dialog([], menu, DialogKind.QUESTION)
    dialog = replace(dialog, question=one_line(asked), detail=counter)
    if menu.options[-1] == "None of the above":
        dialog = replace(dialog, text_option=len(menu.options) - 1)
    notes = [row for row in screen.rows[menu.bottom :] if row.text.startswith("  › ")]
    if dialog.selected != dialog.text_option and typed_text(screen, notes, 4, _NO_NOTES):
        return replace(dialog, selected=None)  # Enter would send a person's note with the answer
    return dialog


def _kind(header: str, menu: Menu) -> DialogKind:
    kind = kind_of(header) or DialogKind.MENU
    if kind is DialogKind.TRUST or "Codex to work in this folder" in menu.options[0]:
        return DialogKind.TRUST if len(menu.options) == 2 else DialogKind.MENU
    return DialogKind.QUESTION if header.lstrip().startswith("Submit with") else kind


def _takes_the_keys(screen: Screen, menu: Menu) -> bool:
    """Whether the list is in the composer's place, and not quoted above it or typed into it."""
    below = screen.lines[menu.bottom : screen.bottom]
    marked = [
        row
        for row in screen.rows[menu.top : menu.bottom]
        if row.text.lstrip()[:1] in ("›", ">", "»")
    ]
    if not marked or any(_PROMPT.match(line) for line in below):
        return False
    if screen.cursor_visible is False:
        return True
    if screen.styled:
        return not all(span.plain and not span.reverse for span in marked[0].ink(2))
    return not screen.cursor_visible or _KEY_HINT.search(" ".join(below)) is not None


def _overlay(lines: Sequence[str]) -> Dialog | None:
    """A page such as `/status`: it has no options, and its last rows name the key that ends it."""
    block = last_block(lines)
    ruled = lines[block].startswith("─")  # a picker's keys wrap, under a rule
    hints = " ".join(lines[block + 1 :] if ruled else lines[-1:])
    if not re.search(r"(?i)\besc (close|back|exit)\b", hints):
        return None
    starts = [y for y in paragraphs(lines, gap=2) if y > block]
    title = lines[paragraphs(lines)[0] if ruled else starts[0] if starts else -1]
    return Dialog(DialogKind.MENU, title.split("   ")[0].strip(" >_"))
