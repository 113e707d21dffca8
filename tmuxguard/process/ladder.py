"""The shutdown ladders, the same for every provider: a signal, and how long it gets to work."""

from signal import SIGKILL, SIGTERM

AFTER_TURN = ((0, 3.0), (SIGTERM, 10.0), (SIGTERM, 10.0), (SIGTERM, 5.0), (SIGKILL, 0.0))
"""For an agent whose headless turn has ended. It may first exit by itself."""

AT_ONCE = ((SIGTERM, 2.0), (SIGKILL, 2.0))
"""For a ceiling, a cancel, a stop, and whatever an agent leaves behind."""
