"""Reading the files that users bring, and writing files that hold a screen's text."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tmuxguard.core.errors import RefusedError


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise RefusedError(f"cannot read {path}: {error.strerror}") from None
    encoding = "UTF-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "UTF-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise RefusedError(f"{path} is not valid {encoding} at byte {error.start + 1}") from None
    if "\0" in text:
        raise RefusedError(f"{path} is not text: it holds a NUL character")
    return text.removeprefix("\ufeff").replace("\r\n" if "\n" in text else "\r", "\n")


@contextmanager
def private_file(path: Path) -> Iterator[TextIO]:
    """Open a file for writing that only its owner can read, even if it was there before."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.fchmod(descriptor, 0o600)
            yield file
    except OSError as error:
        raise RefusedError(f"cannot write {path}: {error.strerror}") from None
