"""`python -m tmuxguard.daemon`: make sure that a daemon runs, and return when it answers.

Standard output then closes, after a line that says why if no daemon could start. Of several that
start at once, the one that gets the lock serves.
"""

import fcntl
import logging
import logging.handlers
import os
import resource
import socket
import sys
import time
from contextlib import suppress
lazy import asyncio

from tmuxguard.core.errors import GuardError, UnavailableError
from tmuxguard.instance import Instance
lazy from tmuxguard.daemon.main import serve

_LAST_DAEMON_LEAVES_WITHIN = 30.0
_LOG_BYTES = 1 << 20
_DESCRIPTORS = 4096


def _take_lock(instance: Instance) -> bool:
    """False if another daemon serves. The lock is held until this process ends."""
    lock = os.open(instance.lock, os.O_CREAT | os.O_RDWR, 0o600)
    deadline = time.monotonic() + _LAST_DAEMON_LEAVES_WITHIN
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(instance.socket)) == 0:
                return False
        time.sleep(0.01)
    raise UnavailableError(f"another process holds {instance.lock} and does not answer")


def _run(instance: Instance) -> None:
    def ready() -> None:
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1)
        os.dup2(quiet, 2)
        os.close(quiet)

    log = logging.handlers.RotatingFileHandler(instance.log, maxBytes=_LOG_BYTES, backupCount=1)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(name)s: %(message)s")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each agent takes two descriptors
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS)), hard))
    asyncio.run(serve(instance, ready))


def main() -> None:
    if os.fork():  # so that the caller has no child to collect
        os._exit(0)
    os.umask(0o077)
    instance = Instance()
    try:
        instance.prepare()
        if _take_lock(instance):
            _run(instance)
    except Exception as error:
        if logging.root.handlers:
            logging.getLogger(__package__).exception("the daemon failed")
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        sys.exit(str(error) if isinstance(error, GuardError | OSError) else repr(error))


if __name__ == "__main__":
    main()
