"""Cursor's transcript has no times, and its `--resume` never fails: both need care."""

import hashlib
import json
import os
import time

import pytest

from tests.reading import Reading
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import Activity, Conversation, End, Prompt
from tmuxguard.providers import get_provider
from tmuxguard.providers.transcript import Search
from tmuxguard.testing.conformance import FakeProcess

cursor = get_provider("cursor")
ENDED = '{"type": "turn_ended", "status": "success"}\n'
DONE = End(Status.COMPLETED)


def said(role, text):
    text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
    content = [{"type": "text", "text": text}]
    return json.dumps({"role": role, "message": {"content": content}}) + "\n"


def replied(text):
    return End(Status.COMPLETED, text, firm=False)


HISTORY = said("user", "go") + said("assistant", "old")


@pytest.fixture
def chat(tmp_path):
    path = tmp_path / ".cursor/projects/work-my-app/agent-transcripts/c1/c1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(HISTORY + ENDED)
    os.utime(path, (1000, 1000))
    return path


@pytest.fixture
def transcript(tmp_path, chat):
    return Reading(cursor, FakeProcess("/work/my.app", {"HOME": str(tmp_path)}))


def search(text="go"):
    return Search(time.time() - 1, text, None)


def test_an_old_turn_with_the_same_text_is_not_replayed(chat, transcript):
    assert transcript.read(search()) == []
    chat.write_text(HISTORY + ENDED)
    assert transcript.read(search()) == []
    chat.write_text(HISTORY + ENDED + said("user", "go"))
    assert transcript.read(search()) == [Conversation("c1", str(chat)), Prompt("go")]


def test_a_rewritten_file_gives_only_what_is_new(chat, transcript):
    second = said("user", "go") + said("assistant", "two")
    chat.write_text(HISTORY + second + ENDED)
    assert transcript.read(search())[1:] == [Prompt("go"), replied("two"), DONE]
    chat.write_text("")
    assert transcript.read(None) == []
    chat.write_text(HISTORY + second + said("user", "more") + ENDED)
    assert transcript.read(None) == [Prompt("more"), DONE]


def test_a_subagents_file_is_never_tied(chat, transcript):
    (chat.parent / "subagents").mkdir()
    (chat.parent / "subagents/s1.jsonl").write_text(said("user", "look"))
    assert transcript.read(search("look")) == []


def test_a_resumed_headless_run_does_not_end_on_the_turn_before(chat, transcript):
    transcript.reader.follow("c1", time.time())
    assert transcript.read(None) == [Conversation("c1", str(chat))]
    chat.write_text(HISTORY + ENDED + said("user", "more") + ENDED)
    assert transcript.read(None) == [Prompt("more"), DONE]


def test_only_a_chat_that_has_a_conversation_is_resumed(tmp_path):
    workspace = hashlib.md5(str(tmp_path.resolve()).encode()).hexdigest()
    for name, has in (("full", True), ("empty", False)):
        (folder := tmp_path / ".cursor/chats" / workspace / name).mkdir(parents=True)
        (folder / "meta.json").write_text(json.dumps({"hasConversation": has}))
    env = {"HOME": str(tmp_path)}
    assert cursor.headless([], "full", env, str(tmp_path)).argv[-2:] == ["--resume", "full"]
    for name in ("empty", "unknown"):
        with pytest.raises(RefusedError, match="no conversation"):
            cursor.headless([], name, env, str(tmp_path))


@pytest.mark.parametrize(
    ("title", "activity"),
    [
        ("Cursor Agent", Activity.SILENT),
        ("Get - Ready for the launch", Activity.SILENT),
        ("Fix - it - ✅ Ready (worktree)", Activity.RESTING),
        ("Fix - ⌨️ Running shell command", Activity.WORKING),
        ("Fix - Working ...", Activity.WORKING),
        ("Fix - 🔐 Waiting for confirmation", Activity.ASKING),
        ("Fix - 🔄 Reconnecting", Activity.SILENT),
    ],
)
def test_the_title_is_a_signal_only_with_a_known_label(title, activity):
    assert cursor.saved_signal({"title": title}).activity is activity
