"""What the verbs share: options, input and output."""

import sys
from typing import NamedTuple

import click

from tmuxguard.core.codec import dumps
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.text import MAX_PROMPT_BYTES, parse_duration, printable

# `ls --json` needs neither, and their dataclasses are slow to make.
lazy from tmuxguard.client.blocking import Guard
lazy from tmuxguard.client.guard import AsyncGuard

LOCAL = "local"
"""This machine's name among hosts."""


class Options(NamedTuple):
    socket_name: str | None
    socket_path: str | None
    hosts: tuple[str, ...] = ()
    remote_program: str | None = None

    def only_host(self) -> str:
        if len(set(self.hosts)) > 1:
            raise RefusedError("only `ls` and `dash` take several hosts")
        return self.hosts[0] if self.hosts else LOCAL

    def connect[G: (Guard, AsyncGuard)](self, kind: type[G], host: str) -> G:
        return kind(
            self.socket_path,
            socket_name=self.socket_name,
            host=None if host == LOCAL else host,
            remote_program=self.remote_program,
        )


def global_options() -> Options:
    given: Options = click.get_current_context().obj
    return given


def guard() -> Guard:
    options = global_options()
    return options.connect(Guard, options.only_host())


def async_guards() -> list[AsyncGuard]:
    """One for each machine that was named, or one for this machine, whose `host` is None."""
    options = global_options()
    return [options.connect(AsyncGuard, host) for host in dict.fromkeys(options.hosts or [LOCAL])]


def example(*commands: str) -> str:
    """An epilog for `--help`."""
    return "\b\nExample:\n" + "\n".join(f"  tmuxguard {command}" for command in commands)


class _Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


DURATION = _Duration()
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def read_text(text: str) -> str:
    """TEXT itself, or for `-` standard input: only as much as it takes to refuse too much."""
    if text != "-":
        return text
    return sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1).decode(errors="surrogateescape")


def emit(text: str) -> None:
    """Print a result: exactly into a pipe, and with control characters disarmed on a terminal."""
    shown = printable(text) if sys.stdout.isatty() else text
    sys.stdout.buffer.write(shown.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def emit_json(value: object) -> None:
    emit(dumps(value))


def note(text: str) -> None:
    click.echo(printable(text), err=True)
