"""A real sshd on loopback, with its own keys and config, behind a wire that a test can break."""

import getpass
import os
import select
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.rig.waiting import eventually

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
SSH = shutil.which("ssh")


def listener() -> socket.socket:
    """While nobody accepts, this is a host that never answers."""
    return socket.create_server(("127.0.0.1", 0))


def port(bound: socket.socket) -> int:
    return bound.getsockname()[1]


class Wire:
    """Carries TCP connections to a port."""

    def __init__(self, target: int) -> None:
        self.logins = 0
        self.refused = 0
        self.down = False
        self.deaf_after: int | None = None
        """Once a client has sent this many more bytes, nothing more comes back to it."""
        self._target, self._listener = target, listener()
        self._sockets: list[socket.socket] = []
        self._frozen: set[socket.socket] = set()
        self.port = port(self._listener)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        for end in list(self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def freeze(self) -> None:
        """The present connections stay open, and carry nothing."""
        self._frozen.update(self._sockets)

    def close(self) -> None:
        self.cut()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.down:
                    self.refused += 1
                    near.close()
                    continue
                self.logins += 1
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                threading.Thread(target=self._carry, args=(near, far), daemon=True).start()

    def _carry(self, near: socket.socket, far: socket.socket) -> None:
        with near, far, suppress(OSError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                if source is near and self.deaf_after is not None:
                    self.deaf_after -= len(data)
                    if self.deaf_after <= 0:
                        self.deaf_after = None
                        self._frozen.add(far)
                if source not in self._frozen:
                    (far if source is near else near).sendall(data)


@contextmanager
def sshd(folder: Path, env: dict[str, str]) -> Iterator[int]:
    """Gives the port. Logins get `env`, and a login script that prints without a last newline."""
    for key in ("host_key", "key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "login").write_text(
        'cd "$HOME"; echo "Welcome"; echo "no mail" >&2; printf \'{"result": 1}\\n\\377 50%%\'\n'
        'eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    with listener() as probe:
        number = port(probe)
    (folder / "sshd_config").write_text(
        f"""
        ListenAddress 127.0.0.1:{number}
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/key.pub
        PidFile none
        StrictModes no
        UsePAM no
        PermitUserRC no
        AcceptEnv TMUXGUARD_*
        SetEnv {" ".join(f'"{name}={value}"' for name, value in env.items())}
        ForceCommand /bin/sh {folder}/login
        """
    )
    if os.getuid() == 0 and Path("/run").is_dir():
        Path("/run/sshd").mkdir(exist_ok=True)  # otherwise made by the system's service
    log = folder / "sshd.log"
    log.touch()
    with subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            eventually(lambda: "listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield number
        finally:
            server.terminate()


def install_ssh(folder: Path, hosts: dict[str, int]) -> None:
    """Make `folder`/ssh, which knows these names for loopback ports, and reads nothing in ~."""
    host_key = (folder / "host_key.pub").read_text()
    (folder / "known_hosts").write_text(f"known {host_key}")
    (folder / "ssh_config").write_text(
        "".join(f"Host {name}\nPort {number}\n" for name, number in hosts.items())
        + f"""
        Host stranger
        HostKeyAlias stranger
        Host *
        HostName 127.0.0.1
        Port {next(iter(hosts.values()))}
        User {getpass.getuser()}
        HostKeyAlias known
        UserKnownHostsFile {folder}/known_hosts
        GlobalKnownHostsFile /dev/null
        IdentityFile {folder}/key
        IdentitiesOnly yes
        IdentityAgent none
        SendEnv TMUXGUARD_*
        RequestTTY force
        RemoteCommand echo only for logins
        """
    )
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {SSH} -F {folder}/ssh_config "$@"\n')
    (folder / "ssh").chmod(0o700)
