"""Reads `capture-pane -e` output through pyte.

Stock pyte drops the faint attribute, discards text after a variation selector or joiner, and
misreads colon parameters and underline colours. So pyte parses and tracks the style, while
`_Runs` collects the text in place of pyte's grid of cells, which is also several times quicker.
"""

import re
from functools import lru_cache

import pyte
from pyte.charsets import VT100_MAP
from pyte.screens import Char
from wcwidth import wcswidth

from tmuxguard.screen.screen import Row, Screen, Span

_SGR = re.compile(r"\x1b\[([0-9;:]*)m")
# Hyperlinks, and whatever else a saved file may hold that is neither text nor style.
_NOISE = re.compile(
    r"\x1b[\]P_^][^\x07\x1b]*(?:\x07|\x1b\\)?"
    r"|\x1b(?!\[[0-9;:]*m)(?:\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])?"
    r"|[\x00-\x08\x0b-\x0d\x10-\x1a\x1c-\x1f\x7f-\x9f]"
)
_FAINT = 5  # pyte's blink attribute, which holds faint here
_TAB = 8

type _Pen = tuple[Char, int]
"""The style and character set in force. tmux lets both run on from one row to the next."""


def read_capture(
    capture: str,
    *,
    width: int | None = None,
    cursor: tuple[int, int] | None = None,
    cursor_visible: bool | None = None,
    title: str | None = None,
) -> Screen:
    pen: _Pen = (Char(" "), 0)
    rows = []
    for line in capture.removeprefix("\ufeff").removesuffix("\n").split("\n"):
        row, pen = _read_row(line, pen)
        rows.append(row)
    width = width or max(wcswidth(row.text) for row in rows)
    styled = "\x1b[" in capture
    return Screen(tuple(rows), width, cursor, cursor_visible, title, styled, capture)


class _Runs(pyte.Screen):
    def __init__(self) -> None:
        super().__init__(1, 1)
        self.spans: list[Span] = []

    def draw(self, data: str) -> None:
        style = self.cursor.attrs
        text = data.translate(VT100_MAP) if self.charset else data
        self.spans.append(Span(text, style.blink, style.bold, style.reverse, style.fg, style.bg))

    def tab(self) -> None:
        column = wcswidth("".join(span.text for span in self.spans))
        self.draw(" " * (_TAB - column % _TAB))


_runs = _Runs()
_stream = pyte.Stream(_runs)
_stream.use_utf8 = False  # or it ignores the shifts to and from line drawing


@lru_cache(maxsize=4096)
def _read_row(line: str, pen: _Pen) -> tuple[Row, _Pen]:
    """Cached, because from one capture to the next most rows stay or merely scroll."""
    _runs.spans, (_runs.cursor.attrs, _runs.charset) = [], pen
    _stream.feed(_SGR.sub(lambda found: _for_pyte(found[1]), _NOISE.sub("", line)))
    text = "".join(span.text for span in _runs.spans).rstrip(" ")
    return Row(text, tuple(_runs.spans)), (_runs.cursor.attrs, _runs.charset)


@lru_cache(maxsize=1024)
def _for_pyte(parameters: str) -> str:
    """One SGR sequence, as sequences of one attribute each that pyte reads rightly."""
    attributes: list[list[int]] = []
    codes = parameters.split(";")
    while codes:
        code, *arguments = (int(part[:4] or 0) for part in codes.pop(0).split(":"))
        if code in (38, 48, 58):
            if not arguments:
                count = 4 if codes[:1] == ["2"] else 2
                arguments = [int(part.partition(":")[0][:4] or 0) for part in codes[:count]]
                del codes[:count]
            colour = [arguments[0], *arguments[1:][-3:]] if arguments else []
            if code != 58 and (colour[:1], len(colour)) in (([2], 4), ([5], 2)):
                attributes.append([code, *colour])
        elif code == 2:
            attributes.append([_FAINT])
        elif code == 22:
            attributes += [[22], [20 + _FAINT]]
        elif code not in (_FAINT, 20 + _FAINT):
            attributes.append([code])
    return "".join(f"\x1b[{';'.join(map(str, attribute))}m" for attribute in attributes)
