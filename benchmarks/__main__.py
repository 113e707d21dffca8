"""Run the benchmarks: `scripts/jailed python -m benchmarks --help`."""

import time

import click

from benchmarks import page, tables, turns
from benchmarks.fronts import FRONTS
from benchmarks.sections import SECTIONS, Plan
from tests.rig import in_jail


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--provider", "providers", multiple=True, type=click.Choice(turns.PROVIDERS))
@click.option("--front", "fronts", multiple=True, type=click.Choice(list(FRONTS)))
@click.option("-n", "rounds", default=Plan.rounds, type=click.IntRange(1), help="Turns each.")
@click.option("--peers", is_flag=True, help="On Claude Code, race every front and the peers.")
@click.option("--publish", is_flag=True, help="Put the figures in docs/performance.md.")
def main(
    sections: list[str],
    providers: list[str],
    fronts: list[str],
    rounds: int,
    peers: bool,
    publish: bool,
) -> None:
    """Measure the SECTIONS that are named, or all of them, and print their tables."""
    if not in_jail():
        raise click.UsageError("run it in the jail: `make bench`, or `scripts/jailed COMMAND`")
    if publish and (providers or fronts):
        raise click.UsageError("--publish takes whole sections, so no --provider or --front")
    plan = Plan(providers or Plan.providers, fronts or Plan.fronts, rounds, peers or publish)
    results = {}
    for name in sections or SECTIONS:
        began = time.monotonic()
        results[name] = SECTIONS[name](plan)
        click.echo(f"## {name} ({time.monotonic() - began:.0f} s)\n")
        click.echo(tables.TABLES[name](results[name]) + "\n")
        if publish:
            page.publish(name, results[name])
    click.echo(tables.targets(results))


if __name__ == "__main__":
    main()
