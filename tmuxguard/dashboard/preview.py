"""The selected agent's pane, live and in colour, fitted to a smaller space than its own."""

import asyncio
import re
from contextlib import aclosing, suppress
from functools import lru_cache

from rich.color import ANSI_COLOR_NAMES
from rich.console import Console
from rich.style import Style
from rich.text import Text

from tmuxguard.core.errors import GuardError
from tmuxguard.dashboard.hosts import RETRY_AFTER, Row
from tmuxguard.dashboard.lines import Lines
from tmuxguard.dashboard.wording import plain
from tmuxguard.screen import Screen, read_capture
from tmuxguard.screen.screen import Row as ScreenRow

# A held arrow key should not open a connection for every row that it passes.
_SETTLE = 0.03
_FILLER = re.compile(r"([ \u2500-\u259f])\1{3,}")
_CONSOLE = Console()


class Preview(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._subject: object = None
        self._row: Row | None = None
        self._screen = read_capture("")

    def follow(self, row: Row | None) -> None:
        if (subject := row and (row.key, row.down)) == self._subject:
            return
        self._subject, self._row = subject, row
        self.workers.cancel_node(self)
        if row is None or row.down:
            self._show("")
        elif row.info.pane is None:
            self._show("\x1b[2mA headless run has no pane.")
        else:
            self._show("")
            # Not a coroutine yet, which would warn if it were cancelled before it began.
            self.run_worker(self._follow)  # type: ignore[arg-type]

    def on_resize(self) -> None:
        self._fit()

    async def _follow(self) -> None:
        await asyncio.sleep(_SETTLE)
        while self._row:
            with suppress(GuardError, OSError):  # the list says when a host or an agent has gone
                async with aclosing(self._row.agent.screens()) as screens:
                    async for capture in screens:
                        self._show(capture)
                return
            await asyncio.sleep(RETRY_AFTER)

    def _show(self, capture: str) -> None:
        self._screen = read_capture(capture)
        self._fit()

    def _fit(self) -> None:
        self.set_lines(*fit(self._screen, *self.size))


def fit(screen: Screen, width: int, height: int) -> list[Text]:
    """The bottom of the screen, where the agent works and asks, less the gap above it."""
    rows, lines = screen.rows[: screen.bottom], list[Text]()
    for y in reversed(range(len(rows) if width and height else 0)):
        repeated_blank = not rows[y].text and not rows[y + 1].text
        if not (repeated_blank and len(rows) > height):
            lines[:0] = _fit_row(rows[y], width)
        if len(lines) >= height:
            break
    return lines[-height:]


@lru_cache(maxsize=512)
def _fit_row(row: ScreenRow, width: int) -> list[Text]:
    """Rules and padding give way first, so that boxes keep their shape. Then words wrap."""
    text = Text()
    for span in row.spans:
        style = Style(color=_colour(span.fg), bgcolor=_colour(span.bg))
        style += Style(bold=span.bold or None, dim=span.faint or None, reverse=span.reverse or None)
        text.append(plain(span.text).plain, style)
    if text.cell_len <= width:
        return [text]
    text.rstrip()
    lines = list((_squeezed(text, width) or text).wrap(_CONSOLE, width))
    shade = Style(bgcolor=_colour(row.spans[-1].bg))
    return [line.append(" " * (width - line.cell_len), shade) for line in lines]


def _squeezed(text: Text, width: int) -> Text | None:
    """None if that would not make it fit."""
    while (excess := text.cell_len - width) > 0:
        if not (runs := list(_FILLER.finditer(text.plain))):
            return None
        start, end = max(runs, key=lambda run: len(run[0])).span()
        text = text[:start] + text[min(start + excess, end - 2) :]
    return text


def _colour(name: str) -> str | None:
    """Rich's name for one of pyte's colours."""
    if re.fullmatch("[0-9a-f]{6}", name):
        return f"#{name}"
    name = name.replace("brown", "yellow").replace("bright", "bright_")
    return name if name in ANSI_COLOR_NAMES else None
