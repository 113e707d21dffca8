"""What every provider must do, as tests. Subclass `Conformance` in a module that pytest collects.

    class TestMine(Conformance):
        provider = get_provider("mine")
        screens = Path("screens")

None of them runs the agent.
"""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.text import clean_prompt, squash
from tmuxguard.core.values import State, Status
from tmuxguard.core.witnesses import Conversation, End, Progress
from tmuxguard.providers import all_providers
from tmuxguard.providers.base import Provider
from tmuxguard.providers.jsonl import Lines
from tmuxguard.providers.transcript import Search
from tmuxguard.replay.screens import SavedScreen, judge, load_screen
from tmuxguard.screen import read_capture

_NO_AGENT = (
    "",
    "$ ",
    "❯ ",
    "> ",
    "user@host:~/app$ make\nmake: Nothing to be done.\nuser@host:~/app$ ",
    ">>> print(1)\n1\n>>> ",
    "~\n~\n~\n-- INSERT --",
)
_PLAIN_TEXTS = ("Add tests", "a;", "--help", "two\n\nparagraphs", "ends in \\", "naïve 日本語")
_RISKY_TEXTS = ("/quit", " /quit", "!touch x", "exit", "see @file", "\u200b/quit", "/", "@")
_ODD_VALUES: tuple[Any, ...] = (None, 7, "text", [], [None], {}, {"type": []})
_AN_ID = "0b6f1c1e-7d52-4c0a-9a53-5f1f6a1d2c34"


@dataclass
class FakeProcess:
    """An agent's process, for testing a transcript or a signal without one."""

    cwd: str
    env: Mapping[str, str]
    pid: int = 1
    started: float = 0.0
    files: list[Path] = field(default_factory=list)

    def open_files(self) -> list[Path]:
        return self.files


def read_records(path: Path) -> list[Json]:
    return list(Lines().feed(path.read_bytes()))


def damaged(value: Any) -> Iterator[Any]:
    """The JSON value, with each part of it in turn left out or replaced by something else."""
    yield from _ODD_VALUES
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from ({**value, key: other} for other in damaged(inner))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in damaged(value[0]))


def with_damaged_numbers(record: Json, but: Collection[str]) -> Iterator[Json]:
    """The record, with each count or time, and each object of them, left out or replaced."""
    for key, value in record.items():
        if key not in but and _is_numbers(value):
            yield {name: kept for name, kept in record.items() if name != key}
            yield from ({**record, key: other} for other in _ODD_VALUES)
        if isinstance(value, dict):
            yield from ({**record, key: other} for other in with_damaged_numbers(value, but))


def _is_numbers(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_is_numbers, value.values()))
    return type(value) in (int, float)


class Conformance:
    provider: Provider
    screens: Path | None = None
    """A folder of `LABEL__name.ansi`. LABEL is a state, such as idle or blocked, or draft."""
    misleading: Collection[str] = ()
    """The screens, by name, that even with their sidecars do not show what their labels say."""
    streams: Path | None = None
    """A folder of `name.jsonl`, each the standard output of one headless run."""
    telling_numbers: Collection[str] = ()
    """The keys of any numbers in a stream that say how the turn ended, such as an exit code."""

    def test_it_is_found_under_a_plain_name(self) -> None:
        name = self.provider.name
        assert re.fullmatch(r"[a-z][a-z0-9-]*", name), f"{name!r} is awkward on a command line"
        assert type(all_providers().get(name)) is type(self.provider), "it has no entry point"

    def test_it_alone_recognises_what_it_launches(self) -> None:
        argv = self.provider.launch(["--an-option"]).argv
        assert "--an-option" in argv, "the user's arguments are dropped"
        providers = {**all_providers(), self.provider.name: self.provider}
        found = [name for name, provider in providers.items() if provider.recognise(argv)]
        assert found == [self.provider.name], f"{argv} is recognised by {found}"

    def test_it_recognises_no_program_that_merely_names_it(self) -> None:
        name = self.provider.executable
        for argv in ([], [""], ["node"], ["-bash"], ["vim", name], ["node", "app.js", name]):
            assert not self.provider.recognise(argv), f"{argv} is taken for the agent"

    def test_a_screen_without_the_agent_is_never_idle(self) -> None:
        for text in _NO_AGENT:
            assert self.provider.classify(read_capture(text)).state is not State.IDLE, repr(text)

    def test_any_screen_gets_a_verdict(self) -> None:
        for unit in (*" ─▀▄│┃╹→>❯●(1a·", "1. ", "esc  ", "A ", "\n", "─\n", "│ ", "┃\n"):
            for text in (unit * 2000, f"{unit * 2000}x\n" * 3):
                assert self.provider.classify(read_capture(text)).why
        for saved in self._screens():
            rows = saved.screen.capture.split("\n")
            for cut in range(len(rows)):
                for part in (rows[:cut], rows[cut:]):
                    assert self.provider.classify(read_capture("\n".join(part))).why

    def test_each_screen_is_read_as_it_is_labelled(self) -> None:
        wrong = {}
        for saved in self._screens():
            judged = judge(self.provider, saved)
            read = "draft" if judged.state is State.IDLE and judged.draft else judged.state
            name = saved.path.stem
            if not name.startswith(f"{read}__") and name not in self.misleading:
                wrong[name] = f"{read}: {judged.why}"
        assert not wrong, wrong

    def test_each_option_of_a_dialog_can_be_reached(self) -> None:
        for saved in self._screens():
            verdict = self.provider.classify(saved.screen)
            if not (dialog := verdict.dialog):
                continue
            options = range(len(dialog.options))
            assert verdict.state is State.BLOCKED, saved.path
            assert {dialog.selected, dialog.text_option} <= {None, *options}, saved.path
            for option in options if dialog.selected is not None else ():
                moves = bool(self.provider.move_keys(dialog, option))
                assert moves == (option != dialog.selected), saved.path

    def test_defusing_keeps_every_word_or_refuses(self) -> None:
        for text in (*_PLAIN_TEXTS, *_RISKY_TEXTS):
            try:
                pasted = self.provider.defuse(text)
            except RefusedError:
                assert text in _RISKY_TEXTS, f"{text!r} is refused"
            else:
                # The transcript is tied by comparing prompts in this way.
                assert squash(clean_prompt(pasted)) == squash(text), f"{text!r} became {pasted!r}"

    def test_a_headless_run_is_no_agent_to_talk_to(self, tmp_path: Path) -> None:
        with suppress(RefusedError):
            argv = self._headless(None, tmp_path)
            assert "--an-option" in argv, "the user's arguments are dropped"
            assert not self.provider.recognise(argv), f"{argv} would be adopted"

    def test_a_conversation_is_resumed_or_refused(self, tmp_path: Path) -> None:
        with suppress(RefusedError):
            assert _AN_ID in " ".join(self._headless(_AN_ID, tmp_path)), "the id is dropped"

    def test_a_stream_names_its_conversation_before_it_ends(self) -> None:
        for path in self._streams():
            parser = self.provider.stream_parser()
            kinds = [type(mark) for record in read_records(path) for mark in parser.feed(record)]
            if Conversation in kinds and End in kinds:
                assert kinds.index(Conversation) < kinds.index(End), path
            assert kinds, f"{path} gives no marks"

    def test_damage_to_a_streams_numbers_costs_neither_its_end_nor_its_reply(self) -> None:
        for path in self._streams():
            records = read_records(path)
            expected = self._ending(records)
            for n, record in enumerate(records):
                for other in with_damaged_numbers(record, self.telling_numbers):
                    ending = self._ending([*records[:n], other, *records[n + 1 :]])
                    assert ending == expected, f"{path} ends otherwise with {other}"

    def test_in_an_empty_home_no_witness_speaks_or_writes(self, tmp_path: Path) -> None:
        process = FakeProcess(str(tmp_path), {"HOME": str(tmp_path)})
        transcript, signals = self.provider.transcript(process), self.provider.signals(process)
        for text in ("Add tests", None):
            found = list(transcript.recent(Search(time.time() - 5, text, None, ["Add tests"])))
            assert found == [], found
        assert transcript.named() is None
        signals.hear(b"\xff\x1b]0;title\x07\x1b]7501;")
        signals.see(read_capture("$ "))
        signals.poll()
        signals.miss()
        assert not signals.current.running, signals.current
        assert not list(tmp_path.iterdir()), "it wrote to the agent's home"

    def _headless(self, resume: str | None, home: Path) -> list[str]:
        return self.provider.headless(["--an-option"], resume, {"HOME": str(home)}, str(home)).argv

    def _ending(self, records: list[Json]) -> tuple[Status | None, str | None]:
        parser = self.provider.stream_parser()
        marks = [mark for record in records for mark in parser.feed(record)]
        ends = [mark.status for mark in marks if isinstance(mark, End)]
        replies = [mark.reply for mark in marks if isinstance(mark, End | Progress) and mark.reply]
        return ends[-1] if ends else None, replies[-1] if replies else None

    def _screens(self) -> list[SavedScreen]:
        return [load_screen(path) for path in _files(self.screens, "*__*.ansi")]

    def _streams(self) -> list[Path]:
        return _files(self.streams, "*.jsonl")


def _files(folder: Path | None, pattern: str) -> list[Path]:
    paths = sorted(folder.glob(pattern)) if folder else []
    assert paths or not folder, f"{folder} holds no {pattern}"
    return paths
