"""A small stand-in for a coding agent: a composer, a spinner, a dialog, OSC 7501, a transcript.

    work N      stay busy for N seconds
    say TEXT    reply with TEXT
    ask [CMD]   ask for permission to run CMD (it is never run)
    fail [WHY]  end with an error
    limit N     run into a usage limit that resets in N seconds
    hang        never finish, and make no progress

Any other prompt is acknowledged. This is a script on the standard library alone, so that it
starts at once and hundreds of it can run.
"""

import codecs
import json
import math
import os
import re
import select
import signal
import sys
import tempfile
import termios
import time
import tty
from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

_KEY = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|(?!\x1b\[200~)(?:\x1b\[[0-9;]*[@-~]|.)", re.S)
_OPTIONS = ("Yes", "No")
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME = 0.1

type _Script = Generator[float | str, bool, dict[str, str]]
"""Yields seconds to work for, or a command to ask about. Returns how the turn ends."""


def play(prompt: str) -> _Script:
    verb, _, rest = prompt.strip().partition(" ")
    if verb == "work" and re.fullmatch(r"\d+\.?\d*", seconds := rest.partition(" ")[0]):
        for second in range(math.ceil(float(seconds))):
            yield min(1.0, float(seconds) - second)
        return {"status": "completed", "reply": f"Worked for {seconds} s."}
    if verb == "hang":
        yield math.inf
    if verb == "ask":
        approved = yield rest or "rm -rf build"
        return {"status": "completed", "reply": "Approved." if approved else "Declined."}
    if verb == "limit" and rest.isdecimal():
        resets_at = str(int(time.time()) + int(rest))
        return {"status": "failed", "error": "The usage limit is reached.", "resets_at": resets_at}
    if verb == "fail":
        return {"status": "failed", "error": rest or "The stand-in was told to fail."}
    return {"status": "completed", "reply": rest if verb == "say" else f"You said: {prompt}"}


def note(file: TextIO, kind: str, **fields: str) -> None:
    record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, **fields}
    print(json.dumps(record), file=file, flush=True)


class Terminal:
    def __init__(self, transcript: TextIO) -> None:
        self.transcript = transcript
        self.history = ["tmuxguard's demo agent. Try: work 3, say hello, ask, fail."]
        self.draft = ""
        self.script: _Script | None = None
        self.until = 0.0
        self.asking: str | None = None
        self.selected = 0

    def run(self) -> None:
        self.take_terminal()
        signal.signal(signal.SIGCONT, lambda *_: self.take_terminal())
        resized, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGWINCH, lambda *_: None)
        self.report("idle")
        decoder, pending = codecs.getincrementaldecoder("utf-8")("replace"), ""
        while True:
            if not pending:
                self.draw()
            working = self.script and not self.asking
            wait = max(0, min(_FRAME, self.until - time.monotonic())) if working else None
            for ready in select.select([0, resized], [], [], wait)[0]:
                if not (data := os.read(ready, 1 << 16)):
                    return
                pending += decoder.decode(data) if ready == 0 else ""
            pasting = pending.startswith("\x1b[200~") and "\x1b[201~" not in pending
            while not pasting and (key := _KEY.match(pending)):
                pending = pending[key.end() :]
                if key[0] == "\x04":
                    return
                self.press(key[0], pasted=key[1])
            if self.script and not self.asking and time.monotonic() >= self.until:
                self.advance()

    def take_terminal(self) -> None:
        tty.setraw(0, termios.TCSANOW)
        os.write(1, b"\x1b[?1049h\x1b[?2004h")

    def press(self, key: str, pasted: str | None) -> None:
        if key == "\x1b" and self.script:
            self.end({"status": "interrupted"})
        elif self.asking and key == "\r":
            self.asking = None
            self.report("working")
            self.advance(approved=self.selected == 0)
        elif self.asking:
            self.selected = {"\x1b[A": 0, "\x1b[B": 1}.get(key, self.selected)
        elif key == "\r" and self.draft.strip() and not self.script:
            prompt, self.draft = self.draft, ""
            self.report("working")
            note(self.transcript, "prompt", text=prompt)
            self.history += ["", f"\x1b[1m  > {prompt[:200].splitlines()[0]}"]
            self.script = play(prompt)
            self.advance(first=True)
        elif key in ("\x03", "\x7f"):
            self.draft = self.draft[:-1] if key == "\x7f" else ""
        elif pasted is not None or key.isprintable():
            self.draft += key if pasted is None else pasted

    def advance(self, *, first: bool = False, approved: bool = False) -> None:
        assert self.script
        try:
            step = next(self.script) if first else self.script.send(approved)
        except StopIteration as over:
            self.end(over.value)
            return
        note(self.transcript, "step")
        if isinstance(step, str):
            self.asking, self.selected = step, 0
            self.report("blocked")
        else:
            self.until = time.monotonic() + step

    def end(self, ending: dict[str, str]) -> None:
        self.script = self.asking = None
        note(self.transcript, "end", **ending)
        said = ending.get("reply", ending.get("error", "Interrupted."))
        colour = 32 if ending["status"] == "completed" else 31
        self.history += ["", *(f"\x1b[{colour}m  {line}" for line in said.splitlines()[-50:])]
        del self.history[:-200]
        self.report({"completed": "done", "failed": "error"}.get(ending["status"], "idle"))

    def draw(self) -> None:
        width, height = os.get_terminal_size(1)
        rule = "\x1b[2m" + "─" * width
        if self.asking:
            options = [
                f"\x1b[36m ❯ {n + 1}. {label}" if n == self.selected else f"   {n + 1}. {label}"
                for n, label in enumerate(_OPTIONS)
            ]
            command = " ".join(self.asking.split())
            foot = ["", rule, f" {command}", "", " Do you want to run this command?", *options]
        else:
            frame = _SPINNER[int(time.monotonic() / _FRAME) % len(_SPINNER)]
            activity = f"\x1b[33m{frame} Working (esc to interrupt)" if self.script else ""
            draft = " ".join(self.draft[-width:].split())[3 - width :]
            foot = ["", activity, rule, "> " + (draft or "\x1b[2mAsk for anything"), rule]
        rows = [*self.history, *foot][-height:]
        self.write("\x1b[?25l\x1b[?7l\x1b[H" + "\x1b[m\r\n".join(f"\x1b[K{row}" for row in rows))
        self.write("\x1b[m\x1b7\x1b[?7h" + ("\r\n\x1b[J" if len(rows) < height else "") + "\x1b8")

    def report(self, state: str) -> None:
        self.write(f"\x1b]7501;state={state}:app=demo\x1b\\")

    def write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def run_headless(resume: str | None) -> None:
    if resume and not resume.startswith("demo-"):
        sys.exit(f"no conversation {resume}")
    note(sys.stdout, "start", conversation=resume or f"demo-{os.getpid()}")
    script = play(sys.stdin.buffer.read().decode())
    try:
        step = next(script)
        while True:
            note(sys.stdout, "step")
            time.sleep(0 if isinstance(step, str) else min(step, 1e6))
            step = script.send(False)
    except StopIteration as over:
        note(sys.stdout, "end", **over.value)


def main(args: list[str]) -> None:
    if "--headless" in args:
        run_headless(args[args.index("--resume") + 1] if "--resume" in args else None)
        return
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="tmuxguard-demo-") as folder:
        path = Path(folder, f"demo-{os.getpid()}.jsonl")
        with path.open("a") as transcript:
            Terminal(transcript).run()


if __name__ == "__main__":
    main(sys.argv[1:])
