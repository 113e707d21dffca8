"""Tells hung from slow: what each witness says and since when, and what the processes are doing."""

import time
from contextlib import suppress
from dataclasses import replace

import psutil

from tmuxguard.core.events import Completion
from tmuxguard.core.reports import Explanation, ProcessInfo, Statement
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Activity
from tmuxguard.daemon.agents.headless import Run
from tmuxguard.daemon.agents.supervisor import Supervisor
from tmuxguard.daemon.context import Worker
from tmuxguard.process.identity import ProcessTable, argv_of

_COMMAND_CHARACTERS = 100


def explain(worker: Worker, turn: Turn | None = None) -> Explanation:
    """`turn` is one of the worker's open turns; by default, the one in the foreground."""
    now = time.monotonic()
    if isinstance(worker, Supervisor):
        foreground, root = worker.machine.turn, worker.record.pid if worker.live else None
        root = worker.record.root_pid if root and worker.record.started else root
        witnesses, rule = _pane_witnesses(worker, now), _pane_rule(worker)
        conversation, captures = worker.reader.conversation, worker.observer.captures
    else:
        assert isinstance(worker, Run)
        foreground, root = worker.turn, worker.attempt.keeper.pid if worker.attempt else None
        witnesses = _run_witnesses(worker, now)
        rule = "the process runs, and neither its stream nor its transcript has ended the turn"
        conversation, captures = worker.turn.conversation, 0
    queued = turn is not None and turn is not foreground
    turn = turn or foreground
    processes = _processes(root) if root else ()
    return Explanation(
        agent=worker.record.name,
        turn=turn.id if turn else None,
        state=turn.phase if turn and queued else worker.info.state,
        rule=f"the queue is held by: {worker.info.waiting_on}" if queued else rule,
        witnesses=witnesses,
        elapsed=_age(now, turn.began) if turn else None,
        since_progress=_age(now, turn.progress_at) if turn and not queued else None,
        cpu_seconds=_cpu_in_turn(worker, processes) if turn and not queued else None,
        transcript=conversation.path if conversation else None,
        processes=processes,
        captures=captures,
    )


def explain_finished(completion: Completion) -> Explanation:
    rule = f"ended on the evidence of: {', '.join(completion.evidence)}"
    return Explanation(
        agent=completion.agent,
        turn=completion.turn,
        state=completion.status,
        rule=f"{rule} ({completion.error})" if completion.error else rule,
        elapsed=completion.duration,
    )


def _pane_witnesses(agent: Supervisor, now: float) -> tuple[Statement, ...]:
    pane, turn = agent.machine.pane, agent.machine.turn
    verdict, source = pane.verdict, agent.signals.source
    draft = ", with a draft" if verdict.draft else ""
    heard = pane.signal.activity is not Activity.SILENT
    signal = f"{pane.signal.activity} ({source})" if heard else "nothing heard"
    hears = agent.pane.link.hears(agent.pane.id)
    output = "heard" if hears else "not heard: the pane's pipe is in other use, or it floods"
    tied = agent.reader.conversation is not None
    return (
        Statement(
            "screen",
            f"{verdict.state}{draft}: {verdict.why}",
            _age(now, pane.state_since),
            works=verdict.state is not State.UNKNOWN,
        ),
        Statement("signal", signal if source else "none", _age(now, pane.signal_since), heard),
        replace(
            _transcript_says(turn, now)
            if turn and turn.tied
            else Statement("transcript", "no turn is open" if tied else "not tied yet", works=tied),
            fault=agent.reader.fault,
        ),
        Statement("output", output, _age(now, agent.observer.output_at), works=hears),
    )


def _pane_rule(agent: Supervisor) -> str:
    machine = agent.machine
    turn, pane = machine.turn, machine.pane
    if not agent.live:
        return "the agent's process has gone"
    if machine.dialogs.current:
        return f"a dialog waits for an answer: {machine.dialogs.current.question}"
    if turn is None:
        return f"no turn is open, and the screen shows {pane.verdict.why}"
    if turn.stopping:
        return f"the turn is being interrupted ({turn.stopping})"
    if turn is machine.typed:
        return "the prompt was typed, and no witness has seen its turn yet"
    if pane.signal.running:
        return f"the signal says {pane.signal.activity}"
    if pane.idle_since is None:
        return f"no idle composer shows: {pane.verdict.why}"
    return "an idle composer shows, and awaits its second look or the transcript's end mark"


def _run_witnesses(run: Run, now: float) -> tuple[Statement, ...]:
    output_at = run.attempt.output_at if run.attempt else None
    stream = f"an end that is not final: {run.turn.end.status}" if run.turn.end else "no end yet"
    tied = run.reader.conversation is not None
    return (
        Statement("stream", stream if output_at else "nothing yet", _age(now, output_at)),
        _transcript_says(run.written, now)
        if tied
        else Statement("transcript", "not tied yet", works=False),
    )


def _transcript_says(turn: Turn, now: float) -> Statement:
    says = f"the turn has ended: {turn.end.status}" if turn.end else "the turn is open"
    return Statement("transcript", says, _age(now, turn.marked_at))


def _processes(root: int) -> tuple[ProcessInfo, ...]:
    found = []
    for depth, process in ProcessTable([root]).walk(root):
        with suppress(psutil.Error):
            # The start is enough to know a process by, and the rest may hold a secret.
            command = " ".join(argv_of(process))[:_COMMAND_CHARACTERS] or process.name()
            cpu = round(sum(process.cpu_times()[:4]), 2)
            found.append(ProcessInfo(process.pid, depth, process.status(), cpu, command))
    return tuple(found)


def _cpu_in_turn(worker: Worker, processes: tuple[ProcessInfo, ...]) -> float:
    before = worker.cpu_before_turn if isinstance(worker, Supervisor) else 0.0
    return round(max(0.0, sum(process.cpu_seconds for process in processes) - before), 2)


def _age(now: float, moment: float | None) -> float | None:
    return round(now - moment, 3) if moment and moment > 0 else None
