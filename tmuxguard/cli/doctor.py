"""`doctor`."""

lazy import asyncio

import click

from tmuxguard.cli.common import async_guards, emit, emit_json, example, json_option
from tmuxguard.client.describing import one_line
lazy from tmuxguard.cli.checks import Level, run_checks

_LINE = 400


@click.command(epilog=example("doctor", "doctor --json"))
@json_option
def doctor(as_json: bool) -> None:
    """Check tmux, the settings, the daemon, each agent's version and each live pane's witnesses.

    The exit status is 1 if there is a fault. A warning is no fault.
    """
    checks = asyncio.run(run_checks(async_guards()[0]))
    if as_json:
        emit_json(checks)
    else:
        subjects = [one_line(check.subject, 40) for check in checks]
        width = max(map(len, subjects))
        for subject, check in zip(subjects, checks, strict=True):
            emit(f"{check.level:9}{subject:{width}}  {one_line(check.says, _LINE)}")
            if check.advice:
                emit(f"{'':{width + 11}}→ {check.advice}")
    if any(check.level is Level.FAULT for check in checks):
        raise SystemExit(1)
