"""Terminals: whether one is read key by key, and which programs pass one on to another."""

import os
import re
import termios
from collections.abc import Sequence

# Only what is known to pass every key on: an editor or a multiplexer may keep one for itself.
_RELAY = re.compile(
    r"""
    (\S*(python|tclsh)[\d.]*\ )?(\S*/)?(script|asciinema|ttyrec|luit|unbuffer|sudo)(\ |$)
    | \S*python[\d.]*\ .*\bpty\b.*\.spawn\(
    | \S+\ \((figterm|cwterm|qterm|kiro-cli-term)\)  # shell add-ons, named as in `zsh (qterm)`
    """,
    re.VERBOSE | re.DOTALL,
)


def is_relay(argv: Sequence[str]) -> bool:
    """Whether this program runs another on an inner terminal, and only copies to and from it."""
    return _RELAY.match(" ".join(argv)) is not None


def device_of(terminal: bytes) -> str:
    """The path of a terminal that /proc gives by number, or `ps` by name."""
    return (
        f"/dev/pts/{os.minor(int(terminal))}" if terminal.isdigit() else f"/dev/{terminal.decode()}"
    )


def is_raw(device: str) -> bool:
    """Whether its program takes each key as it comes. False if that cannot be told."""
    try:
        fd = os.open(device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            _, _, _, local_modes, *_ = termios.tcgetattr(fd)
        finally:
            os.close(fd)
    except OSError, termios.error:
        return False
    return not local_modes & termios.ICANON
