"""`completion`, and what Tab offers for each argument."""

from collections.abc import Callable
from contextlib import suppress
lazy import asyncio
lazy import logging

import click
from click.shell_completion import CompletionItem, get_completion_class

from tmuxguard.cli.common import Options, emit, example
from tmuxguard.client.guard import AsyncGuard
lazy from tmuxguard.providers import all_providers

# A daemon or a host that does not answer must not freeze the shell.
_PATIENCE = 3.0


@click.command(epilog=example("completion fish > ~/.config/fish/completions/tmuxguard.fish"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete verbs, options, agents and providers."""
    script = get_completion_class(shell)
    assert script
    if shell == "bash":  # or it takes the end of a name such as codex@7 for a host's
        emit("shopt -u hostcomplete")
    emit(script(ctx.find_root().command, {}, "tmuxguard", "_TMUXGUARD_COMPLETE").source())


def offer_names(verb: click.Command) -> None:
    """Arguments are known by what they are called, so a new verb needs nothing of its own."""
    for parameter in verb.params:
        if parameter.type is click.STRING and parameter.name in _OFFERS:
            parameter.type = _Offering(_OFFERS[parameter.name])
        elif parameter.name in ("cwd", "files"):  # strings, since they may be another machine's
            parameter.type = click.Path(file_okay=parameter.name == "files")


class _Offering(click.types.StringParamType):
    def __init__(self, offers: Callable[[click.Context], dict[str, str]]) -> None:
        self._offers = offers

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        # Whatever is printed lands in the line that is being typed: an error, or a logged warning.
        logging.getLogger().addHandler(logging.NullHandler())
        with suppress(Exception):
            offers = sorted(self._offers(ctx).items())
            return [
                CompletionItem(k, help=v or None) for k, v in offers if k.startswith(incomplete)
            ]
        return []


def _agents(ctx: click.Context) -> dict[str, str]:
    options = Options(**ctx.find_root().params)
    listing = options.connect(AsyncGuard, options.only_host()).agents(start_daemon=False)
    agents = asyncio.run(asyncio.wait_for(listing, _PATIENCE))
    # bash puts a name on the command line unquoted, and another machine can send any.
    plain = (agent for agent in agents if all(c.isalnum() or c in "_.-%:@" for c in agent.name))
    return {agent.name: f"{agent.provider}, {agent.state}" for agent in plain}


def _providers(_: click.Context) -> dict[str, str]:
    return dict.fromkeys(all_providers(), "")


_OFFERS = frozendict(agent=_agents, subject=_agents, subjects=_agents, provider=_providers)
