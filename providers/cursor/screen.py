"""What Cursor's CLI draws, going by other people's captures and reports.

      A reply, indented by two columns like all else.

     ⠠⠛ Running  31 tokens               the activity row
        Tip: ...
     ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄    half blocks, or blank rows, or in the beta a box
      → the composer   ctrl+c to stop    a draft hides the hint
     ▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀
      model · 9.1%                       the footer
      folder · branch

A dialog marks its selection with the composer's arrow, and names a key beside each option.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End, Verdict
from tmuxguard.screen import Screen
from tmuxguard.screen.menus import find_menu, read_dialog, unboxed
from tmuxguard.screen.shapes import prose
from tmuxguard.screen.verdicts import NO_COMPOSER, NOTHING_DRAWN, blocked_by, idle

_ARROW = re.compile(r" {1,4}→( |$)")
_EDGE = re.compile(r" *+([▄▀]{8,}|[┌└╭╰]?─{8,}[┐┘╮╯]?)?")
_PLACEHOLDER = re.compile(r"Plan, search, build anything|Add a follow-up")
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_STOP_HINT = re.compile(r"(?i)\b(ctrl\+c|esc) to( stop| interrupt| cancel|$)")
_SPINNER = re.compile(r" {0,3}([⠀-⣿]{1,3} |⬡ |⬢ \w+ing\b(\.|…|$|  ))| [^\w\s]{1,3} \w")
_TOKENS = re.compile(r" {0,3}\S{1,3} \w+\.* {2,}[\d.,]+k? tokens")
_RUNNING = re.compile(r"ctrl\+b twice|enter send now|Waiting for approval")
_KEYED = re.compile(r"\((y|n|tab|shift\+tab|enter|esc( or \w)?)\)$|^\W*\[\w\] \w")
_TAKES_KEYS = re.compile(r"(?i)esc to skip|press any key|→ tell the agent what to do")
_BACKGROUND = re.compile(r"\b\d+ (background )?tasks?\b")
_FOOTER_ROWS = 6
# The activity row, a tip that may wrap, and the box of queued follow-ups.
_ROWS_BESIDE = 12


def classify(screen: Screen) -> Verdict:
    if not screen.bottom:
        return NOTHING_DRAWN
    lines = unboxed(screen.lines[: screen.bottom])
    top = next((y for y in reversed(range(len(lines))) if _ARROW.match(lines[y])), None)
    if dialog := _dialog(lines, top, screen.width):
        return blocked_by(dialog)
    if top is None or not _EDGE.fullmatch(lines[top - 1]):
        return NO_COMPOSER
    # A draft can hold blank lines, so the composer ends at the last edge above the footer.
    edges = [y for y in range(top + 1, len(lines)) if _EDGE.fullmatch(lines[y])]
    bottom = next((y for y in edges if lines[y]), edges[-1] if edges else len(lines))
    footer = [line for line in lines[bottom + 1 :] if line]
    if not 0 < len(footer) <= _FOOTER_ROWS or any(line[0] != " " for line in footer):
        return Verdict(State.UNKNOWN, "no footer under the arrow")

    hint, draft = _composer(screen, lines, top, bottom)
    above = lines[: top - 1]
    activity = _activity_row(above)
    background = _BACKGROUND.search(" ".join([*above[-2:], *footer])) is not None
    verdict = idle(draft, _FOLDED, above[:activity], background=background)
    if not hint and activity is None:
        return replace(verdict, ending=_ending(above))
    if any("again to exit" in line for line in [*above[-3:], *footer]):
        return replace(verdict, state=State.UNKNOWN, why="one more Ctrl-C would quit")
    why = f"the composer says {hint!r}" if activity is None else f"activity row {above[activity]!r}"
    return replace(verdict, state=State.BUSY, why=why)


def _composer(screen: Screen, lines: Sequence[str], top: int, bottom: int) -> tuple[str, str]:
    """The hint at the right of the composer, and its draft.

    Faint text could be a suggestion that Enter sends, so only a known placeholder is no draft.
    """
    start = lines[top].index("→") + 2
    text = "\n".join(line[start:] for line in lines[top:bottom]).strip()
    words = " ".join(text.split())
    placeholder = _PLACEHOLDER.match(words)
    spans = [span for span in screen.rows[top].spans_from(start + 1) if span.text.strip(" │")]
    if placeholder and (not screen.styled or all(span.faint for span in spans[:1])):
        rest = words[placeholder.end() :].strip()
        if not rest or screen.styled or "  " in text or _STOP_HINT.search(rest):
            return rest, ""
    stop = _STOP_HINT.search(words)
    return (stop[0], "") if stop and ("  " in text or not screen.styled) else ("", text)


def _activity_row(above: Sequence[str]) -> int | None:
    """Only a tip, queued follow-ups and blank rows lie between it and the composer."""
    for y in reversed(range(max(0, len(above) - _ROWS_BESIDE), len(above))):
        line = above[y]
        if _SPINNER.match(line) or _TOKENS.match(line) or _RUNNING.search(line):
            return y
        if re.match(r" {0,2}[^\s┌└╭╰○]", line) and not re.match(r" *(Tip:|Press |\d+ back)", line):
            break
    return None


def _ending(above: Sequence[str]) -> End | None:
    """A prompt and a reply look alike in a capture, so only a cancelled tool says anything."""
    last = prose(above).rpartition("\n\n")[2]
    return End(Status.INTERRUPTED) if re.match(r"\s*\$ .*\bCancelled\b", last) else None


def _dialog(lines: Sequence[str], arrow: int | None, width: int) -> Dialog | None:
    """The dialog at the bottom. An answered one stays on the screen, above the composer."""
    rules = [y for y, line in enumerate(lines) if re.match(r" *[┌╭─]─{7}", line)]
    start = max([y + 1 for y in rules if any(map(str.strip, lines[y + 2 :]))], default=0)
    live = lines[start if arrow is None else max(start, arrow) :]
    if not any(_KEYED.search(line) or _TAKES_KEYS.search(line) for line in live):
        return None
    body = lines[start:]
    if any(_TAKES_KEYS.search(line) for line in live):  # what its keys do is not known
        asks = any(re.match(r"\s*Question \d+ of", line) for line in body)
        menu = find_menu(body, width) if asks else None
        header = body[: menu.top] if menu else body[-6:]
        dialog = read_dialog(header, menu, DialogKind.QUESTION if asks else None)
        return replace(dialog, selected=None, text_option=None)
    menu = find_menu(body, width)
    if menu is None:  # the trust box, answered, with the composer yet to come
        return None
    header = body[: menu.top] if start else body[max(0, menu.top - 6) : menu.top]
    trusts = menu.options[0].startswith("[a] Trust")
    dialog = read_dialog(header, menu, DialogKind.TRUST if trusts else DialogKind.PERMISSION)
    # Options that wrap cannot be counted, and the wrong one must not be picked.
    whole = len(menu.options) > 1 and all(map(_KEYED.search, menu.options))
    options = tuple(re.sub(r"^\[\w\] ", "", option) for option in menu.options)
    return replace(dialog, options=options, selected=dialog.selected if whole else None)
