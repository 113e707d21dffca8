"""Text that an agent would run as one of its commands."""

from contextlib import suppress

import pytest

from tmuxguard import RefusedError
from tmuxguard.providers import get_provider


@pytest.mark.parametrize("provider", ["claude", "pi"])
@pytest.mark.parametrize("text", ["/review", "/speckit.plan the api", "/c++ fix"])
def test_a_custom_command_of_any_name_stays_text(provider, text):
    agent = get_provider(provider)
    assert not agent.defuse_headless(text).startswith("/")
    with suppress(RefusedError):
        assert not agent.defuse(text).startswith("/")


@pytest.mark.parametrize("provider", ["claude", "pi"])
def test_a_path_is_no_command(provider):
    assert get_provider(provider).defuse("/etc/app.conf is wrong") == "/etc/app.conf is wrong "


@pytest.mark.parametrize("provider", ["gemini", "opencode"])
@pytest.mark.parametrize("path", ["/tmp/a b.txt", "'/tmp/shot.png'", "./shot.png", "shot.png"])
def test_a_path_alone_is_kept_from_becoming_an_attachment(provider, path):
    defuse = get_provider(provider).defuse
    assert defuse(path)[0] in "\u200b\u2060"
    assert defuse(f"Look at {path}").startswith("Look")


@pytest.mark.parametrize("unseen", "\u200b\ufe0f\u034f\u3164\u2065\U000e0100\U0001107f", ids=ascii)
def test_what_claude_code_removes_hides_no_command(unseen):
    claude = get_provider("claude")
    for text in ("{}/clear", " {} /clear now", "{}exit", "ex{}it", "exit{}"):
        with pytest.raises(RefusedError):
            claude.defuse(text.format(unseen))
    assert claude.defuse(f"{unseen}!ls").startswith(" ")


@pytest.mark.parametrize(
    ("text", "arrives_as_written"),
    [
        ("/usr/bin/env is a path", True),
        ("./src/app.py fails when the list is empty", True),
        ("/home/me/My Documents", False),
        ("/home/me/Screenshot 2027-01-05 at 10.15.02.png", False),
        ("'/home/me/the notes of our last meeting'", False),
    ],
)
def test_a_sentence_that_begins_with_a_path_is_no_dropped_file(text, arrives_as_written):
    assert (get_provider("gemini").defuse(text).strip() == text) is arrives_as_written
