"""The title, which has a state only with `display.showStatusIndicators`."""

import re

from tmuxguard.core.witnesses import Activity, Signal

_LABELS = frozendict(
    {
        Activity.RESTING: "Ready",
        Activity.WORKING: "Working|Planning|Running shell command|Queued",
        Activity.ASKING: "Waiting for (you|confirmation)",
    }
)


def read_title(title: str) -> Signal:
    status = title.rpartition(" - ")[2] if " - " in title else ""
    for activity, label in _LABELS.items():
        if re.fullmatch(rf"\W*+({label})[ .·…]*+(\(.*\))?", status):
            return Signal(activity)
    return Signal()
