"""`statusline`."""

from collections.abc import Iterator, Sequence

import click

from tmuxguard.cli.common import emit, example, guard
from tmuxguard.client.describing import one_line, standing
from tmuxguard.core.reports import AgentInfo
from tmuxguard.core.values import State
from tmuxguard.tmux.syntax import literal

_NAMES_EACH = 2
_LONGEST_NAME = 20
_STYLES = frozendict(blocked="fg=black,bg=yellow,bold", limited="fg=yellow", finished="bold")
_ALARM = "fg=white,bg=red,bold"


@click.command(epilog=example("statusline", "statusline --plain"))
@click.option("--plain", is_flag=True, help="Without tmux's styles, for another status bar.")
def statusline(plain: bool) -> None:
    """Print one line for tmux's status bar: who needs you, and how many are busy or idle.

    It never starts the daemon. With no daemon or no agents, the line is empty. In tmux.conf:

    \b
      set -g status-right '#(tmuxguard statusline)'
      set -g status-right-length 80
    """
    emit(status_line(guard().agents(start_daemon=False), plain=plain))


def status_line(agents: Sequence[AgentInfo], *, plain: bool = False) -> str:
    return " | ".join(
        text if plain else f"#[{style}]{literal(text)}#[default]" if style else literal(text)
        for text, style in _parts(agents)
    )


def _parts(agents: Sequence[AgentInfo]) -> Iterator[tuple[str, str]]:
    needy: dict[str, list[str]] = {"blocked": []}
    counts = dict.fromkeys(
        (State.BUSY, State.LIMITED, State.IDLE, State.STARTING, State.UNKNOWN), 0
    )
    for agent in sorted(agents, key=lambda agent: agent.since):
        if agent.attention or agent.stalled:
            needy.setdefault(standing(agent), []).append(one_line(agent.name, _LONGEST_NAME))
        elif agent.state in counts:
            counts[agent.state] += 1
    for word, names in sorted(needy.items(), key=lambda group: group[0] == "finished"):
        more = f" +{len(names) - _NAMES_EACH}" if len(names) > _NAMES_EACH else ""
        if names:
            yield f"{word}: {', '.join(names[:_NAMES_EACH])}{more}", _STYLES.get(word, _ALARM)
    yield from ((f"{count} {state}", "") for state, count in counts.items() if count)
