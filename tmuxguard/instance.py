"""Where one instance of tmuxguard keeps its files, and which tmux server is the user's."""

import os
import stat
import zlib
from collections.abc import Mapping
from pathlib import Path

lazy import platformdirs  # a tenth of a short command's time

from tmuxguard.core.errors import UnavailableError
from tmuxguard.version import VERSION

# A Unix socket's path is limited to 104 bytes on macOS, and our longest name takes 24.
_LONGEST_SOCKET_FOLDER = 78


class Instance:
    """A journal, a daemon and a tmux server of its own, all under `home`."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        chosen = home or os.environ.get("TMUXGUARD_HOME")
        self.chosen = bool(chosen)
        self.home = Path(os.path.realpath(Path(chosen or _platform_folder("state")).expanduser()))
        self.journal = self.home / "journal.sqlite"
        self.log = self.home / "daemon.log"
        self.lock = self.home / "daemon.lock"
        self.run = self.home / "run"
        if len(os.fsencode(self.run)) > _LONGEST_SOCKET_FOLDER:
            self.run = Path(f"/tmp/tmuxguard-{os.getuid()}-{zlib.crc32(bytes(self.home)):08x}")
        self.socket = self.run / "daemon.sock"
        self.tmux_socket = self.run / "tmux.sock"

    @property
    def config(self) -> Path:
        return (self.home if self.chosen else Path(_platform_folder("config"))) / "config.toml"

    def prepare(self) -> None:
        """Make the folders. Whoever can reach the sockets can run commands as the user."""
        try:
            for folder in (self.home, self.run):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            found = self.run.lstat()
            if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
                raise UnavailableError(f"{self.run} is not a folder of your own; remove it")
            if found.st_mode & 0o077:
                self.run.chmod(0o700)
        except OSError as error:
            raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from error


def _platform_folder(kind: str) -> str:
    return str(getattr(platformdirs, f"user_{kind}_dir")("tmuxguard"))


def user_server(name: str | None, path: str | None, env: Mapping[str, str]) -> str:
    """The socket of the user's tmux server, chosen as tmux chooses it. It need not exist."""
    if not path and not name:
        path = env.get("TMUX", "").partition(",")[0]
    folder = Path(env.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    return os.path.realpath(path or folder / (name or "default"))


def installation() -> tuple[str, str, float]:
    """This code's version, its place, and when it was installed there."""
    package = Path(__file__).with_name("__init__.py")
    try:
        installed = package.stat().st_ctime
    except OSError:
        installed = 0.0
    return VERSION, str(package), installed
