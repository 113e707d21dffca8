"""Drives the installed `tmuxguard` command from outside, as a user's script would."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import psutil

from tests.rig.bench import Bench, Json, command_line
from tests.rig.waiting import eventually


class Driver:
    """A context manager: leaving it stops the daemon and every tmux server that held an agent."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.project = bench.project
        self.argv = ["tmuxguard", "-S", str(bench.socket)]

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, *_: object) -> None:
        # Not `agents()`: a test may leave tmuxguard unable to list, and that is no second failure.
        rows = json.loads(self.run("ls", "--json").stdout or "[]")
        self.run("daemon", "stop")
        for server in {row["server"] for row in rows} - {None}:
            subprocess.run(["tmux", "-S", server, "kill-server"], capture_output=True, check=False)

    def run(
        self, *args: str, stdin: str = "", env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.argv, *args], input=stdin, env={**os.environ, **(env or {})},
            capture_output=True, text=True, timeout=90, check=False,
        )  # fmt: skip

    def event(self, verb: str, *args: str, **options: Any) -> Json:
        """The event that a verb prints, with its exit status as `exit`."""
        done = self.run(verb, "--json", *args, **options)
        return {**json.loads(done.stdout or "{}"), "exit": done.returncode, "stderr": done.stderr}

    def send(self, agent: str, text: str, *flags: str) -> Json:
        return self.event("send", "--timeout", "80", *flags, agent, "-", stdin=text)

    def submit(self, agent: str, text: str, *flags: str) -> str:
        """Queue a turn without waiting; return its id."""
        return self.event("send", "--no-wait", *flags, agent, "-", stdin=text)["turn"]

    def wait(self, turn: str, *flags: str) -> Json:
        return self.event("wait", "--timeout", "80", *flags, turn)

    def headless(self, provider: str, text: str, *flags: str, path: Path | None = None) -> Json:
        """Run a headless turn. `path` goes first on the PATH, for a wrapper around the agent."""
        _, env = self.bench.prepare(provider, self.project)
        subprocess.run(["git", "init", "-q", self.project], check=True)
        if path:
            env["PATH"] = f"{path}:{os.environ['PATH']}"
        args = ("--cwd", str(self.project), *flags, provider, "-")
        return self.event("run", *args, stdin=text, env=env)

    def start(self, provider: str, name: str = "worker", **options: Any) -> str:
        """Have tmuxguard launch the agent."""
        argv, env = self.bench.prepare(provider, self.project, **options)
        args = (provider, "--name", name, "--cwd", str(self.project), "--", *argv[1:])
        done = self.run("start", *args, env=env)
        assert done.returncode == 0, done.stderr
        return name

    def adopt(self, provider: str, **options: Any) -> str:
        """Launch the agent as a person would, and wait until tmuxguard finds it idle."""
        pane = self.bench.launch(provider, **options)
        self.until(pane, state="idle")
        return pane

    def adopt_in_shell(self, provider: str) -> str:
        """The same, typed at a shell that is still there when the agent ends."""
        command = command_line(*self.bench.prepare(provider, self.project))
        new = ("new-session", "-dP", "-F#{pane_id}", "-x120", "-y36", "-c", str(self.project))
        pane = self.bench.tmux(*new, "env 'PS1=❯ ' bash --norc").strip()
        self.type(pane, command, "Enter")
        self.until(pane, state="idle")
        return pane

    def type(self, pane: str, text: str, *keys: str) -> None:
        self.bench.type(pane, text, *keys)

    def by_hand(self, pane: str, reply: str) -> None:
        """Type a person's turn, which runs until tmuxguard has read its prompt."""
        gate = self.bench.gate()
        prompt = f"<<{gate.stream} | say {reply}>>"
        self.type(pane, prompt, "Enter")
        eventually(lambda: prompt in (self.row(pane)["last_prompt"] or ""))
        gate.open()

    def agents(self) -> list[Json]:
        done = self.run("ls", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def row(self, agent: str) -> Json:
        return next((row for row in self.agents() if agent in (row["pane"], row["name"])), {})

    def until(self, agent: str, **fields: object) -> None:
        """Wait until the agent's row in `ls` has these fields."""
        try:
            eventually(lambda: fields.items() <= self.row(agent).items(), 90)
        except AssertionError as error:
            error.add_note(f"wanted {fields}, and the row is {self.row(agent)}")
            raise

    def events(self, kind: str = "unified_completion") -> list[Json]:
        lines = self.run("events").stdout.splitlines()
        return [event for event in map(json.loads, lines) if event["type"] == kind]

    def prompts(self) -> list[str]:
        return self.bench.prompts()

    def tmux(self, agent: str, verb: str, *args: str) -> str:
        """Run a tmux command on the agent's pane, whichever server it is on."""
        row = self.row(agent)
        argv = ["tmux", "-S", row["server"], verb, "-t", row["pane"], *args]
        return subprocess.check_output(argv, text=True)

    def processes(self, agent: str) -> list[psutil.Process]:
        root = psutil.Process(int(self.tmux(agent, "display", "-p", "#{pane_pid}")))
        return [root, *root.children(recursive=True)]

    def daemon(self) -> psutil.Process:
        return psutil.Process(json.loads(self.run("daemon", "status", "--json").stdout)["pid"])
