"""The list of agents. Only the rows in view are worked out, and only changed ones are drawn."""

import time

from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView

from tmuxguard.core.values import State
from tmuxguard.dashboard.columns import Columns
from tmuxguard.dashboard.hosts import Row
from tmuxguard.dashboard.lines import Lines

# Times count in seconds only while they are being watched: in a turn, or just after a change.
_FRESH = 10.0
_SLOW_TICK = 5.0


class AgentTable(ScrollView, Lines, can_focus=True):
    """The selection stays with its agent however the rows move, so a key never hits another."""

    class Moved(Message):
        pass

    def __init__(self, *, hosts: bool) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._hosts, self._index = hosts, 0
        self._lost = False
        """The selected agent has left the list, and no other has been chosen yet."""
        self._drawn_at = 0.0

    @property
    def selected(self) -> Row | None:
        return self.rows[self._index] if self.rows and not self._lost else None

    def show(self, rows: list[Row], *, filtering: bool = False) -> None:
        keys, before = [row.key for row in rows], self.selected
        gone = self._lost or (before is not None and before.key not in keys)
        self._lost = gone and bool(rows) and not filtering
        in_view = self._index in self._view
        stays = keys.index(before.key) if before and before.key in keys else self._index
        self.rows, self._index = rows, max(0, min(stays, len(rows) - 1))
        self.virtual_size = Size(0, len(rows) + 1)
        if in_view:
            self._reveal()
        self._draw()

    def move(self, rows: int) -> None:
        self._lost = False
        self._index = max(0, min(self._index + rows, len(self.rows) - 1))
        self._reveal()
        self._draw()
        self.post_message(self.Moved())

    def page(self, pages: int) -> None:
        self.move(pages * len(self._view))

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y:
            self.move(self._view.start + at.y - 1 - self._index)

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def on_resize(self) -> None:
        self._reveal()
        self._draw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._draw()

    @property
    def _view(self) -> range:
        top = round(self.scroll_y)
        return range(top, top + max(1, self.size.height - 1))

    def _reveal(self) -> None:
        view = self._view
        if self._index not in view:
            top = self._index if self._index < view.start else self._index - len(view) + 1
            self.scroll_to(y=top, animate=False, immediate=True)

    def _tick(self) -> None:
        now, view = time.time(), self._view
        infos = (row.info for row in self.rows[view.start : view.stop])
        watched = any(info.state is State.BUSY or now < info.since + _FRESH for info in infos)
        if self.rows and (watched or abs(now - self._drawn_at) >= _SLOW_TICK):
            self._draw()

    def _draw(self) -> None:
        self._drawn_at = now = time.time()
        width = self.scrollable_content_region.width
        columns = Columns(self.rows, width, now, hosts=self._hosts)
        shown = self.rows[self._view.start : self._view.stop]
        lines = [columns.cells(row, now, selected=row is self.selected) for row in shown]
        self.set_lines(columns.headings(), *lines)
