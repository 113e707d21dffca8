"""The real agents' raw output, played into real panes. With no transcript, the screen and any
OSC 7501 in the output must end each turn: once, rightly, and not before the model's last byte.

Playing waits at each `busy` marker until the turn has been seen to start, and before the next
turn until it has ended. So a slow machine misses no turn, and merges no two.
"""

import json
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.rig import eventually

CASTS = Path(__file__).parents[1] / "fixtures/casts"
FAILED, INTERRUPTED, UNCONFIRMED = ("failed", ""), ("interrupted", ""), ("unconfirmed", "")


def said(*replies):
    return [("completed", reply) for reply in replies]


# Each turn's status, and the words with which its reply ends.
ENDINGS = {
    "claude/errors": [*said("recovered"), FAILED, FAILED, *said("after"), FAILED],
    "claude/inline": said("word399"),
    # An Escape before the first byte leaves no trace on the screen.
    "claude/interrupt": [UNCONFIRMED, INTERRUPTED, INTERRUPTED, INTERRUPTED],
    # Its last turn stays at a dialog.
    "claude/permission": [*said("made"), INTERRUPTED, *said("noted")],
    "claude/queued": said("second", "fourth"),
    "claude/statusline": said("word13"),
    # Only the transcript tells that a hook refused the last prompt.
    "claude/stop-hooks": [*said("plain", "SLOWSTOP", "BLOCKSTOP", "x"), UNCONFIRMED],
    "claude/subagent": said("delegated"),
    "claude/tool-turn": said("hi there", "done"),
    "codex/animations_off_with_bell": said("End."),
    "codex/approval_yes_then_no": [*said("Ran it."), INTERRUPTED],
    "codex/idle_sparkle_then_turn": said("Hello."),
    "codex/inline_mode": said("word199 End."),
    "codex/interrupt_and_background_terminal": [INTERRUPTED, *said("background.")],
    "codex/narrow_40_approval": said("Done."),
    "codex/prompt_on_command_line": said("hi"),
    # Its last reply is a plan, which only the transcript gives.
    "codex/question_and_plan": said("Thanks.", ""),
    "codex/retry_stall_error_interrupt": [*said("Recovered.", "Done."), FAILED, INTERRUPTED],
    "codex/steer_and_queue": said("Steered.", "Steered.", "Second."),
    "gemini/approval-interrupt": [*said("Ran it."), INTERRUPTED, INTERRUPTED, *said("Back.")],
    "gemini/tools-retry-queue": said("Hello.", "All done.", "Recovered.", "Two."),
    # Only the transcript tells of a rejected permission.
    "opencode/approval-interrupt": [*said("Ran it."), UNCONFIRMED, INTERRUPTED],
    "opencode/tools-retry-queue": said("Hello.", "All done.", "Recovered.", "Two."),
    "pi/default-tools": said("Hello.", "All done."),
    "pi/status-approval": said("Ran it.", "Skipped."),
    "pi/status-compaction": [*said("One.", "Two.", "Three."), FAILED],
    "pi/status-false-rest": [*said("One."), INTERRUPTED, *said("word4")],
    # Pi reports an Escape between two retries as an error.
    "pi/status-interrupts": [INTERRUPTED, INTERRUPTED, FAILED, INTERRUPTED, *said("Back.")],
    "pi/status-queued": said("Two.", "Four.", "Six."),
    "pi/status-retry-error": [*said("Recovered.", "Whole."), FAILED, FAILED],
}
# It has the agent's name and the terminal, and drops what the terminal answers to queries.
STAND_IN = "import os, tty\ntty.setraw(0)\nwhile os.read(0, 4096): pass\n"
# Longer than the screen alone needs to settle, so that a completion too many would show.
REST = 2.5


class Player:
    def __init__(self, name, tmux, folder, journal):
        self.name, self._journal = name, journal
        lines = (CASTS / f"{name}.cast").read_text().split("\n")[:-1]
        header, *self._cast = map(json.loads, lines)
        (home := folder / name).mkdir(parents=True)
        (program := home / home.parent.name).write_text(STAND_IN)
        command = shlex.join(["env", "-i", f"HOME={home}", sys.executable, str(program)])
        self.pane = tmux.open(command, f"-x{header['width']}", f"-y{header['height']}", "-c", home)
        self._tty = Path(tmux("display", "-p", "-t", self.pane, "#{pane_tty}").strip())

    def events(self, kind):
        return [e for e in self._journal if (e.pane, e.type) == (self.pane, kind)]

    def play(self):
        """For each turn, the time at which its last marker passed."""
        last_markers, before = [], 0.0
        with self._tty.open("wb") as terminal:
            for index, (moment, kind, data) in enumerate(self._cast):
                time.sleep(max(0, moment - before))
                before = moment
                if kind == "o":
                    terminal.write(data.encode())
                    terminal.flush()
                elif data == "submit" and self._begins_a_turn(index):
                    self._await("unified_completion", len(last_markers))
                    last_markers.append(time.time())
                elif last_markers:
                    if data == "busy":
                        self._await("turn_started", len(last_markers))
                    last_markers[-1] = time.time()
        self._await("unified_completion", len(ENDINGS[self.name]))
        time.sleep(REST)
        return last_markers

    def _begins_a_turn(self, index):
        """A `submit` with no `busy` of its own adds to the running turn."""
        later = (data for _, _, data in self._cast[index + 1 :] if data in ("submit", "busy"))
        return next(later, None) == "busy"

    def _await(self, kind, count):
        eventually(lambda: len(self.events(kind)) >= count, 60)


def test_every_cast_is_played():
    stored = {f"{cast.parent.name}/{cast.stem}" for cast in CASTS.glob("*/*")}
    assert stored == set(ENDINGS)


def test_each_recorded_turn_ends_once_and_not_early(guard, tmux, tmp_path, subtests):
    journal = []
    players = [Player(name, tmux, tmp_path, journal) for name in ENDINGS]
    eventually(lambda: len(guard.agents()) == len(players), 60)
    eventually(lambda: "0" not in tmux("list-panes", "-aF#{pane_pipe}"))
    # They mostly sleep, so all play at once.
    with ThreadPoolExecutor(len(players)) as pool:
        plays = {player: pool.submit(player.play) for player in players}
        while not all(play.done() for play in plays.values()):
            journal += guard.events(journal[-1].seq if journal else 0)
            time.sleep(0.05)

    for player, play in plays.items():
        with subtests.test(player.name):
            ended, expected = player.events("unified_completion"), ENDINGS[player.name]
            assert [end.status for end in ended] == [status for status, _ in expected]
            for end, (_, reply), last_marker in zip(ended, expected, play.result(), strict=False):
                assert end.reply.endswith(reply)
                assert end.time > last_marker
                assert "transcript" not in end.evidence
