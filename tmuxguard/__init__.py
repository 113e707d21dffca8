"""Send follow-ups to coding agents that live in tmux, and get exactly one true completion."""

from __future__ import annotations

import importlib

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tmuxguard.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Lazy, because every keeper and every run of a user's pytest imports this package too.
        if name == "__all__" or name[0].isupper():
            return getattr(importlib.import_module("tmuxguard.api"), name)
        raise AttributeError(f"module 'tmuxguard' has no attribute {name!r}")
