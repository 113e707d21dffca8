"""One pane: captures, and typing that tmux itself refuses unless the pane is as we saw it."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmuxguard.core.values import Hold
from tmuxguard.screen import Screen, read_capture
from tmuxguard.tmux.link import Link, LinkError, TmuxError, parse_version
from tmuxguard.tmux.syntax import all_of, command, equals, literal, sequence

_ABOUT = (
    "#{pane_height} #{pane_pid} #{pane_width} #{cursor_x} #{cursor_y} #{cursor_flag} "
    "#{pane_in_mode} #{pane_input_off} #{version} #{pane_current_command}"
)
_TYPED, _REFUSED = "typed", "refused"


@dataclass(frozen=True)
class Capture:
    screen: Screen
    obstacle: Hold | None
    command: str
    """What tmux calls the program in the foreground."""
    server: tuple[int, int]
    """Its version, which decides what flags work. After an upgrade, the client's is another."""


class Pane:
    def __init__(self, link: Link, pane_id: str, root_pid: int, scratch: Path) -> None:
        """`root_pid` tells this pane from one with the same id on a restarted server."""
        self.link, self.id, self.root_pid = link, pane_id, root_pid
        self._scratch = scratch
        self._buffer = f"tmuxguard-{link.token[:4]}{pane_id}"
        token = link.token
        self._capture = sequence(
            command("display-message", "-p", "-t", pane_id, f"{token} {_ABOUT}{token}#T"),
            command("capture-pane", "-p", "-e", "-N", "-t", pane_id),
        )

    async def capture(self) -> Capture:
        lines = await self.link.query(self._capture)
        try:
            # A user's hooks may print around our lines.
            at = next(n for n, line in enumerate(lines) if line.startswith(self.link.token))
            _, about, title = lines[at].split(self.link.token, 2)
            *numbers, version, program = about[1:].split(" ", 9)
            height, pid, width, x, y, visible, in_mode, input_off = map(int, numbers)
        except StopIteration, ValueError:
            raise TmuxError(f"tmux said nothing readable of pane {self.id}") from None
        if pid != self.root_pid:
            raise TmuxError(f"pane {self.id} now runs another program")
        text = "".join(f"{line}\n" for line in lines[at + 1 : at + 1 + height])
        screen = read_capture(
            text, width=width, cursor=(x, y), cursor_visible=bool(visible), title=title
        )
        obstacle = Hold.COPY_MODE if in_mode else Hold.INPUT_OFF if input_off else None
        return Capture(screen, obstacle, program, parse_version(version))

    async def history(self) -> list[str]:
        """Its text, with what has just scrolled off. Only for a pane whose program has gone."""
        return await self.link.run(command("capture-pane", "-p", "-J", "-S", "-50", "-t", self.id))

    async def paste(self, text: str, keys: Sequence[str], seen: Capture) -> bool:
        """Paste `text` in brackets, then press `keys`, all or nothing. Returns which.

        The text goes by a private file, so it shows in no process list and no log of tmux's.
        """
        with tempfile.NamedTemporaryFile(dir=self._scratch, suffix=".paste") as file:
            file.write(text.encode())
            file.flush()
            paste = command("paste-buffer", "-dpr", "-b", self._buffer, "-t", self.id)
            # Pasting into a dead pane crashes tmux 3.3, and in copy mode it loses the brackets.
            guarded = self._guarded(
                [*self._as_seen(seen), equals("pane_in_mode", 0)],
                sequence(paste, *self._keys(keys, seen)),
                otherwise=[command("delete-buffer", "-b", self._buffer)],
            )
            load = command("load-buffer", "-b", self._buffer, literal(file.name))
            try:
                return await self._type(sequence(load, guarded))
            except LinkError:
                raise
            except TmuxError:
                with suppress(TmuxError):  # a buffer left behind would be the user's next paste
                    await self.link.run(command("delete-buffer", "-b", self._buffer))
                raise

    async def press(self, keys: Sequence[str], seen: Capture, *, anywhere: bool = False) -> bool:
        """Press keys, given as the bytes that they send. Unless `anywhere`, the cursor must not
        have moved."""
        conditions = self._as_seen(seen, cursor=not anywhere)
        return await self._type(self._guarded(conditions, *self._keys(keys, seen)))

    async def _type(self, guarded: str) -> bool:
        """False only on tmux's word that it typed nothing: that is what makes a retry safe."""
        said = await self.link.run(guarded)
        if _TYPED not in said and _REFUSED not in said:
            raise TmuxError(f"tmux did not say whether it typed into pane {self.id}")
        return _TYPED in said

    def _keys(self, keys: Sequence[str], seen: Capture) -> list[str]:
        # send-keys would reach every synchronized pane, or be taken by copy mode. A paste is not.
        flags = "-drS" if seen.server >= (3, 7) else "-dr"  # -S: control bytes as they are
        typing = sequence(
            command("set-buffer", "-b", self._buffer, "--", "".join(keys)),
            command("paste-buffer", flags, "-b", self._buffer, "-t", self.id),
        )
        return [typing] if keys else []

    def _as_seen(self, seen: Capture, *, cursor: bool = True) -> list[str]:
        program = literal(seen.command).replace(",", "#,").replace("}", "#}")
        conditions = [
            equals("pane_dead", 0),
            equals("pane_input_off", 0),
            equals("pane_pid", self.root_pid),
            equals("pane_current_command", program),
        ]
        if cursor and seen.screen.cursor:
            x, y = seen.screen.cursor
            conditions += [equals("cursor_x", x), equals("cursor_y", y)]
        return conditions

    def _guarded(
        self, conditions: Sequence[str], *commands: str, otherwise: Sequence[str] = ()
    ) -> str:
        then = sequence(*commands, command("display-message", "-p", _TYPED))
        refusal = sequence(*otherwise, command("display-message", "-p", _REFUSED))
        return command("if", "-F", "-t", self.id, all_of(*conditions), then, refusal)
