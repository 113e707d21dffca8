"""What Gemini CLI draws.

    ✦ A reply. All but its bullet is indented by two columns.

     ⠋ Thinking... (esc to cancel, 1s)    the activity row; its spinner can be turned off
    ──────────────────────────────────
     Shift+Tab to accept edits
    ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄    half blocks, blank rows, rules, or once a box
     > the composer, drawn just like a past prompt
    ▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
     folder      sandbox      model       the footer

A dialog is a box in the composer's place.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tmuxguard.core.values import Dialog, DialogKind, ErrorKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import find_menu, read_dialog, unboxed
from tmuxguard.screen.shapes import block_text, last_match
from tmuxguard.screen.verdicts import NO_COMPOSER, NOTHING_DRAWN, blocked_by, idle

_EDGE = re.compile(r" ?(▄{8,}|▀{8,}|[─━═]{8,}|[╭╰┌└]─{8,}[╮╯┐┘])")
_PROMPT = re.compile(r" {1,2}(?P<mode>[^\w\s]|\(r:\))( |$)")
_SHELL_MODES = ("!", "(r:)")
# Its colour is the theme's, so only its words and its two leading spaces tell it from a draft.
_PLACEHOLDER = re.compile(r"  (Type your (message|shell)|Press '(Esc|i)' for)[^\n]*(\n[^\n]*)?")
_FOLDED = re.compile(r"\[Pasted Text: [^\]]*\]")
_CONVERSATION = re.compile(r"[✦ℹ✕⚠]| ?[>╰│▀▄]")
_REPLY = re.compile("✦")
_NOT_A_RESPONSE = re.compile(r"✕|ℹ Request cancelled| ?[>╰│▀▄]")
_SPINNER = re.compile(r" ?[⠀-⣿]| [^\w\s>?!@●] \S")
_RUNNING_HINT = re.compile(r"(?i)\(.{0,40}\b\d+s\)|\besc to (cancel|interrupt)")
# What may be left on the activity row: its clock, a tip drawn over it, or a silent shell's hint.
_REMNANT = re.compile(r"(?i)\b\d+s\)|\(esc to c|^Tip: |\btab to focus")
_FOCUS_HINT = re.compile(r"(?i)\([\w+]+ to (un)?focus\) *│$")
_KEY_HINT = re.compile(r"(?i)\b(enter|esc|tab)\b.{0,12}\bto \w|\(esc\)|press 'r'")
_BACKGROUND = re.compile(r"(?i)\b\d+ background (process|shell|task)")
_RESTARTING = re.compile(r"(?i) \w[\w ]*\brestarting\b")
_SCROLL_BAR = re.compile(r"(?<=[ │╮╯▄▀])[█▄▀]$")
_STOPPED = re.compile(r"ℹ \W*(?P<why>Response (truncated|stopped) .*)")
_STOPPED_BY = frozendict(
    {
        ErrorKind.TRUNCATED: "truncated|other reasons",
        ErrorKind.REFUSED: "safety|recitation|unsupported|forbidden|prohibited|sensitive",
    }
)
_BROWSED = " ❯ "
_RIGHT_ALIGNED = " " * 12
_SCROLL_MARKS = ("▲", "▼")
# Under a dialog, older versions keep a spinner and the footer.
_ROWS_UNDER_A_DIALOG = 5
_STATUS_ROWS = 4


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return NOTHING_DRAWN
    lines = [_SCROLL_BAR.sub("", line).rstrip() for line in screen.lines[: screen.bottom]]
    box = _composer(screen, lines)
    if box is None:
        if _RESTARTING.match(lines[-1]):
            return Verdict(State.STARTING, "it restarts, under a dialog that has been answered")
        if dialog := _dialog(lines, screen.width) or _browser(lines):
            return blocked_by(dialog)
        return NO_COMPOSER

    top, bottom = box
    draft = _draft(unboxed(lines[top + 1 : bottom]))
    end = _conversation_end(lines[:top])
    if (status := _status_row(lines, end, top)) is not None:
        end = _conversation_end(lines[:status])
    beside = lines[end:top]
    background = _BACKGROUND.search(" ".join(beside)) is not None
    verdict = idle(draft, _FOLDED, lines[:end], background=background, where="above")
    remnant = lines[status] if status is not None else None
    if activity := next(filter(_is_activity, beside), remnant):
        return replace(verdict, state=State.BUSY, why=f"activity row {activity.strip()!r}")
    if _shell_runs(lines[:end]):
        return replace(verdict, state=State.BUSY, why="a shell runs in the last tool's box")
    if not draft and not _PLACEHOLDER.search(lines[top + 1]):
        return replace(verdict, state=State.UNKNOWN, why="the composer is half drawn")
    return replace(verdict, ending=_stopped(lines[:end]) or _ending(lines[:end]))


def _composer(screen: Screen, lines: Sequence[str]) -> tuple[int, int] | None:
    """The rows above and below the composer. A past prompt has more than a footer under it."""
    box = _between_edges(lines) or _between_blank_rows(lines)
    if box is None:
        return None
    top, bottom = box
    below = [line for line in lines[bottom + 1 :] if line]
    if any(_CONVERSATION.match(line) or _is_activity(line[:3]) for line in below[:1]):
        return None
    if lines[top + 1].startswith("│"):  # the oldest footers start in column 0
        return box if below else None
    if any(line[0] != " " or line.startswith(_BROWSED) for line in below):
        return None
    ruled = any(line.startswith("─") for line in lines[max(0, top - _STATUS_ROWS) : top + 1])
    if ruled or (below and lines[top]) or _PLACEHOLDER.search(lines[top + 1]):
        return box
    # The minimal layout has neither rule nor footer, so only the caret tells a draft.
    caret = any(span.reverse for row in screen.rows[top + 1 : bottom] for span in row.spans)
    return box if caret else None


def _between_edges(lines: Sequence[str]) -> tuple[int, int] | None:
    edges = [y for y, line in enumerate(lines) if _EDGE.fullmatch(line)][-2:]
    if len(edges) < 2:
        return None
    top, bottom = edges
    prompt = _PROMPT.match(unboxed([lines[top + 1]])[0])
    # The boxes of tools and dialogs start with a glyph too.
    if not prompt or (lines[top + 1].lstrip()[0] == "│" and prompt["mode"][0] not in ">!*("):
        return None
    return top, bottom


def _between_blank_rows(lines: Sequence[str]) -> tuple[int, int] | None:
    """Without true colour, the edges are shaded rows. A draft can hold blank rows of its own."""
    starts = [y for y in range(1, len(lines)) if re.match(r" [>!*]( |$)", lines[y])]
    if not starts or lines[(top := starts[-1] - 1)]:
        return None
    bottom = max((y for y in range(top + 1, len(lines)) if not lines[y]), default=len(lines))
    return None if any(line[:3].strip() for line in lines[top + 2 : bottom]) else (top, bottom)


def _draft(rows: Sequence[str]) -> str:
    prompt = _PROMPT.match(rows[0])
    assert prompt
    text = "\n".join(row[prompt.end() :] for row in rows)
    text = "" if _PLACEHOLDER.fullmatch(text) else text.strip()
    # In these modes a paste would run as a command.
    return prompt["mode"] + text if prompt["mode"] in _SHELL_MODES else text


def _conversation_end(above: Sequence[str]) -> int:
    """One past the last block of the conversation, with its indented rows."""
    end = last_match(_CONVERSATION, above) + 1
    for y in range(end, len(above)):
        line = above[y]
        if line[:2].strip() or line.endswith("? for shortcuts") or line.startswith("  Queued ("):
            break
        on_the_rule = y + 1 == len(above) or above[y + 1].startswith("─")
        if on_the_rule and line.startswith(_RIGHT_ALIGNED):  # a hint or a tip
            break
        end = y + 1 if line else end
    return end


def _status_row(lines: Sequence[str], end: int, top: int) -> int | None:
    """The activity row by its place, on the rule or else the composer. No reply comes so low."""
    row = next((y for y in range(max(end, 1), top) if lines[y].startswith("─")), top) - 1
    if row < 0 or _CONVERSATION.match(lines[row]):
        return None
    return row if _REMNANT.search(lines[row]) else None


def _shell_runs(said: Sequence[str]) -> bool:
    """A shell that has been given the keys hides the activity row. Its box names the way out."""
    box = takewhile(lambda line: line.startswith(("│", "╰")), reversed(said))
    return any(map(_FOCUS_HINT.search, box))


def _is_activity(line: str) -> bool:
    if not line[:2].strip():
        return False
    if _RUNNING_HINT.search(line):
        return True
    # A hook's row lingers for seconds after the turn, without the hint.
    return _SPINNER.match(line) is not None and "Executing Hook" not in line


def _stopped(lines: Sequence[str]) -> End | None:
    """The last response, if it is not whole. The notice comes before its last paragraph."""
    response = list(takewhile(lambda line: not _NOT_A_RESPONSE.match(line), reversed(lines)))[::-1]
    notices = [found["why"] for line in response if (found := _STOPPED.match(line))]
    kinds = (kind for kind, words in _STOPPED_BY.items() if re.search(words, "".join(notices[-1:])))
    if not (kind := next(kinds, None)):
        return None
    said = [line for line in response if not _STOPPED.match(line)]
    reply = block_text(said[start:]) if (start := last_match(_REPLY, said)) >= 0 else None
    return End(Status.FAILED, reply, notices[-1], kind=kind)


def _ending(lines: Sequence[str]) -> End | None:
    starts = [y for y, line in enumerate(lines) if _CONVERSATION.match(line)]
    if not starts:  # a long reply has pushed its bullet off the screen
        return End(Status.COMPLETED, block_text(lines)) if lines else None
    end = len(lines)
    for start in reversed(starts):
        bullet, text = lines[start][0], block_text(lines[start:end])
        if bullet == "✦":
            return End(Status.COMPLETED, text)
        if bullet == "✕":
            return End(Status.FAILED, error=" ".join(text.split()))
        if bullet not in "ℹ⚠":
            break
        if text.startswith("Request cancelled"):
            return End(Status.INTERRUPTED)
        end = start
    return None


def _dialog(lines: Sequence[str], width: int) -> Dialog | None:
    """The last box, if it offers a choice or names its keys. Its top may have scrolled away."""
    bottom = next((y for y in reversed(range(len(lines))) if re.match(r" ?[╰│]", lines[y])), 0)
    below = [line for line in lines[bottom + 1 :] if line]
    if len(below) > _ROWS_UNDER_A_DIALOG or any(map(_CONVERSATION.match, below)):
        return None
    top = bottom
    while top and re.match(" ?│", lines[top - 1]):
        top -= 1
    inside = unboxed(unboxed(lines[top : bottom + 1]))
    inside = ["" if line.strip() in _SCROLL_MARKS else line for line in inside]
    hints = [y for y, line in enumerate(inside) if _KEY_HINT.search(line)]
    asks = any(line.strip() == "Answer Questions" for line in inside[:2])
    # Two marks are two lists, and the screen does not say which of them has the keys.
    one_list = sum(line.lstrip().startswith("●") for line in inside) == 1
    menu = find_menu(inside, width - 2, plain=one_list and not asks)
    if asks:
        header = inside[1 : menu.top if menu else hints[-1] if hints else None]
        return _question(read_dialog(header, menu, DialogKind.QUESTION), [inside[y] for y in hints])
    if menu and menu.selected is not None:
        header = [re.sub(r"^\s*\? +", "  ", line) for line in inside[: menu.top]]
        approves = menu.options[0].startswith(("Allow", "Yes, allow"))
        if not approves:
            return replace(read_dialog(header, menu), text_option=None)
        asks_at = max((y for y, line in enumerate(header) if line), default=0)
        return read_dialog(header, menu, DialogKind.PERMISSION, asks_at=asks_at)
    return read_dialog(inside[: hints[-1]], None) if hints else None


def _browser(lines: Sequence[str]) -> Dialog | None:
    """A marked list with no box around it, as `/resume` draws."""
    rows = [line for line in lines[_conversation_end(lines) :] if line]
    marked = any(line.startswith(_BROWSED) for line in rows)
    return Dialog(DialogKind.MENU, rows[0].strip().partition("  ")[0]) if marked else None


def _question(dialog: Dialog, hints: Sequence[str]) -> Dialog:
    """Text is typed in place of its option's label, and Enter then submits rather than selects."""
    if not any("Enter to submit" in hint for hint in hints):
        return dialog
    if dialog.options:
        return replace(dialog, text_option=dialog.selected)
    title, _, answers = dialog.detail.partition("\n\n")
    if title.startswith("Review your answers"):
        return Dialog(DialogKind.QUESTION, title, answers, ("Submit",), 0)
    detail = "\n".join(row for row in dialog.detail.split("\n") if row.strip()[:1] != ">").strip()
    return replace(dialog, detail=detail, options=("Type something",), selected=0, text_option=0)
