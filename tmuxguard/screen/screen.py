"""What one capture shows."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Span(NamedTuple):
    """A run of text in one style. Colours are pyte's: a name, six hex digits, or "default"."""

    text: str
    faint: bool = False
    bold: bool = False
    reverse: bool = False
    fg: str = "default"
    bg: str = "default"

    @property
    def plain(self) -> bool:
        """Whether it is inked as a person's or a model's words are, unlike an agent's own."""
        return self.fg == "default" and not (self.faint or self.bold)

    @property
    def dim(self) -> bool:
        """Faint, or a grey that stands in for it."""
        grey = self.fg[:2] == self.fg[2:4] == self.fg[4:] and "40" <= self.fg[:2] <= "c0"
        return self.faint or grey or self.fg == "brightblack"


class Row(NamedTuple):
    text: str
    """Without trailing spaces. An index into it is a character, not a column."""
    spans: tuple[Span, ...]

    def spans_from(self, start: int) -> list[Span]:
        """The spans from character `start` on."""
        rest = []
        for span in self.spans:
            if start < len(span.text):
                rest.append(span._replace(text=span.text[start:]))
            start = max(0, start - len(span.text))
        return rest

    def ink(self, start: int = 0) -> list[Span]:
        """The spans from character `start` on that are not blank."""
        return [span for span in self.spans_from(start) if span.text.strip()]


@dataclass(frozen=True)
class Screen:
    rows: tuple[Row, ...]
    width: int
    cursor: tuple[int, int] | None = None
    """Column and row. This and what follows are None for a capture saved without them."""
    cursor_visible: bool | None = None
    title: str | None = None
    styled: bool = True
    """False for plain text, where a placeholder can be told from a draft only by its words."""
    capture: str = field(default="", compare=False, repr=False)
    """The text that it was read from, escape codes and all."""
    lines: tuple[str, ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "lines", tuple(row.text for row in self.rows))

    @property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip("\n")

    @property
    def bottom(self) -> int:
        """One past the last row that is not blank."""
        return next((y + 1 for y in reversed(range(len(self.lines))) if self.lines[y]), 0)
