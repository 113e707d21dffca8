"""`python -m tests.soak`, inside the jail. It exits with 1 if there is any fault."""

import argparse
import sys
from pathlib import Path

from tests.rig import PROVIDERS, Bench, scratch_home
from tests.soak.run import EVERYONE, soak


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--agents", nargs="+", choices=PROVIDERS, default=PROVIDERS)
    parser.add_argument("--keep", type=Path, default="build/soak", help="for a failure's evidence")
    args = parser.parse_args()

    groups = [group for group in EVERYONE if group.provider in args.agents]
    with scratch_home(), Bench() as bench:
        report = soak(bench, groups, args.turns, args.seed, args.keep)
    print(*report.summary, sep="\n")
    for fault in report.faults:
        print(f"seed {args.seed}, {fault.subject}: {fault.why}")
    if report.faults:
        print(f"The journal's events, the model's log and the trials are in {args.keep}")
    return bool(report.faults)


if __name__ == "__main__":
    sys.exit(main())
