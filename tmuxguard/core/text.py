"""Rules for users' text: what may be sent, how prompts and names are compared, and durations."""

import re
import unicodedata
from collections.abc import Collection, Iterable
lazy import difflib

from tmuxguard.core.errors import RefusedError

MAX_PROMPT_BYTES = 1 << 20

# ESC can end a bracketed paste early, and Ctrl-C and its kin act even inside one.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNDECODED = re.compile(r"[\ud800-\udfff]")
# Beside category Cf: the rest of Unicode's default-ignorable code points, and two more fillers.
_IGNORABLE = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    r"\U000e0000-\U000e0fff\U0001107f\U00016fe4]"
)
# The end of a path that a composer may take out of a paste, and show as an attachment.
_PICTURE = re.compile(r"""(?i)\.(?:png|jpe?g|gif|webp|bmp|svg|pdf)['"]?(?=\s|$)""")
_PATH = re.compile(r"""\s*+['"]?(file:|~|\.{0,2})/""")
_NAME_ENDS = re.compile(r"""(\.\w{1,5}|['"])$""")
_WORDS_IN_A_NAME = 3
_UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = 100 * 365 * 86400


def clean_prompt(text: str, *, pasted: bool = True) -> str:
    """The prompt without a BOM and with LF line ends, or a refusal that names the cause."""
    if len(text[: MAX_PROMPT_BYTES + 1].encode(errors="replace")) > MAX_PROMPT_BYTES:
        raise refusal(f"the text is over the limit of 1 MB ({MAX_PROMPT_BYTES:,} bytes)")
    if found := _UNDECODED.search(text):
        raise refusal(f"the text is not valid UTF-8 at character {found.end()}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if pasted and (found := _CONTROL.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise refusal(f"line {line} holds the control character U+{ord(found[0]):04X}")
    if not squash(text):
        raise refusal("the text is empty")
    return text


def refusal(cause: str) -> RefusedError:
    return RefusedError(f"{cause}; nothing was sent")


def without_invisibles(text: str) -> str:
    """Drop the characters that show as nothing, as some agents do before they read a prompt."""
    if text.isascii():
        return text
    unseen = [c for c in set(text) if unicodedata.category(c) == "Cf" or _IGNORABLE.match(c)]
    return text.translate(dict.fromkeys(map(ord, unseen))) if unseen else text


def squash(text: str) -> str:
    """What is left of a text however an agent trims, wraps, normalises or re-spaces it."""
    return unicodedata.normalize("NFC", "".join(without_invisibles(text).split()))


def without(parts: Iterable[str], text: str) -> str:
    for part in parts:
        text = text.replace(part, "", 1)
    return text


def count_pictures(text: str) -> int:
    return len(_PICTURE.findall(text))


def ends_in_picture(text: str) -> bool:
    return any(map(_PICTURE.search, text.rsplit(maxsplit=1)[-1:]))


def may_be_paths(text: str) -> bool:
    """Whether a composer could take the text for files that were dropped on it."""
    lines = text.strip().splitlines()
    named = len(text.split(maxsplit=1)) == 1 and ends_in_picture(text)
    return named or all(_PATH.match(line) and not _runs_on(line) for line in lines)


def _runs_on(line: str) -> bool:
    """Whether what follows the last slash is more like a sentence than a name with spaces."""
    words = line.rpartition("/")[2].replace("\\ ", "").split()
    return len(words) > _WORDS_IN_A_NAME and not _NAME_ENDS.search(words[-1])


def printable(text: str) -> str:
    """The text with its control characters shown, not obeyed, for a terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text.replace("\r\n", "\n"))


def spelt(word: str, names: Collection[str]) -> str | None:
    """The name that `word` is, in whatever case. None if there is none, or it could be several."""
    if word in names:
        return word
    alike = {name for name in names if name.casefold() == word.strip().casefold()}
    return alike.pop() if len(alike) == 1 else None


def did_you_mean(word: str, names: Collection[str]) -> str:
    """An ending for an error, with the name that is nearest to `word`. Empty if none is near."""
    near = difflib.get_close_matches(word.casefold(), {name.casefold() for name in names}, 1)
    meant = sorted({repr(name) for name in names if name.casefold() in near})
    return f"; did you mean {' or '.join(meant)}?" if meant else ""


def parse_duration(value: object) -> float:
    """Seconds, from `90`, `90s`, `45m`, `2h` or `30d`. Raises ValueError."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(ms|[smhd]?)", str(value).strip().lower())
    if not found or not 0 < (seconds := float(found[1]) * _UNITS[found[2]]) <= _LONGEST:
        raise ValueError(f"{value!r} is not a positive duration such as 90, 90s, 45m or 2h")
    return seconds


def format_duration(seconds: float) -> str:
    for unit in "dhm":
        if seconds >= 2 * _UNITS[unit]:
            return f"{seconds / _UNITS[unit]:.0f}{unit}"
    return f"{seconds:.0f}s" if seconds >= 10 else f"{seconds:.1f}s"
