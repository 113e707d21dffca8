"""Shapes that many agents draw: rules, the text of a composer, the conversation above it."""

import re
import textwrap
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tmuxguard.screen.screen import Row, Screen

_STROKES = tuple("─━═▔▁")
# The width of a capture that has no sidecar is a guess, so a rule this long counts at any width.
_LONG_RULE = 30
_CLOCK = re.compile(r"\b\d[\d.:]{0,11}+\s?(?:ms|s|m|h)\b")
_WORDS_OR_PROGRESS = re.compile(r"[^\W_]+|[.#=*+-]{4,}")
# Enough of the conversation to tell new text by, and little enough that scrolling changes nothing.
_DIGEST_CHARACTERS = 240


def is_rule(line: str, screen: Screen) -> bool:
    """A line from column 0 across the pane, perhaps with a label in it. Replies are indented."""
    stroked = line.startswith(_STROKES) and line[-1] == line[0]
    return stroked and len(line) >= min(screen.width * 0.6, _LONG_RULE)


def rules(screen: Screen) -> list[int]:
    return [y for y, line in enumerate(screen.lines) if is_rule(line, screen)]


def typed_text(
    screen: Screen, rows: Sequence[Row], start: int, placeholder: re.Pattern[str] | None = None
) -> str:
    """What a person typed in these composer rows, from character `start` of each.

    Placeholders and suggestions are faint, but for a first letter under a drawn cursor.
    `placeholder` names their words, for screens that have lost their styles.
    """
    text = "\n".join(row.text[start:] for row in rows).strip()
    if not screen.styled:
        return "" if placeholder and placeholder.fullmatch(text) else text
    inked = [span for row in rows for span in row.ink(start)]
    if len(inked) > 1 and inked[0].reverse and len(inked[0].text.strip()) == 1:
        inked = inked[1:]
    return "" if all(span.faint for span in inked) else text


def digest(lines: Sequence[str]) -> int:
    """A number that changes when these lines gain text, and not when a clock or spinner moves."""
    tail = ""
    for line in reversed(lines):
        tail = "".join(_WORDS_OR_PROGRESS.findall(_CLOCK.sub("", line))) + tail
        if len(tail) >= _DIGEST_CHARACTERS:
            break
    return zlib.crc32(tail[-_DIGEST_CHARACTERS:].encode(errors="replace"))


def last_block(lines: Sequence[str]) -> int:
    """Where the last block begins: the last line that starts in column 0. -1 if none does."""
    return next((y for y in reversed(range(len(lines))) if lines[y][:1].strip()), -1)


def last_match(pattern: re.Pattern[str], lines: Sequence[str]) -> int:
    """The last line that starts with the pattern. -1 if none does."""
    return next((y for y in reversed(range(len(lines))) if pattern.match(lines[y])), -1)


def first_text(lines: Sequence[str]) -> int:
    """The first row that is not blank. 0 if all are."""
    return next((y for y, line in enumerate(lines) if line.strip()), 0)


def paragraphs(lines: Sequence[str], gap: int = 1) -> list[int]:
    """The rows of text that have at least `gap` blank rows, or nothing, above them."""
    inked = [y for y, line in enumerate(lines) if line.strip()]
    return inked[:1] + [y for above, y in pairwise(inked) if y - above > gap]


def block_text(lines: Sequence[str], margin: int = 2) -> str:
    """A bulleted block's text, as it is wrapped on the screen."""
    return prose(line[margin:] for line in lines)


def one_line(lines: Iterable[str]) -> str:
    """Wrapped text, with one space between its words."""
    return " ".join(" ".join(lines).split())


def prose(lines: Iterable[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(lines))).strip("\n")
