"""A prompt that a hook has refused. The rollout has neither the prompt nor the reason.

Only the screen gives the reason:

    • Blocked by hook
      └ Not on Fridays
"""

from collections.abc import Sequence
from dataclasses import replace

from tmuxguard.core.values import ErrorKind, Status
from tmuxguard.core.witnesses import End
from tmuxguard.screen.shapes import last_block, one_line

REFUSED = End(Status.FAILED, error="refused by a hook", kind=ErrorKind.REFUSED)
_REFUSALS = ("• Blocked by hook", "• Hook stopped")


def refusal(said: Sequence[str]) -> End | None:
    """The ending, if the conversation's last block is a hook's refusal."""
    block = last_block(said)
    if block < 0 or said[block] not in _REFUSALS:
        return None
    reason = one_line([line.removeprefix("  └ ") for line in said[block + 1 :]])
    return replace(REFUSED, error=f"{REFUSED.error}: {reason}") if reason else REFUSED
