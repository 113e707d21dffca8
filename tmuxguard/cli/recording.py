"""`record` and `replay`."""

import signal
from pathlib import Path

import click

from tmuxguard.cli.common import emit, emit_json, example, guard, json_option, note
from tmuxguard.client.describing import one_line
from tmuxguard.core.codec import fields_of
from tmuxguard.core.errors import GuardError, RefusedError
from tmuxguard.core.events import Blocked, Completion, Event, StateChanged, TurnQueued
lazy from tmuxguard.providers import get_provider
lazy from tmuxguard.replay.cast import is_cast
lazy from tmuxguard.replay.files import read_text
lazy from tmuxguard.replay.player import Replay
lazy from tmuxguard.replay.screens import judge, load_screen, pick_provider
lazy from tmuxguard.replay.taping import Taping

_SCREEN_SUFFIXES = (".ansi", ".txt")
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command(epilog=example("record api bug.cast", "record api idle.ansi"))
@click.argument("agent")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def record(agent: str, file: Path) -> None:
    """Save what is observed of an agent, until Ctrl-C or its exit.

    FILE is an asciicast, for `replay` or `asciinema play`. If it ends in .ansi or .txt, it is one
    screen, with a .json beside it. It holds the screen's text: read it before you share it.
    """
    taping = Taping(guard(), agent)
    if file.suffix.lower() in _SCREEN_SUFFIXES:
        sidecar = taping.screen(file)
        note(
            f"Saved {file} and {sidecar}. It holds the screen's text: read it before you share it."
        )
        return

    def finish(*_: object) -> None:
        for number in _ENDING_SIGNALS:  # a second signal does not wait
            signal.signal(number, signal.default_int_handler)
        if not taping.finish():
            raise KeyboardInterrupt

    def began() -> None:
        note(
            f"Recording {taping.agent.name} to {file} until Ctrl-C. The file holds the screen's"
            " text, prompts and replies: read it before you share it."
        )

    for number in _ENDING_SIGNALS:
        if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            signal.signal(number, finish)
    taping.run(file, began)


@click.command(epilog=example("replay bug.cast", "replay --json --provider demo screens/*.ansi"))
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--provider", metavar="P", help="Whose screens these are, if the files do not say.")
@json_option
def replay(files: tuple[str, ...], provider: str | None, as_json: bool) -> None:
    """Judge saved screens, or give the events that recordings lead to. Needs no tmux or daemon.

    A screen is the output of `tmux capture-pane -p`, best with -e. A file that cannot be judged is
    reported, the others are still judged, and the exit status is 2.
    """
    if provider:
        get_provider(provider)
    refused = False
    for file in files:
        try:
            text = read_text(Path(file))
            if is_cast(Path(file), text):
                _replay_recording(file, text, provider, as_json=as_json, label=len(files) > 1)
            else:
                _replay_screen(file, text, provider, as_json=as_json)
        except GuardError as error:
            refused, named = True, f" {Path(file)}" in f" {error}" and Path(file).suffix
            note(f"tmuxguard: {error}" if named else f"tmuxguard: {file}: {error}")
    if refused:
        raise SystemExit(RefusedError.exit_code)


def _replay_screen(file: str, text: str, name: str | None, *, as_json: bool) -> None:
    saved = load_screen(file, text=text)
    provider = pick_provider(saved, name)
    found = judge(provider, saved)
    if as_json:
        more = {"provider": provider.name, "why": found.why, "dialog": found.verdict.dialog}
        emit_json({"file": file, "state": found.state, "draft": found.draft} | more)
    else:
        draft = ", with a draft" if found.draft else ""
        emit(f"{file}: {found.state}{draft} ({provider.name}: {one_line(found.why)})")


def _replay_recording(
    file: str, text: str, provider: str | None, *, as_json: bool, label: bool
) -> None:
    recording, count = Replay(file, provider, text=text), 0
    for event in recording:
        count += 1
        if as_json:
            emit_json(fields_of(event) | ({"file": file} if label else {}))
        else:
            seconds = event.time - recording.began
            emit(f"{seconds:9.3f}  {event.type:18}  {event.turn or '':14}  {_gist(event)}".rstrip())
    if not as_json:
        emit(f"{file}: {count} events in {recording.seconds:.1f} s")
    if recording.cut_off:
        note(f"tmuxguard: {file} was cut off, and has been replayed as far as it goes")


def _gist(event: Event) -> str:
    match event:
        case StateChanged():
            return event.state
        case TurnQueued():
            return one_line(event.prompt)
        case Blocked():
            return one_line(event.dialog.question)
        case Completion():
            said = one_line(event.error or event.reply)
            return f"{event.status} ({', '.join(event.evidence)}) {said}"
    return ""
