"""One agent does a task, and another reviews the work until it approves.

    python examples/review.py claude "Add a health check" --reviewer codex

Both work in the current directory and keep their context from round to round.
"""

import argparse
import sys

from tmuxguard import Agent, Guard, Status

REVIEW = """Review the uncommitted changes here, and edit nothing. The task was: {task}
If they are good, end your reply with the word APPROVED. The author says:
{report}"""


def ask(agent: Agent, text: str) -> str:
    result = agent.send(text).wait(through_dialogs=True)  # answer them in `tmuxguard dash`
    if result.status is not Status.COMPLETED:
        sys.exit(f"{agent.name}: {result.status}: {result.error}")
    print(f"== {agent.name}\n{result.reply}", flush=True)
    return result.reply


def review(author: Agent, reviewer: Agent, task: str, rounds: int) -> bool:
    request = task
    for _ in range(rounds):
        verdict = ask(reviewer, REVIEW.format(task=task, report=ask(author, request)))
        if verdict.rstrip("*. \n").endswith("APPROVED") and "NOT APPROVED" not in verdict:
            return True
        request = f"Address this review:\n{verdict}"
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("provider")
    parser.add_argument("task")
    parser.add_argument("--reviewer", metavar="PROVIDER", help="by default, the author's")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with Guard() as guard:
        author = guard.start(args.provider, trust=True)
        reviewer = guard.start(args.reviewer or args.provider, trust=True)
        if not review(author, reviewer, args.task, args.rounds):
            sys.exit(f"not approved in {args.rounds} rounds; see `tmuxguard attach {author.name}`")
