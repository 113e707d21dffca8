"""The conversation's own part of a screen on which an agent has opened a panel beside it."""

from dataclasses import replace
from itertools import accumulate

from wcwidth import wcwidth

from tmuxguard.screen.screen import Row, Screen
from tmuxguard.screen.shapes import is_rule

_DIVIDER = "│"
# A line further left than this is the side of a box or a quotation.
_NARROWEST = 20
# A line that is shorter than this may be a table's.
_SHORTEST = 4


def left_of_panel(screen: Screen) -> Screen | None:
    """The screen without its panel. None if it has none.

    A panel's divider runs from the first row to the last, or down to a rule across the whole pane.
    """
    first = screen.lines[0]
    for column in (_columns(first[:x]) for x, glyph in enumerate(first) if glyph == _DIVIDER):
        end = _divider_end(screen, column)
        closed = end >= screen.bottom or is_rule(screen.lines[end], screen)
        if closed and column >= _NARROWEST and end >= _SHORTEST:
            beside = (_cut(row, column) for row in screen.rows[:end])
            return replace(screen, rows=(*beside, *screen.rows[end:]), width=column)
    return None


def index_at(line: str, column: int) -> int:
    """How many of the line's characters lie left of this column."""
    if line.isascii():
        return min(column, len(line))
    return sum(end <= column for end in accumulate(max(0, wcwidth(c)) for c in line))


def _columns(text: str) -> int:
    return sum(max(0, wcwidth(c)) for c in text)


def _divider_end(screen: Screen, column: int) -> int:
    unmarked = (y for y, line in enumerate(screen.lines) if _divider_in(line, column) is None)
    return next(unmarked, len(screen.lines))


def _divider_in(line: str, column: int) -> int | None:
    """Its index in the line, allowing for terminals that disagree on the width of an emoji."""
    at = index_at(line, column)
    if line[at : at + 1] == _DIVIDER:
        return at
    drift = sum(wcwidth(c) != 1 for c in line[:at])
    near = (x for x, glyph in enumerate(line) if glyph == _DIVIDER and abs(x - at) <= drift)
    return min(near, key=lambda x: abs(x - at), default=None)


def _cut(row: Row, column: int) -> Row:
    left = end = _divider_in(row.text, column) or 0
    spans = []
    for span in row.spans:
        if left > 0:
            spans.append(span._replace(text=span.text[:left]))
        left -= len(span.text)
    return Row(row.text[:end].rstrip(" "), tuple(spans))
