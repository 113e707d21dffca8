"""What `doctor` checks, and what to do about each finding."""

import asyncio
import logging
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from tmuxguard import providers
from tmuxguard.cli.unreached import unreached
from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.errors import GuardError, NotFoundError
from tmuxguard.core.reports import AgentInfo, Statement
from tmuxguard.core.values import ProcessState, State
from tmuxguard.instance import Instance
from tmuxguard.process.bounded import run_bounded
from tmuxguard.providers.base import Provider
from tmuxguard.settings import load_settings
from tmuxguard.tmux.link import TmuxError, listens, tmux_version
from tmuxguard.version import VERSION

# Several agents on Node.js, all started at once, on a loaded machine.
VERSION_WITHIN = 15.0
DAEMON_WITHIN = 20.0
_VERSION = re.compile(r"\d+(?:\.\d+)+(?:-[\w.]+)?")
_REPORT_IT = "save it with `tmuxguard record {agent} {file}`, and report that"
_AFTER_A_FAULT = (
    "Turns are judged without it, and may end `unconfirmed`. If the cause is not yours to mend,"
    " report it with the traceback in {log}"
)

_ADVICE = {
    "screen": "Nothing is typed while it is unknown. Close any overlay; if a composer shows, "
    + _REPORT_IT.replace("{file}", "screen.ansi"),
    "signal": "Turns can take a second longer to end. Some agents say nothing before their next"
    " turn; if it stays so, update the agent",
    "transcript": "Replies come from the screen, and may be cut. Check that the agent saves its"
    " conversations where you can read them",
    "output": 'Changes show a second late. End the other `pipe-pane`, or set link = "control"',
}


class Level(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    """Not there, and not needed."""
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Check:
    area: str
    subject: str
    level: Level
    says: str
    advice: str | None = None
    version: str | None = None
    tested_version: str | None = None


async def run_checks(guard: AsyncGuard) -> list[Check]:
    logging.getLogger(providers.__name__).setLevel(logging.ERROR)  # reported below instead
    basics = [_tmux(), _settings(guard.channel.instance)]
    usable = all(check.level is Level.OK for check in basics)
    known = sorted(providers.all_providers().values(), key=lambda provider: provider.name)
    (daemon, *panes), versions = await asyncio.gather(
        _daemon(guard, usable=usable), asyncio.gather(*map(_provider, known))
    )
    advice = "Upgrade or uninstall the package that provides it, then run `tmuxguard daemon stop`"
    broken = [
        Check("provider", name, Level.FAULT, f"the plug-in failed to load: {cause}", advice)
        for name, cause in providers.broken_providers.items()
    ]
    return [*basics, daemon, *versions, *broken, *panes]


def _tmux() -> Check:
    try:
        version = ".".join(map(str, tmux_version()))
    except GuardError as error:
        return Check("tmux", "tmux", Level.FAULT, str(error), "Put a recent tmux first on the PATH")
    return Check("tmux", "tmux", Level.OK, f"{version}, at {shutil.which('tmux')}", None, version)


def _settings(instance: Instance) -> Check:
    try:
        load_settings(instance.config, os.environ)
    except GuardError as error:
        advice = "Correct or remove it. Until then, `send` and `run` are refused"
        return Check("settings", "settings", Level.FAULT, str(error), advice)
    absent = "" if instance.config.exists() else ", which does not exist and need not"
    return Check("settings", "settings", Level.OK, f"{instance.config}{absent}")


async def _daemon(guard: AsyncGuard, *, usable: bool) -> list[Check]:
    """The daemon, which this starts if it can work, and then the panes that it watches."""

    def found(level: Level, says: str, advice: str | None = None) -> Check:
        return Check("daemon", "daemon", level, says, advice)

    log = guard.channel.instance.log
    try:
        async with asyncio.timeout(DAEMON_WITHIN):
            agents = await guard.agents() if usable else []
            info = await guard.daemon_status()
            live = [a for a in agents if a.pane and a.process_state is ProcessState.LIVE]
            panes = [check for agent in live for check in await _pane(guard, agent)]
            panes += await _unreached(guard, live) if usable else []
    except GuardError as error:
        return [found(Level.FAULT, str(error), f"Mend that, and try again. See also {log}")]
    except TimeoutError:
        advice = f"End the process that holds {guard.channel.instance.lock}. Agents outlive it"
        return [found(Level.FAULT, f"no answer within {DAEMON_WITHIN:g} s", advice)]
    if info is None:
        return [found(Level.ABSENT, "not running, so no pane was checked")]
    says = f"pid {info.pid}, version {info.version}, log in {log}"
    if info.version != VERSION:
        advice = f"This is {VERSION}: run `tmuxguard daemon stop`. Agents outlive it"
        return [found(Level.WARNING, says, advice), *panes]
    return [found(Level.OK, says if usable else f"{says}; no pane was checked"), *panes]


async def _provider(provider: Provider) -> Check:
    tested, program = provider.tested_version, provider.executable

    def found(level: Level, says: str, advice: str = "", version: str | None = None) -> Check:
        says += f"; tested with {tested}" if tested else "; never tested live"
        return Check("provider", provider.name, level, says, advice or None, version, tested)

    if not shutil.which(program):
        with suppress(Exception):  # a plug-in's code
            if shutil.which(provider.launch([]).argv[0]):
                return Check("provider", provider.name, Level.OK, "needs no installing")
        return found(Level.ABSENT, f"{program} is not on the PATH")
    try_it = f"Run `{program} --version` yourself, and reinstall it if that fails"
    try:
        ran = await run_bounded([program, "--version"], VERSION_WITHIN)
    except OSError as error:
        return found(Level.WARNING, f"{program} cannot be run: {error.strerror}", try_it)
    said = _VERSION.search(ran.stdout) or _VERSION.search(ran.stderr)
    if ran.status or not said:
        late = f"gave no version within {VERSION_WITHIN:g} s"
        failed = f"exited with {ran.status}" if ran.status else "gave no version"
        return found(Level.WARNING, f"{program} {late if ran.status is None else failed}", try_it)
    if said[0] == tested:
        return found(Level.OK, said[0], version=said[0])
    report = _REPORT_IT.format(agent="AGENT", file="bug.cast")
    return found(Level.WARNING, said[0], f"If a turn is misread, {report}", said[0])


async def _pane(guard: AsyncGuard, agent: AgentInfo) -> list[Check]:
    try:
        witnesses = (await guard.explain(agent.id)).witnesses
    except NotFoundError:
        return []
    checks = []
    for statement in witnesses:
        subject, level = f"{agent.name} {statement.witness}", _level(statement, agent)
        if statement.fault:
            advice = _AFTER_A_FAULT.format(log=guard.channel.instance.log)
            checks.append(Check("pane", subject, Level.FAULT, statement.fault, advice))
            continue
        advice = _ADVICE.get(statement.witness, "") if level is Level.WARNING else ""
        advice = advice.format(agent=shlex.quote(agent.name))
        checks.append(Check("pane", subject, level, statement.says, advice or None))
    return checks


async def _unreached(guard: AsyncGuard, live: list[AgentInfo]) -> list[Check]:
    server = guard.channel.server
    if not listens(server):
        return []
    known = {agent.pane for agent in live if agent.pane and agent.server == server}
    try:
        return [
            Check("pane", found.pane, Level.WARNING, found.says, found.advice)
            async for found in unreached(server, guard.channel.instance.run, known)
        ]
    except TmuxError as error:
        says = f"could not be searched for agents out of reach: {error}"
        return [Check("pane", "other panes", Level.WARNING, says, "Try again")]


def _level(statement: Statement, agent: AgentInfo) -> Level:
    if statement.works:
        return Level.OK
    gives_none = statement.says == "none"
    nothing_to_tie = statement.witness == "transcript" and agent.last_status is None
    early = agent.state is State.STARTING
    return Level.ABSENT if gives_none or nothing_to_tie or early else Level.WARNING
