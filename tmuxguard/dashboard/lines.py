"""Widgets that hold ready-made lines, and repaint only those that change."""

from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class Lines(Widget):
    """Unlike `Static`, a change costs no layout of the whole screen."""

    lines: tuple[Text, ...] = ()

    def set_lines(self, *lines: Text) -> None:
        before, self.lines = self.lines, lines
        for y in range(max(len(before), len(lines))):
            if before[y : y + 1] != lines[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        text = Text.assemble(*self.lines[y : y + 1])
        text.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.app.console)).apply_style(self.rich_style)
