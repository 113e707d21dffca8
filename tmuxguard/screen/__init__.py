"""A capture, read into an immutable Screen, and the shapes that agents draw on it."""

from tmuxguard.screen.capture import read_capture
from tmuxguard.screen.screen import Row, Screen, Span

__all__ = ["Row", "Screen", "Span", "read_capture"]
