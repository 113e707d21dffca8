"""What Claude Code draws.

    ● A reply. All but its bullet is indented, so nothing that it quotes starts in column 0.

    ✻ Baking… (3s)                      the activity row; absent while text streams
                    ◐ medium · /effort  a row for hints
    ────────────────────────────────
    ❯ the composer                      its glyph is dim all through a turn
    ────────────────────────────────
      the user's status line, which may say anything
      ⏸ manual mode on · esc to interrupt

A dialog takes the composer's place, under a rule of its own. A wide pane may have a diff panel on
the right. Subagents are listed under the footer, where a filled bullet marks the one on view.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Row, Screen
from tmuxguard.screen.menus import MARKS, Menu, find_menu, kind_of, read_dialog, unboxed, undivided
from tmuxguard.screen.regions import left_of_panel
from tmuxguard.screen.shapes import (
    block_text,
    first_text,
    last_block,
    last_match,
    one_line,
    paragraphs,
    prose,
    rules,
    typed_text,
)
from tmuxguard.screen.verdicts import (
    NO_COMPOSER,
    NOTHING_DRAWN,
    OTHER_CONVERSATION,
    blocked_by,
    idle,
)

_PROMPT = re.compile(r"[^\w\s›](\s|$)")
_MODES = "!#&"
_PLACEHOLDER = re.compile(
    r'(?s)Try ".*|Press up to edit queued messages|Send a message to try again'
    r"|Once fixed, send a message"
)
_COMPLETING = re.compile(r"^.\s/|\s@")
_COMPLETION = re.compile(r"[/+*◇ ]|$")
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_ATTACHMENT = re.compile(r"\[Image\s+#\d+\]")

_REPLY, _ECHO, _NOTICE = ("●", "⏺"), ("❯", ">", "!"), ("∷", "※")
_DONE = re.compile(r"[^\w\s●⏺❯>] [^\W\d]++ for \d++[hms.][\dhms .]*+(·.*)?")
_SPINNER = re.compile(r"[^\w\s] [^…(]{1,120}(…|\.\.\.)(\s++\(.*)?$")
_WAITING = re.compile(r"[·✢✳*✶✽] |[^\w\s] (\w++ for \d++ \w|.*(\(\d++[hms]\b|\b[Rr]etrying\b))")
_AFTERWORD = re.compile(r"※ |[●⏺][^:]{1,160} 1: \w.* 0:\s+\w+$")  # a recap, or the survey
_TOAST = re.compile(r"╭─++✕─╮$")
_PASSING_HINT = re.compile(r"\s*+\(?ctrl\+b\b")
_ERROR = re.compile(r"API Error|Error: |Please run /login|Usage limit|You.ve hit your|Not logged")

_MODE_ROW = re.compile(r"\s*+(-- \w+ -- )?(⏸|⏵⏵|\? for shortcuts)")
_INTERRUPT_HINT = re.compile(
    r"(?i)\b(esc|escape|ctrl.c) (to )?(int|stop|abort|cancel)|· e(sc?( t?o? ?i?n?)?)?…"
)
_BACKGROUND = re.compile(r"\b\d++ (shells?|bash(es)?|background tasks?|monitors?)\b")
_SPINNER_TITLE = re.compile(r"[⠀-⣿◐◑] ")

_SUBAGENT_ON_VIEW = re.compile(r"(?m)^[❯ ] ◯ main\b.*\n(.*\n)*?[❯ ] ++[●⏺] ")
_ADDRESSED = re.compile(r"Message @\S.*…")

_KEY_HINT = re.compile(r"(?i)\b(esc|enter|ctrl\+\w) to (?!interrupt)|press enter")
_LATER_OPTION = re.compile(rf"[\s{MARKS}]*+[2-9]\. ")
_SCROLLS = re.compile(r"\s*+[↑↓] \d++ more( above| below)?")
_TABS = re.compile(r"\s*+(Ask( ·|  |$)|←?\s*+[☐☒])")
_BUTTON = re.compile(rf"\s*+([{MARKS}])?\s*+(Next|Submit)")
_TICK_BOX = re.compile(r"\[(.)\] ")
_FORM_BUTTONS = re.compile(r"\s*+(❯ )?(Accept) ++(❯ )?(Decline)")
_FIELD = re.compile(r"  (?P<mark>[❯ ]) (?:[^\w\s] )?(?P<name>\S.*?):(?: |$)")
_PICKS = re.compile(r"to (toggle|expand|select|collapse)")
_PLAN = re.compile(r"(?i)ready to code|exit plan mode|written up a plan|would you like to proceed")


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return NOTHING_DRAWN
    screen = left_of_panel(screen) or screen
    ruled = rules(screen)
    if _views_a_subagent(screen, ruled):
        return OTHER_CONVERSATION
    box = _composer(screen, ruled)
    if box is None:
        if dialog := _dialog(screen, ruled, screen.bottom):
            return blocked_by(dialog)
        return NO_COMPOSER

    top, bottom = box
    prompt = screen.rows[top + 1]
    draft = typed_text(screen, screen.rows[top + 1 : bottom], 2, _PLACEHOLDER)
    if prompt.text[0] in _MODES:  # a paste would run as a command
        draft = prompt.text[0] + draft
    above = _conversation(screen, top)
    block = last_block(above)
    head = above[block] if block >= 0 else ""
    closed = _DONE.fullmatch(head) is not None
    activity = bool(head) and not closed and _is_activity(screen.rows[block], screen.styled)
    said = above[:block] if closed or activity else above
    hints, ours = _footer_hints(screen.lines[bottom + 1 : screen.bottom])
    steady = [line for line in said if not _PASSING_HINT.match(line)]
    background = _BACKGROUND.search(hints) is not None
    verdict = idle(draft, _FOLDED, steady, attachment=_ATTACHMENT, background=background)

    if lists_jobs(screen, prompt.text):
        dialog = Dialog(DialogKind.MENU, "The list of jobs")
        return blocked_by(dialog, "a prompt here would start a new job")
    framed = block in ruled or head.startswith("╌")
    if framed and (dialog := _dialog(screen, ruled, top)) and dialog.options:
        dialog = replace(dialog, selected=None)  # keys go to the draft
        return replace(verdict, state=State.BLOCKED, why="a dialog above a draft", dialog=dialog)
    if head.startswith("Claude has a question") or (
        top and screen.lines[top - 1].startswith("  Waiting for permission")
    ):
        return replace(verdict, state=State.BLOCKED, why="a dialog waits to be drawn")
    if activity:
        return replace(verdict, state=State.BUSY, why=f"activity row {head!r}")
    if _INTERRUPT_HINT.search(hints) and (ours or not closed):
        return replace(verdict, state=State.BUSY, why="the footer offers to interrupt")
    if prompt.text[0] not in _MODES and prompt.ink()[0].dim and not closed:
        return replace(verdict, state=State.BUSY, why="the composer's glyph is dim")
    if _SPINNER_TITLE.match(screen.title or "") and not closed:
        return replace(verdict, state=State.BUSY, why="a spinner in the title")
    return replace(verdict, ending=_ending(screen, said, closed=closed))


def lists_jobs(screen: Screen, composer: str) -> bool:
    """Whether this is the list that the Left arrow opens, which has a composer too."""
    titled = (screen.title or "").rpartition("· ")[2] == "claude agents"
    return titled or composer[2:].startswith("describe a task for a new session")


def _views_a_subagent(screen: Screen, ruled: Sequence[int]) -> bool:
    """The list under the composer says so, and the placeholder too unless a draft hides it."""
    first = last_block(screen.lines[: ruled[-1]]) if ruled else -1
    if first < 0 or not _PROMPT.match(screen.lines[first]):
        return False
    addressed = _ADDRESSED.fullmatch(screen.lines[first][2:])
    if addressed and not typed_text(screen, [screen.rows[first]], 2, _ADDRESSED):
        return True
    return _SUBAGENT_ON_VIEW.search("\n".join(screen.lines[ruled[-1] :])) is not None


def _composer(screen: Screen, ruled: Sequence[int]) -> tuple[int, int] | None:
    """The rules above and below the composer."""
    if not ruled:
        return None
    bottom = ruled[-1]
    first = last_block(screen.lines[:bottom])
    if first < 1 or not _PROMPT.match(screen.lines[first]):
        return None
    # Anything lower in column 0 is a dialog or a shell, unless it completes a command or a name.
    completing = any(map(_COMPLETING.search, screen.lines[first:bottom]))
    listed = completing and all(map(_COMPLETION.match, screen.lines[bottom + 1 :]))
    if last_block(screen.lines) > bottom and not listed:
        return None
    named = screen.lines[first - 1].endswith(" ─")  # a long name leaves one stroke of the rule
    return (first - 1, bottom) if named or first - 1 in ruled else None


def _conversation(screen: Screen, top: int) -> list[str]:
    """The rows above the composer, less what comes and goes just over it.

    The survey is one of those. It takes only a lone digit, and leaves a paste to the composer.
    """
    lines = list(screen.lines[:top])
    if len(lines) > 1 and lines[-1].startswith(" "):
        lines.pop()
    while lines and (not lines[-1] or _is_right_aligned(lines[-1], screen)):
        lines.pop()
    if lines and lines[-1].startswith("╰") and (toast := last_match(_TOAST, lines)) >= 0:
        del lines[toast:]
    while (block := last_block(lines)) > 0 and _AFTERWORD.match(" ".join(lines[block:]).strip()):
        del lines[block:]
    return lines


def _is_right_aligned(line: str, screen: Screen) -> bool:
    return line.startswith(" " * 12) and len(line) >= screen.width - 2


def _is_activity(row: Row, styled: bool) -> bool:
    if row.text.startswith((*_ECHO, *_NOTICE)):
        return False
    if not row.text.startswith(_REPLY):
        return bool(_SPINNER.match(row.text) or _WAITING.match(row.text))
    # With reduced motion the spinner is the reply's bullet, and only its colour differs.
    coloured = all(span.fg != "default" for span in row.ink())
    one_verb = " " not in row.text[2:].partition("ing…")[0]
    return _SPINNER.match(row.text) is not None and (coloured if styled else one_verb)


def _footer_hints(footer: Sequence[str]) -> tuple[str, bool]:
    """The footer's hints, and whether they are surely Claude Code's and not a status line's."""
    own = [y for y, line in enumerate(footer) if _MODE_ROW.match(line)]
    return " ".join(footer[own[-1] if own else 0 :]), bool(own)


def _ending(screen: Screen, said: Sequence[str], *, closed: bool) -> End | None:
    if any("Jump to bottom" in line for line in said[-2:]):
        return None
    block = last_block(said)
    if block < 0:
        return End(Status.COMPLETED, prose(said)) if closed else None
    text = block_text(said[block:])
    results = [y for y in range(block, len(said)) if said[y].startswith("  ⎿")]
    coloured = not any(span.plain for span in screen.rows[block].ink(2))
    bulleted = said[block].startswith(_REPLY)
    if results and not (bulleted and closed):
        notice = " ".join(" ".join(said[results[-1] :])[3:].split())
    elif said[block].startswith(_NOTICE) or (bulleted and (coloured or not screen.styled)):
        notice = " ".join(text.split())
    else:
        notice = ""
    if notice.startswith("Interrupted") and (results or not bulleted):
        return End(Status.INTERRUPTED)
    if _ERROR.match(notice):
        return End(Status.FAILED, error=notice)
    return End(Status.COMPLETED, text) if bulleted and (closed or not results) else None


def _dialog(screen: Screen, ruled: Sequence[int], end: int) -> Dialog | None:
    """The dialog that ends at row `end`. It starts under the last rule that has text below it."""
    starts = [y + 1 for y in ruled if any(screen.lines[y + 1 : end])]
    if starts and _LATER_OPTION.match(screen.lines[starts[-1]]):  # a rule between its options
        starts.pop()
    art = [y + 1 for y in range(end) if "█" in screen.lines[y]]
    lines = list(screen.lines[(starts or art or [0])[-1] : end])
    if lines and lines[-1].startswith("╰"):
        lines = unboxed(lines[max(y for y, s in enumerate(lines) if s[:1] == "╭" or not y) :])
    hinted = _KEY_HINT.search(" ".join([line for line in lines if line][-2:])) is not None
    if any(line.startswith(("›", *_REPLY)) for line in lines[last_block(lines) :]):
        return None

    if hinted and (form := _form(lines)):
        return form
    menu, ticked = _menu(lines, screen.width)
    beside = lines[max(menu.top - 1, 0) :] if menu and len(menu.options) > 1 else lines
    if menu and (menu.scrolled or any(_SCROLLS.fullmatch(line) for line in beside)):
        # Its options change as it scrolls, so none can be named.
        return Dialog(DialogKind.MENU, read_dialog(lines, None, asks_at=first_text(lines)).question)
    if menu and len(menu.options) > 1 and (hinted or any(lines[: menu.top])):
        behind_draft = end < screen.bottom
        if menu.selected is not None or behind_draft:
            return _choice(undivided(lines[: menu.top]), menu, ticked)
    if not hinted:
        return None
    if lines[-1].lower().lstrip().startswith("press enter to continue"):
        notice = read_dialog(lines[:-1], None, DialogKind.MENU, asks_at=first_text(lines))
        return replace(notice, options=("Continue",), selected=0)
    return read_dialog(lines, None, DialogKind.MENU, asks_at=first_text(lines)) if starts else None


def _form(lines: Sequence[str]) -> Dialog | None:
    """An MCP server's form. Down moves the mark through its fields, and then along its buttons.

    What is in the fields is left out, or each key that a person pressed would make a new dialog.
    """
    starts = paragraphs(lines)
    rows = [y for y in starts[-2:] if _FORM_BUTTONS.fullmatch(lines[y])]
    if not rows or not (buttons := _FORM_BUTTONS.fullmatch(lines[rows[-1]])):
        return None
    above = [y for y in starts[1:] if y < rows[-1] and _FIELD.match(lines[y])]
    top = above[-1] if above else rows[-1]
    fields = [found for line in lines[top : rows[-1]] if (found := _FIELD.match(line))]
    options = (*(field["name"] for field in fields), buttons[2], buttons[4])
    marks = [*(field["mark"].strip() for field in fields), buttons[1], buttons[3]]
    selected = next((n for n, mark in enumerate(marks) if mark), None)
    server, *message = lines[starts[0] : top] or [""]
    form = Dialog(DialogKind.QUESTION, one_line(message), server.strip(), options, selected)
    if len(fields) == 1 and selected == 0 and not _PICKS.search(one_line(lines[rows[-1] :])):
        text = len(options)
        return replace(form, options=(*options, "Type something"), selected=text, text_option=text)
    return form


def in_form_field(dialog: Dialog) -> bool:
    """Whether the mark is in a form's only field. That is listed last, but drawn first."""
    return dialog.options[1:3] == ("Accept", "Decline") and dialog.selected == 3


def _menu(lines: Sequence[str], width: int) -> tuple[Menu | None, list[bool]]:
    """The list, and its tick boxes if it has any. Their unnumbered button is an option too."""
    buttons = {y: found for y, line in enumerate(lines) if (found := _BUTTON.fullmatch(line))}
    menu = find_menu(["" if y in buttons else line for y, line in enumerate(lines)], width)
    if not menu or not buttons or max(buttons) < menu.top:
        return menu, []
    ticked = [box[1] != " " for label in menu.options if (box := _TICK_BOX.match(label))]
    mark, button = buttons[max(buttons)].groups()
    options = [label[4:] if _TICK_BOX.match(label) else label for label in menu.options]
    options.insert(len(ticked), button)
    selected = len(ticked) if mark else menu.selected
    if not mark and selected is not None and selected >= len(ticked):
        selected += 1
    return replace(menu, options=tuple(options), selected=selected), ticked


def _choice(header: Sequence[str], menu: Menu, ticked: Sequence[bool]) -> Dialog:
    """A command can stand between the title and the question, so only those two tell the kind."""
    starts = paragraphs(header) or [0]
    title = "".join(header[starts[0] :][:1])
    tabs = starts[1:2] if title.strip().startswith("Planning:") else starts[:1]
    if ticked or any(_TABS.match(line) for y in tabs for line in header[y : y + 1]):
        below = [y for y in starts if y > max(tabs, default=0)] or starts
        return _question(header[below[0] :], menu, ticked)

    options, last = menu.options, len(menu.options) - 1
    if last == 1 and "No, exit" in options:
        trust = kind_of(" ".join(header)) is DialogKind.TRUST
        return read_dialog(header, menu, DialogKind.TRUST if trust else DialogKind.MENU)
    dialog = read_dialog(header, menu, DialogKind.MENU, asks_at=starts[-1])
    if not (dialog.question.endswith(("?", ":")) and last):
        dialog = read_dialog(header, menu, DialogKind.MENU, asks_at=starts[0])
    if _PLAN.match(title.strip()) or _PLAN.match(dialog.question):
        options = (*options[:last], options[last].partition(" shift+tab")[0])
        feedback = None if re.match(r"No(, keep planning|$)", options[last]) else last
        return replace(dialog, kind=DialogKind.PLAN, options=options, text_option=feedback)
    if kind_of(title) is DialogKind.LOGIN or dialog.question.startswith("Select login"):
        return replace(dialog, kind=DialogKind.LOGIN)
    if options[0].startswith("Yes"):
        feedback = last if options[last].startswith("Type here") else None
        return replace(dialog, kind=DialogKind.PERMISSION, text_option=feedback)
    return dialog


def _question(header: Sequence[str], menu: Menu, ticked: Sequence[bool]) -> Dialog:
    """Typing replaces the label of the free-text option, so it is known by its place."""
    options = menu.options
    if options[0] == "Submit answers":
        return Dialog(DialogKind.QUESTION, options[0], prose(header), options, menu.selected)
    free_text = (len(ticked) or len(options) - options[-1].startswith("Chat about")) - 1
    chosen = [options[n] for n in range(free_text) if ticked and ticked[n]]
    question = one_line(unboxed(header))
    detail = f"Ticked: {', '.join(chosen)}" if chosen else ""
    return Dialog(DialogKind.QUESTION, question, detail, options, menu.selected, free_text)
