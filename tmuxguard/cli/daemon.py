"""`daemon status` and `daemon stop`."""

import time

import click

from tmuxguard.cli.common import emit, emit_json, example, guard, json_option
from tmuxguard.core.text import format_duration


@click.group(epilog=example("daemon status"), context_settings={"token_normalize_func": str.lower})
def daemon() -> None:
    """Look at or stop the daemon. It starts by itself, and agents outlive it."""


@daemon.command(epilog=example("daemon status --json"))
@json_option
def status(as_json: bool) -> None:
    """Say whether the daemon runs. The exit status is 1 if it does not."""
    info = guard().daemon_status()
    if as_json:
        emit_json(info or {"pid": None})
    elif info:
        age = format_duration(time.time() - info.since)
        agents = f"{info.agents} agent{'s' * (info.agents != 1)}"
        emit(f"pid {info.pid}, version {info.version}, up {age}, {agents}, {info.home}")
    else:
        emit("not running")
    raise SystemExit(0 if info else 1)


@daemon.command(epilog=example("daemon stop"))
def stop() -> None:
    """Stop the daemon. Retained agents and their turns go on; headless runs end."""
    guard().stop_daemon()
