"""A retained agent's row in the listing."""

from typing import TYPE_CHECKING

from tmuxguard.core.ledger import reported_id
from tmuxguard.core.reports import EXCERPT, AgentInfo, ForegroundTurn
from tmuxguard.core.values import ProcessState, State

if TYPE_CHECKING:
    from tmuxguard.daemon.agents.supervisor import Supervisor


def describe(agent: Supervisor) -> AgentInfo:
    machine, record, last = agent.machine, agent.record, agent.last
    pane, queue = machine.pane, machine.delivery.queue
    turn = machine.turn
    turn = turn if reported_id(turn) and turn in machine.open_turns else None
    prompt = turn.prompt if turn else last and last.prompt
    return AgentInfo(
        id=record.id,
        name=record.name,
        pane=record.pane,
        server=record.server,
        provider=record.provider,
        cwd=record.cwd,
        pid=record.pid,
        started=record.started,
        state=machine.state,
        since=record.exited or agent.since,
        draft=agent.live and bool(pane.verdict.draft) and not machine.typed,
        background=agent.live and (pane.signal.background or pane.verdict.background),
        stalled=bool(turn and turn.stalled),
        attention=machine.state is State.BLOCKED or agent.unseen,
        dialog=machine.dialogs.current,
        queued=len(queue),
        waiting_on=machine.delivery.hold if queue else None,
        process_state=ProcessState.LIVE if agent.live else ProcessState.EXITED,
        foreground_turn=ForegroundTurn(
            turn.id if turn else last.turn if last else None, bool(turn)
        ),
        last_prompt=prompt[:EXCERPT] if prompt else None,
        last_reply=(last.error or last.reply)[:EXCERPT] if last else None,
        last_status=last.status if last else None,
    )
