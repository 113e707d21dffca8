"""The scripted model's log, followed as it grows and sorted by tag."""

import json
import threading
from collections import defaultdict
from pathlib import Path

from tests.rig.bench import Json
from tests.soak.trials import TAG


class Truth:
    def __init__(self, log: Path) -> None:
        self._log, self._offset = log, 0
        self._entries: defaultdict[str, list[Json]] = defaultdict(list)
        self._reading = threading.Lock()

    def of(self, tag: str) -> list[Json]:
        """The entries whose prompt holds this tag. For "", those whose prompt holds none."""
        with self._reading, self._log.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                entry = json.loads(line)
                for found in set(TAG.findall(entry["prompt"])) or {""}:
                    self._entries[found].append(entry)
            return list(self._entries[tag])
