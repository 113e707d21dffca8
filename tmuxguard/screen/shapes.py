"""Shapes that many agents draw: rules, the text of a composer, the conversation above it."""

from __future__ import annotations

import re
import textwrap
import zlib
from collections.abc import Iterable, Sequence

from tmuxguard.screen.screen import Row, Screen

_RULE = re.compile(r"([─━═▔▁])\1*(?: [^─━═]{1,80} \1+)*")
_CLOCK_OR_GLYPH = re.compile(r"\b\d[\d.:]*\s?(?:ms|s|m|h)\b|[\W_]+")
# Enough of the conversation to tell new text by, and little enough that scrolling changes nothing.
_DIGEST_CHARACTERS = 240


def is_rule(line: str, screen: Screen) -> bool:
    """A line from column 0 across the pane, perhaps with a label in it. Replies are indented."""
    return len(line) >= screen.width * 0.6 and _RULE.fullmatch(line) is not None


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
    inked = [span for row in rows for span in row.spans_from(start) if span.text.strip()]
    if len(inked) > 1 and inked[0].reverse and len(inked[0].text.strip()) == 1:
        inked = inked[1:]
    return "" if all(span.faint for span in inked) else text


def digest(lines: Sequence[str]) -> int:
    """A number that changes when these lines gain text, and not when a clock or spinner moves."""
    tail = ""
    for line in reversed(lines):
        tail = _CLOCK_OR_GLYPH.sub("", line) + tail
        if len(tail) >= _DIGEST_CHARACTERS:
            break
    return zlib.crc32(tail[-_DIGEST_CHARACTERS:].encode(errors="replace"))


def last_block(lines: Sequence[str]) -> int:
    """Where the last block begins: the last line that starts in column 0. -1 if none does."""
    return next((y for y in reversed(range(len(lines))) if lines[y][:1].strip()), -1)


def block_text(lines: Sequence[str], margin: int = 2) -> str:
    """A bulleted block's text, as it is wrapped on the screen."""
    return prose(line[margin:] for line in lines)


def prose(lines: Iterable[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(lines))).strip("\n")
