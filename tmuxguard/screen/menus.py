"""Dialogs by shape: a list of options with a selection mark, under the text that asks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tmuxguard.core.values import Dialog, DialogKind
from tmuxguard.screen.shapes import prose

MARKS = "❯›→▶▸➜➤»►>●"

_NUMBERED = re.compile(
    rf"(?P<lead>\s*+(?:(?P<mark>[{MARKS}])|[↑↓])?\s*+)(?P<n>[0-9]{{1,3}})\.\s++(?=\S)"
)
_MARKED = re.compile(rf"\s*+[{MARKS}] ++(?=\S)")
_IN_FORCE = re.compile(rf"^([\s{MARKS}]*+)[✔✓](?= )")
_ASKS = re.compile(r"\?(\s|$)")
_DIVIDER = re.compile(r"[\s─━═╌┄▔▁╭╮╰╯┌┐└┘]*")
_SIDES = re.compile(r"^(\s*+)[│┃](.*?)[│┃]?$")
_FREE_TEXT = re.compile(
    r"(?i)type (something|here|your own|a custom)|enter a custom|other\b|none of the above"
)
# The wording only names a dialog's kind. Whether there is one is a matter of shape.
_KINDS = frozendict(
    {
        DialogKind.PLAN: r"(implement|approve) (this|the) plan|ready to code|written up a plan",
        DialogKind.PERMISSION: (
            r"do you want to (proceed|make|create|overwrite|allow|run)|allow execution"
            r"|would you like to (run|make|grant)|run this (command|mcp tool)|permission required"
        ),
        DialogKind.TRUST: (
            r"trust (this |the |project )?(folder|workspace|project|directory)"
            r"|trust the (files|contents)|project you created or one you trust"
        ),
        DialogKind.LOGIN: r"\b(log ?in|sign in|api key|authenticate)\b",
        DialogKind.UPDATE: r"update available|update now",
    }
)


@dataclass(frozen=True)
class Menu:
    top: int
    bottom: int
    """One past its last row."""
    options: tuple[str, ...]
    selected: int | None
    scrolled: bool = False
    """Its first option is out of sight, so an option's index is not its number."""


def find_menu(
    lines: Sequence[str], width: int, *, plain: bool = True, fewest: int = 2
) -> Menu | None:
    """The last list of options in `lines`. Unless `plain`, only a numbered one counts.

    A numbered one must show at least `fewest` options.
    """
    menu = _numbered(lines, width, fewest)
    if menu and menu.selected is not None:
        return menu
    marked = _unnumbered(lines) if plain else None
    return marked if marked and not (menu and marked.bottom <= menu.top) else menu


def read_dialog(
    header: Sequence[str],
    menu: Menu | None,
    kind: DialogKind | None = None,
    *,
    asks_at: int | None = None,
) -> Dialog:
    """The dialog that these lines introduce.

    Its kind, and the row at which its question starts, are told by its words unless they are
    given. Give them wherever the header can hold a command, whose words are the model's.
    """
    lines = undivided(header)
    start, end = _question(lines) if asks_at is None else _question_at(lines, asks_at)
    question = " ".join(line.strip() for line in lines[start:end])
    detail = prose([*lines[:start], *lines[end:]])
    options = menu.options if menu else ()
    kind = kind or kind_of(question) or kind_of(f"{detail} {' '.join(options)}") or DialogKind.MENU
    takes_text = (n for n, label in enumerate(options) if _FREE_TEXT.match(label))
    text_option = next(takes_text, None) if kind in (DialogKind.QUESTION, DialogKind.PLAN) else None
    selected = menu.selected if menu and not menu.scrolled else None
    return Dialog(kind, question, detail, options, selected, text_option)


def kind_of(text: str) -> DialogKind | None:
    """The kind of dialog that asks in these words."""
    text = " ".join(text.lower().split())
    return next((kind for kind, words in _KINDS.items() if re.search(words, text)), None)


def undivided(lines: Sequence[str]) -> list[str]:
    """The lines, with blank ones in place of dividers."""
    return ["" if _DIVIDER.fullmatch(line) else line for line in lines]


def unboxed(lines: Sequence[str]) -> list[str]:
    """The lines without the sides of a box around them."""
    return [_SIDES.sub(r"\1 \2", line).rstrip() for line in lines]


def _numbered(lines: Sequence[str], width: int, fewest: int) -> Menu | None:
    found = [(y, match) for y, line in enumerate(lines) if (match := _NUMBERED.match(line))]
    run = found[-1:]
    for y, match in reversed(found[:-1]):
        below = run[0][1]
        if abs(match.end("n") - below.end("n")) > 1:
            continue
        if int(match["n"]) != int(below["n"]) - 1:
            break
        run.insert(0, (y, match))
    if len(run) < fewest:
        return None
    options: list[str] = []
    selected, bottom = None, 0
    for (y, match), (limit, _) in zip(run, [*run[1:], (len(lines), None)], strict=True):
        label, bottom = lines[y][match.end() :], y + 1
        wrapped = "  " not in label
        while bottom < limit and _indent(lines[bottom]) > match.end("lead"):
            more = lines[bottom].strip()
            # A row that would not have fitted above is the label going on, not a description.
            if wrapped := wrapped and len(lines[bottom - 1]) + len(more.split()[0]) >= width - 4:
                label += " " + more
            bottom += 1
        if match["mark"]:
            selected = len(options)
        options.append(label.split("  ")[0])
    return Menu(run[0][0], bottom, tuple(options), selected, int(run[0][1]["n"]) > 1)


def _unnumbered(lines: Sequence[str]) -> Menu | None:
    lines = [_IN_FORCE.sub(r"\1 ", line) for line in lines]
    marked = [(y, match) for y, line in enumerate(lines) if (match := _MARKED.match(line))]
    if not marked:
        return None
    at, column = marked[-1][0], marked[-1][1].end()
    top, bottom = at, at + 1
    while top and _indent(lines[top - 1]) == column:
        top -= 1
    while bottom < len(lines) and _indent(lines[bottom]) == column:
        bottom += 1
    options = tuple(line[column:].split("  ")[0] for line in lines[top:bottom])
    return Menu(top, bottom, options, at - top)


def _question(lines: Sequence[str]) -> tuple[int, int]:
    """The rows of the last question, with the rows that it wraps from; else the first row."""
    asks = [y for y, line in enumerate(lines) if _ASKS.search(line)]
    asks = [y for y in asks if lines[y].lstrip()[:1].isalnum()]
    if not asks:
        first = next((y for y, line in enumerate(lines) if line), 0)
        return first, first + 1
    start = asks[-1]
    while start and lines[start - 1] and lines[start].lstrip()[:1].islower():
        start -= 1
    end = asks[-1] + 1
    while end < len(lines) and lines[end] and not lines[end - 1].endswith(("?", ".")):
        end += 1
    return start, end


def _question_at(lines: Sequence[str], start: int) -> tuple[int, int]:
    """The rows from `start` to their paragraph's first question mark; else that row alone."""
    for y in range(start, len(lines)):
        if not lines[y]:
            break
        if lines[y].endswith("?"):
            return start, y + 1
    return start, start + 1


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else -1
