"""Plays the screens in fixtures/screens/cursor, with the habits that are reported of Cursor.

It logs each key to `keys` in its folder. Prompts: `ask`, `hang`, `sticky` (which stays in the
composer), or anything else, which is echoed. With `-p` it prints a written stream.
"""

import json
import os
import re
import select
import sys
import time
import tty
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
KEY = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|(?!\x1b\[200~)(?:\x1b\[[AB]|.)", re.S)


class StandIn:
    def __init__(self):
        slug = re.sub(r"[^A-Za-z0-9]+", "-", str(Path.cwd())).strip("-")
        self.chat = Path.home() / ".cursor/projects" / slug / "agent-transcripts/c1/c1.jsonl"
        self.chat.parent.mkdir(parents=True, exist_ok=True)
        self.draft = self.prompt = ""
        self.asking = self.armed = False
        self.selected = 0
        self.until = None

    def note(self, **record):
        with self.chat.open("a") as file:
            print(json.dumps(record), file=file)

    def say(self, role, text):
        self.note(role=role, message={"content": [{"type": "text", "text": text}]})

    def draw(self):
        if self.asking:
            name = "blocked__shell"
        elif self.prompt:
            name = "busy__accepted-prompt" if self.draft else "busy__composing"
        else:
            name = "draft__one-line" if self.draft else "idle__after-reply"
        text = (FIXTURES / f"screens/cursor/{name}.ansi").read_text().rstrip("\n")
        rows = re.sub(r"(?<=→ )(now add docs|Run the tests\.)", self.draft, text).split("\n")
        if self.asking:
            marks = ["  → " if n == self.selected else "    " for n in range(4)]
            rows[-4:] = [mark + row[4:] for mark, row in zip(marks, rows[-4:], strict=True)]
        print("\x1b[?25l\x1b[H\x1b[2J" + "\r\n".join(rows), end="\r\n", flush=True)

    def press(self, key, pasted):
        with Path("keys").open("a") as log:
            print(json.dumps(key if pasted is None else "paste"), file=log)
        armed, self.armed = self.armed, key == "\x03"
        if key == "\x03" and armed:
            sys.exit()
        elif key == "\x03":  # slow to stop, which tempts a second Ctrl-C
            self.until = time.monotonic() + 3
        elif self.asking and key == "\r":
            self.asking, self.until = False, time.monotonic() + 0.3
            self.prompt = f"option {self.selected + 1}"
        elif self.asking:
            self.selected += {"\x1b[A": -1, "\x1b[B": 1}.get(key, 0)
        elif key == "\r":
            self.prompt = self.draft.strip()
            self.draft = self.draft if self.prompt == "sticky" else ""
            self.say("user", f"<user_query>\n{self.prompt}\n</user_query>")
            self.asking = self.prompt == "ask"
            self.until = None if self.prompt in ("ask", "hang") else time.monotonic() + 1.5
        else:
            self.draft += key if pasted is None else pasted

    def finish(self):
        if self.armed:
            self.note(type="turn_ended", status="error", error="User aborted request")
        else:
            self.say("assistant", f"Echo: {self.prompt}")
            self.note(type="turn_ended", status="success")
        self.prompt, self.until = "", None

    def run(self):
        tty.setraw(0)
        print("\x1b[?2004h", end="")
        pending = ""
        while True:
            self.draw()
            wait = self.until and max(0, self.until - time.monotonic())
            if not select.select([0], [], [], wait)[0]:
                self.finish()
                continue
            pending += os.read(0, 4096).decode() or sys.exit()
            while key := KEY.match(pending):
                pending = pending[key.end() :]
                self.press(key[0], key[1])


if "-p" in sys.argv:
    stream = sys.stdin.read().strip()
    print((FIXTURES / f"headless/cursor/{stream}.jsonl").read_text(), end="", flush=True)
    if stream == "no-result":
        sys.exit("Connection failed")
    time.sleep(60)  # it can linger after its result
else:
    StandIn().run()
