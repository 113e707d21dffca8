"""Tells hung from slow: what each witness says and since when, and what the processes are doing."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from tmuxguard.core.events import Completion
from tmuxguard.core.pane_machine import PaneMachine
from tmuxguard.core.reports import AgentInfo, Explanation, ProcessInfo, Statement
from tmuxguard.core.run_machine import RunMachine
from tmuxguard.core.stages import Behind, Joined, Queued, Unwanted, Waiting
from tmuxguard.core.turn import Heard, Turn
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Activity, Conversation
from tmuxguard.process.identity import UNREADABLE, ProcessTable, argv_of

_COMMAND_CHARACTERS = 100


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What an agent has to say of itself, beyond its row."""

    rule: str
    witnesses: tuple[Statement, ...]
    conversation: Conversation | None
    root: int | None
    """The pid at the top of its process tree."""
    cpu_before_turn: float = 0.0
    captures: int = 0


def explain(info: AgentInfo, found: Findings, turn: Turn | None) -> Explanation:
    """`turn` is one of the agent's open turns."""
    processes = _processes(found.root) if found.root else ()
    cpu = sum(process.cpu_seconds for process in processes) - found.cpu_before_turn
    told = Explanation(
        agent=info.name,
        turn=turn.id if turn else None,
        state=info.state,
        rule=found.rule,
        witnesses=found.witnesses,
        elapsed=_age(turn.began) if turn else None,
        transcript=found.conversation.path if found.conversation else None,
        processes=processes,
        captures=found.captures,
    )
    if turn is None:
        return told
    match turn.unpaused:
        case Queued():
            return replace(told, state="queued", rule=f"the queue is held by: {info.waiting_on}")
        case Behind():
            told = replace(told, rule="the prompt was typed, but the agent is not free to take it")
        case Joined():
            told = replace(told, rule="the prompt has joined another turn, and ends with it")
    return replace(told, since_progress=_age(turn.progress_at), cpu_seconds=round(max(0, cpu), 2))


def explain_finished(completion: Completion) -> Explanation:
    rule = f"ended on the evidence of: {', '.join(completion.evidence)}"
    return Explanation(
        agent=completion.agent,
        turn=completion.turn,
        state=completion.status,
        rule=f"{rule} ({completion.error})" if completion.error else rule,
        elapsed=completion.duration,
    )


def pane_rule(machine: PaneMachine) -> str:
    turn, pane = machine.turns.foreground, machine.pane
    if machine.state is State.EXITED:
        return "the agent's process has gone"
    if machine.dialogs.current:
        return f"a dialog waits for an answer: {machine.dialogs.current.question}"
    if machine.state is State.LIMITED:
        return "the agent has reached a usage limit, and its queue is held until that resets"
    if turn is None:
        return f"no turn is open, and the screen shows {pane.verdict.why}"
    if isinstance(turn.stage, Unwanted):
        return "the turn is being interrupted"
    if isinstance(turn.stage, Waiting):
        return "the prompt was typed, and no witness has seen its turn yet"
    if pane.signal.running:
        return f"the signal says {pane.signal.activity}"
    if pane.idle_since is None:
        return f"no idle composer shows: {pane.verdict.why}"
    return "an idle composer shows, and awaits its second look or the transcript's end mark"


def pane_witnesses(
    machine: PaneMachine, source: str | None, tied: Conversation | None
) -> tuple[Statement, ...]:
    """`source` is what the agent's signal is, if it has one."""
    pane, turn, verdict = machine.pane, machine.turns.foreground, machine.pane.verdict
    shown = f"{verdict.state}{', with a draft' if verdict.draft else ''}: {verdict.why}"
    heard = pane.signal.activity is not Activity.SILENT
    signal = f"{pane.signal.activity} ({source})" if heard else "nothing heard"
    return _with_faults(
        machine.turns.faults,
        Statement("screen", shown, _age(pane.state_since), verdict.state is not State.UNKNOWN),
        Statement("signal", signal if source else "none", _age(pane.signal_since), heard),
        _transcript(turn.heard if turn and turn.heard.tied else None, tied),
    )


def output(last_at: float, *, heard: bool) -> Statement:
    says = "heard" if heard else "not heard: the pane's pipe is in other use, or it floods"
    return Statement("output", says, _age(last_at), works=heard)


def run_witnesses(
    machine: RunMachine, output_at: float | None, tied: Conversation | None
) -> tuple[Statement, ...]:
    end = turn.heard.end if (turn := machine.turns.foreground) else None
    stream = f"an end that is not final: {end.status}" if end else "no end yet"
    return _with_faults(
        machine.turns.faults,
        Statement("stream", stream if output_at else "nothing yet", _age(output_at)),
        _transcript(machine.written if tied else None, tied),
    )


def _transcript(heard: Heard | None, tied: Conversation | None) -> Statement:
    if heard is None:
        return Statement(
            "transcript", "no turn is open" if tied else "not tied yet", works=bool(tied)
        )
    says = f"the turn has ended: {heard.end.status}" if heard.end else "the turn is open"
    return Statement("transcript", says, _age(heard.marked_at))


def _with_faults(faults: dict[str, str], *statements: Statement) -> tuple[Statement, ...]:
    return tuple(
        Statement(said.witness, f"keeps failing: {cause}", works=False, fault=cause)
        if (cause := faults.get(said.witness))
        else said
        for said in statements
    )


def _processes(root: int) -> tuple[ProcessInfo, ...]:
    found = []
    for depth, process in ProcessTable([root]).walk(root):
        with suppress(*UNREADABLE):
            # The start is enough to know a process by, and the rest may hold a secret.
            command = " ".join(argv_of(process))[:_COMMAND_CHARACTERS] or process.name()
            cpu = round(sum(process.cpu_times()[:4]), 2)
            found.append(ProcessInfo(process.pid, depth, process.status(), cpu, command))
    return tuple(found)


def _age(moment: float | None) -> float | None:
    return round(time.monotonic() - moment, 3) if moment and moment > 0 else None
