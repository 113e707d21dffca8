"""`sessions/<pid>.json`, in which Claude Code keeps its state and its conversation's id.

The Left arrow opens a list of jobs, and moves the session to one of them, under a daemon that all
panes share. The pane's own file then stands still, with that job as its `parkedJobId`, whichever
job the pane goes on to show. Each job has a file of its own, which says whether any pane watches
it but not which. So the job is known by its name, which is drawn in the rule above the composer.
"""

import os
import re
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from weakref import WeakValueDictionary

from tmuxguard.core.codec import Json
from tmuxguard.core.witnesses import Activity, Signal
from tmuxguard.providers.claude.screen import lists_jobs
from tmuxguard.providers.jsonl import parse_line
from tmuxguard.providers.signals import Signals
from tmuxguard.providers.transcript import AgentProcess, config_folder
from tmuxguard.screen import Screen

# An Enter is lost until the file has a status. Older versions never write one.
_STATUS_WITHIN = 4.0
# A process's start time is known only to the second.
_START_SLACK = 2.0
# Seeking a job reads every live session's file.
_SEEK_EVERY = 0.05
# How far the files may lag the screen, or each other.
_FILES_LAG = 1.0

_COMPOSER = re.compile(r"❯(?!\s\d+\. )")


def home(process: AgentProcess) -> Path:
    return config_folder(process.env, process.cwd, "CLAUDE_CONFIG_DIR", ".claude")


def _read(path: Path) -> Json | None:
    """Empty if there is no file; None if it is being rewritten."""
    try:
        return parse_line(path.read_bytes())
    except OSError:
        return {}


def _read_job(path: Path) -> Json | None:
    """The same, but empty for anything other than a live job."""
    job = _read(path) if _is_live(path.name) else {}
    return job if job is None or "jobId" in job else {}


def _is_live(name: str) -> bool:
    try:
        os.kill(int(name.removesuffix(".json")), 0)
    except OSError, ValueError, OverflowError:
        return False
    return True


def _live_files(folder: Path) -> list[Path]:
    # This runs on the event loop, and every session that was ever killed has left a file.
    with suppress(FileNotFoundError):
        return [folder / name for name in os.listdir(folder) if _is_live(name)]  # noqa: PTH208
    return []


def processes_in(conversation: str, process: AgentProcess) -> int:
    """How many live processes, of those that share this one's home, are in a conversation."""
    sessions = filter(None, map(_read, _live_files(home(process) / "sessions")))
    return sum(s.get("sessionId") == conversation and "parkedJobId" not in s for s in sessions)


def _label(job: Json) -> str:
    """What the rule says in a pane that shows this job. `/clear` leaves the name in the file."""
    match job:
        case {"sessionSince": int(cleared), "nameSince": int(named)} if cleared > named:
            return ""
        case {"nameSource": _, "name": str(name)}:
            return name
    return ""


def _in_turn(job: Json) -> bool:
    """Whether a turn runs, or so lately did that the transcript may lack its end."""
    since = job.get("statusUpdatedAt")
    lately = isinstance(since, int) and time.time() < since / 1000 + _FILES_LAG
    return lately or read_status(job).running


class Shown:
    """The session that one pane shows."""

    def __init__(self, process: AgentProcess, own: Path) -> None:
        self.parked: str | None = None
        self._started, self._own = process.started, own
        self._job: Path | None = None
        self._label: str | None = None
        """None while the list of jobs shows, and before any composer has."""
        self._changed_at = self._sought_at = 0.0
        """When the label changed, and when the job was last sought, if it has been since."""

    @property
    def path(self) -> Path:
        return self._job or self._own

    def see(self, screen: Screen) -> None:
        for below, rule in pairwise(reversed(screen.lines)):
            if rule.endswith("─") and _COMPOSER.match(below):
                label = None if lists_jobs(screen, below) else rule.strip("─ ")
                if label != self._label:
                    self._label, self._changed_at, self._sought_at = label, time.monotonic(), 0.0
                return

    def read(self) -> Json | None:
        """Empty if there is none, or it is not known which; None if it is being rewritten."""
        match session := _read(self._own):
            # SIGKILL leaves the file behind, for whichever process gets that pid next.
            case {"startedAt": int(started)} if started / 1000 < self._started - _START_SLACK:
                return {}
            case {"parkedJobId": str(parked)}:
                self.parked = parked
                return self._read_shown_job()
            case {}:
                self.parked = self._job = None
        return session

    def _read_shown_job(self) -> Json | None:
        job = _read_job(self._job) if self._job else {}
        if job is None:
            return None
        # A turn goes on in a job that the pane has left, and its end is told only there.
        left = bool(job.get("unwatched"))
        if (left or not self._sought_at) and _in_turn(job):
            return job
        lagging = self._sought_at < self._changed_at + _FILES_LAG
        unsure = self._label is not None and (left or lagging)
        if (unsure or not job) and time.monotonic() > self._sought_at + _SEEK_EVERY:
            self._sought_at, self._job = time.monotonic(), self._seek()
            return _read_job(self._job) if self._job else {}
        return job

    def _seek(self) -> Path | None:
        jobs = {path: job for path in _live_files(self._own.parent) if (job := _read_job(path))}
        parked = [path for path, job in jobs.items() if job["jobId"] == self.parked]
        if self._label is None:
            return parked[0] if parked else None
        watched = {path: _label(job) for path, job in jobs.items() if not job.get("unwatched")}
        fit = [path for path, label in watched.items() if label == self._label]
        fit = [path for path in fit if path in parked] or fit
        return fit[0] if len(fit) == 1 else None


_shown: WeakValueDictionary[tuple[Path, float], Shown] = WeakValueDictionary()


def shown_by(process: AgentProcess) -> Shown:
    """One for a process's signal and its transcript, since only the signal sees the screen."""
    own = home(process) / "sessions" / f"{process.pid}.json"
    return _shown.setdefault((own, process.started), Shown(process, own))


def read_status(session: Json) -> Signal:
    match session.get("status"):
        case "busy":
            return Signal(Activity.WORKING)
        case "waiting":
            menu = session.get("waitingFor") == "dialog open"
            return Signal(Activity.MENU if menu else Activity.ASKING)
        case "idle" | "shell" as status:
            return Signal(Activity.RESTING, background=status == "shell")
    return Signal()


class SessionFile(Signals):
    source = "session file"

    def __init__(self, process: AgentProcess) -> None:
        super().__init__()
        self._process, self._shown = process, shown_by(process)

    def see(self, screen: Screen) -> None:
        self._shown.see(screen)

    def poll(self) -> None:
        if (session := self._shown.read()) is None:
            return
        young = time.time() < self._process.started + _STATUS_WITHIN
        unready = young and "status" not in session
        self.report(Signal(Activity.STARTING) if unready else read_status(session))

    def files(self) -> set[Path]:
        return {self._shown.path}
