"""The real agent CLIs, run with no account against a scripted model on loopback.

`script` is what a prompt can tell the model to do, `model` and `wire` serve it, and `agents`
points each agent at it. A `Bench` holds the model and a private tmux server; a `Driver` runs the
`tmuxguard` command on one. Agents run only inside `jail`.
"""

from tests.rig.agents import PROVIDERS
from tests.rig.bench import Bench
from tests.rig.driver import Driver
from tests.rig.isolation import in_jail, scratch_home
from tests.rig.waiting import alive, eventually, steady

__all__ = [
    "PROVIDERS",
    "Bench",
    "Driver",
    "alive",
    "eventually",
    "in_jail",
    "scratch_home",
    "steady",
]
