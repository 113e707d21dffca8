"""The table that `ls` shows to people."""

import time
from collections.abc import Sequence

from tmuxguard.cli.common import note
from tmuxguard.cli.render import print_table
from tmuxguard.client.describing import describe_limit, flags, short_path, standing
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.text import format_duration

COLUMNS = ("NAME", "PANE", "PROVIDER", "STATE", "FOR", "DIR", "LAST")


def print_agents(agents: Sequence[AgentInfo]) -> None:
    if agents:
        print_table(COLUMNS, (row_of(agent, here=True) for agent in agents))
    else:
        note("No agents. Start one with `tmuxguard start claude`, or open one in tmux yourself.")


def row_of(agent: AgentInfo, *, here: bool = False) -> list[str]:
    """`here` says that the agent is on this machine, where we know what `~` stands for."""
    words = dict.fromkeys([standing(agent), *flags(agent)])
    raised = ", ".join(word for word in words if word != agent.state)
    last = agent.last_prompt if agent.foreground_turn.busy else agent.last_reply
    last = describe_limit(agent.limit.resets_at) if agent.limit else last
    return [
        agent.name + ("*" if agent.attention else ""),
        "headless" if not agent.pane else "started" if agent.started else agent.pane,
        agent.provider,
        agent.state + (f" ({raised})" if raised else ""),
        format_duration(max(0.0, time.time() - agent.since)),
        short_path(agent.cwd) if here else agent.cwd,
        agent.dialog.question if agent.dialog else last or "",
    ]
