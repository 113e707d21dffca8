"""Take an agent through a job's steps. Kill this at any moment, run it again, and it goes on.

    python examples/orchestrator.py claude upgrade "Bump the dependencies" "Fix what broke"

It keeps no state of its own. Each step has an idempotency key, and sending a key again gives the
turn that it gave before: finished, running or queued. So no step is typed twice.
"""

import argparse
import sys
import zlib

from tmuxguard import Guard, Status

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("provider")
parser.add_argument("job", help="names the agent and the keys; a new name starts afresh")
parser.add_argument("steps", nargs="+")
args = parser.parse_args()

with Guard() as guard:
    agent = guard.start(args.provider, name=args.job, reuse=True, trust=True)
    for number, step in enumerate(args.steps, 1):
        key = f"{args.job}/{number}/{zlib.crc32(step.encode()):x}"  # a corrected step is a new one
        turn = agent.send(step, idempotency_key=key)
        result = turn.wait(through_dialogs=True)  # answer them in `tmuxguard dash`
        print(f"{number}. {result.status}: {result.error or result.reply}", flush=True)
        if result.status is not Status.COMPLETED:
            sys.exit(result.status.exit_code)
