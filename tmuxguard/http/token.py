"""The bearer token. Whoever holds it can have an agent run commands as the user."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tmuxguard.core.errors import RefusedError, UnavailableError
from tmuxguard.instance import Instance

VARIABLE = "TMUXGUARD_TOKEN"


@dataclass(frozen=True)
class Token:
    source: str
    secret: bytes = field(repr=False)

    def admits(self, authorization: bytes) -> bool:
        scheme, _, given = authorization.partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.secret)


def find_token(instance: Instance) -> Token:
    if given := os.environ.get(VARIABLE):
        token = Token(f"${VARIABLE}", os.fsencode(given).strip())
    else:
        instance.prepare()
        path = instance.home / "http-token"
        try:
            if not path.exists():
                _make(path)
            token = Token(str(path), _read_private(path).strip())
        except OSError as error:
            raise UnavailableError(f"cannot use {path}: {error.strerror}") from error
    if not re.fullmatch(rb"[ -~]+", token.secret):
        raise RefusedError(f"{token.source} must hold a token: one line of printable ASCII")
    return token


def _make(path: Path) -> None:
    """The file appears whole or not at all, and of servers that start together the first wins."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def _read_private(path: Path) -> bytes:
    with path.open("rb") as file:
        found = os.fstat(file.fileno())
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise RefusedError(f"{path} is open to other users; remove it to get a new token")
        return file.read()
