"""Run the benchmarks: `scripts/jailed python -m benchmarks --help`."""

from __future__ import annotations

import click

from benchmarks import turns
from benchmarks.fronts import FRONTS


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(["turns"]))
@click.option("--provider", "providers", multiple=True, type=click.Choice(turns.PROVIDERS))
@click.option("--front", "fronts", multiple=True, type=click.Choice(list(FRONTS)))
@click.option("-n", "rounds", default=20, type=click.IntRange(1))
def main(sections: list[str], providers: list[str], fronts: list[str], rounds: int) -> None:
    for provider in providers or turns.PROVIDERS:
        click.echo(f"{provider:18}  before   after  median     p99")
        for name, row in turns.measure(provider, fronts or ["library"], rounds).items():
            figures = (f"{row[key]:8.1f}" for key in ("before", "after", "median", "p99"))
            click.echo(f"{name:18}{''.join(figures)}")


main()
