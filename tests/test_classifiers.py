"""Each provider's reading of the recorded screens, and of screens made from them."""

from dataclasses import replace
from pathlib import Path

import pytest

from tmuxguard.core.values import State, Status
from tmuxguard.core.witnesses import End
from tmuxguard.providers import get_provider
from tmuxguard.replay.screens import judge, load_screen
from tmuxguard.screen import read_capture

SCREENS = Path(__file__).parents[1] / "fixtures" / "screens"
RULE = "─" * 80
PATHS = {
    f"{path.parent.name}/{path.stem}": path
    for path in sorted(SCREENS.glob("*/*__*"))
    if path.suffix in (".ansi", ".txt")
}

# What a screen reads as where nothing on it tells the truth. Each table adds to the one before.
NEEDS_THE_TRANSCRIPT = {
    "codex/busy__v0.79.0-escape-ignored": "idle",
    "codex/busy__v0.79.0-streaming": "idle",
    "opencode/busy__looks-idle-after-enter": "idle",
    "pi/busy__looks-idle-before-settle": "idle",
}
NEEDS_THE_SIDECAR = NEEDS_THE_TRANSCRIPT | {
    "codex/blocked__dialog_deferred": "busy",
    "codex/busy__scrolled_up": "unknown",
    "codex/busy__v0.129.0-escape-ignored": "idle",
    "codex/busy__v0.129.0-streaming": "idle",
    "codex/busy__v0.152.0-escape-ignored": "idle",
    "codex/busy__v0.152.0-streaming": "idle",
    "pi/starting__slow-extension": "idle",
}
NEEDS_ITS_STYLES = NEEDS_THE_SIDECAR | {
    "claude/busy__streaming-with-draft": "draft",
    "claude/busy__v2.1.302-ansi-theme-with-draft": "draft",
    "claude/idle__ghost": "draft",
    "codex/unknown__other-subagent": "idle",
    "gemini/draft__v0.56.0-minimal": "unknown",
}


def labelled(*labels):
    return [name for name in PATHS if label_of(name) in labels]


def label_of(name):
    return name.partition("/")[2].partition("__")[0]


def provider_of(name):
    return get_provider(name.partition("/")[0])


def reading(name, saved):
    judgement = judge(provider_of(name), saved)
    return "draft" if judgement.state is State.IDLE and judgement.draft else judgement.state


def redrawn(screen, capture):
    return read_capture(
        capture,
        width=screen.width,
        cursor=screen.cursor,
        cursor_visible=screen.cursor_visible,
        title=screen.title,
    )


def verdict(name, *edits, plain=False, **changes):
    """The verdict on a recorded screen, after each (old, new) edit of its last such text."""
    screen = load_screen(PATHS[name]).screen
    capture = screen.text if plain else screen.capture
    for old, new in edits:
        before, found, after = capture.rpartition(old)
        assert found, f"{name} does not show {old!r}"
        capture = before + new + after
    screen = read_capture(capture) if plain else redrawn(screen, capture)
    return provider_of(name).classify(replace(screen, **changes))


@pytest.mark.parametrize("name", PATHS)
def test_a_recorded_screen_reads_as_labelled(name):
    assert reading(name, load_screen(PATHS[name])) == NEEDS_THE_TRANSCRIPT.get(name, label_of(name))


@pytest.mark.parametrize("name", PATHS)
def test_it_reads_so_without_its_sidecar(name):
    saved = load_screen(PATHS[name])
    bare = replace(saved, screen=read_capture(saved.screen.capture), sidecar={})
    assert reading(name, bare) == NEEDS_THE_SIDECAR.get(name, label_of(name))


@pytest.mark.parametrize("name", PATHS)
def test_it_reads_so_as_plain_text(name):
    saved = load_screen(PATHS[name])
    plain = replace(saved, screen=read_capture(saved.screen.text), sidecar={})
    assert reading(name, plain) == NEEDS_ITS_STYLES.get(name, label_of(name))


@pytest.mark.parametrize(
    "name", ["claude/idle__after-reply", "codex/idle__after_tools", "pi/idle__after-reply"]
)
def test_an_idle_screen_is_idle_under_any_title(name):
    assert verdict(name, title="build-host").state is State.IDLE


def test_only_another_conversations_screen_is_taken_for_one():
    others = {name for name in PATHS if verdict(name).other_conversation}
    assert others == {name for name in PATHS if "__other-" in name}


def test_a_draft_that_addresses_a_subagent_is_a_draft():
    shown = verdict("claude/idle__diff-panel", ("❯\xa0", "❯\xa0\x1b[0mMessage @mate…"))
    assert (shown.state, shown.draft) == (State.IDLE, "Message @mate…")


def test_the_diff_panel_is_no_part_of_the_conversation():
    name = "claude/idle__diff-panel"
    assert verdict(name).ending.reply == "written"
    assert verdict(name, ("line 8", "changed")).content == verdict(name).content


def test_geminis_hint_is_no_part_of_the_reply():
    assert verdict("gemini/idle__v0.45.2-minimal-after-reply").ending.reply == "Ran it."


def test_a_tip_over_geminis_activity_row_needs_no_rule_under_it():
    edit = (" Thinking... (esc to cancel, 4s)", "Tip: Clear your screen")
    assert verdict("gemini/busy__v0.56.0-minimal-no-spinner", edit, plain=True).state is State.BUSY


def test_a_title_at_rest_overrules_a_codex_turn_that_no_line_closes():
    assert verdict("codex/busy__v0.162.1-streaming", title="project").state is State.IDLE


def test_a_conversations_title_in_codexs_footer_is_not_a_hint():
    assert verdict("codex/idle__after_tools", ("Demo task", "esc to interrupt")).state is State.IDLE


def test_a_list_typed_into_codexs_unruled_composer_is_a_draft():
    typed = "\x1b[0m1. Yes\n  2. No\n  Press enter to confirm"
    edit = ("Ask Codex to do anything", typed)
    shown = verdict("codex/idle__v0.152.0-after-reply", edit, cursor=None, cursor_visible=None)
    assert (shown.state, shown.draft) == (State.IDLE, "1. Yes\n2. No\nPress enter to confirm")


def test_rules_in_pis_footer_are_not_its_composer():
    footer = f"{RULE}\nesc to interrupt\n{RULE}\n/tmp/demo/pi-app"
    shown = verdict("pi/idle__w80", ("/tmp/demo/pi-app", footer))
    assert (shown.state, shown.draft) == (State.IDLE, "")


@pytest.mark.parametrize("name", ["claude/idle__inline-fresh", "codex/idle__v0.152.0-fresh"])
def test_a_composer_left_above_a_shell_is_unknown(name):
    text = load_screen(PATHS[name]).screen.text
    assert provider_of(name).classify(read_capture(f"{text}\nme@host:~$")).state is State.UNKNOWN


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("claude/busy__tool", "✻ Scurrying… (10s · ↓ 10", "✢ Baking… (1m 2s · ↓ 99"),
        ("claude/busy__tool", "Start small", "Think big"),
        ("claude/busy__v2.0.77-tool", "\n     ctrl+b ctrl+b (twice) to run in background", ""),
        ("claude/idle__after-reply", "◐ medium · /effort", ""),
        ("claude/idle__background-shell", " · 1 shell still running", ""),
        ("codex/busy__tool_running", "◦ Working (1s", "• Thinking (1m 2s"),
        ("codex/idle__reply_quotes_status", "Moving from", "Coming\n    from"),
        ("codex/idle__background_terminal", "2 background terminals", "1 background terminal"),
        ("pi/busy__streaming", "⠹ Working", "⠋ Waiting"),
        ("pi/busy__v0.51.0-tool", " ⠇ Working...", ""),
    ],
)
def test_content_is_blind_to_spinners_clocks_tips_and_hints(name, old, new):
    assert verdict(name, (old, new), plain=True).content == verdict(name, plain=True).content


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("claude/busy__streaming-40", "word11"),
        ("claude/busy__tool", "$ sleep 3"),
        ("codex/busy__streaming", "word21"),
        ("pi/busy__streaming", "word14"),
    ],
)
def test_content_changes_with_new_text(name, last):
    more = verdict(name, (last, f"{last} x"), plain=True)
    assert more.content != verdict(name, plain=True).content


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("claude/idle__after-reply", Status.COMPLETED, "hi there"),
        ("claude/idle__v2.0.77-after-reply", Status.COMPLETED, "Hello there."),
        ("claude/idle__v2.1.257-error-400", Status.FAILED, "API Error: 400 scripted failure"),
        ("claude/idle__v2.1.128-error-400", Status.FAILED, "API Error: 400 {"),
        ("claude/idle__usage-limit", Status.FAILED, "Usage limit reached"),
        ("claude/idle__interrupted-tool", Status.INTERRUPTED, ""),
        ("claude/idle__v2.1.128-interrupted", Status.INTERRUPTED, ""),
        ("codex/idle__after_tools", Status.COMPLETED, "Done."),
        ("codex/idle__long_reply", Status.COMPLETED, "word444"),
        ("codex/idle__error_400", Status.FAILED, '{"error"'),
        ("codex/idle__v0.79.0-interrupted", Status.INTERRUPTED, ""),
        ("pi/idle__after-compaction", Status.COMPLETED, "Two."),
        ("pi/idle__recovered-after-error", Status.COMPLETED, "word0 word1 word2 word3 word4 Wh"),
        ("pi/idle__reply-imitates-busy", Status.COMPLETED, "Look:"),
        ("pi/idle__error-retries-exhausted", Status.FAILED, "Retry failed after 3"),
        ("pi/idle__interrupted-tool", Status.INTERRUPTED, ""),
    ],
)
def test_the_ending_is_the_last_turns(name, status, text):
    ending = verdict(name).ending
    assert ending.status is status
    assert (ending.reply or ending.error or "").startswith(text)


@pytest.mark.parametrize(
    ("name", "last", "echo"),
    [
        ("claude/idle__after-reply", "2:46 PM", "❯ API Error: why?"),
        ("claude/idle__v2.0.77-after-reply", "Hello there.", "❯ next\n  line"),
        ("codex/idle__after_tools", "Done.", "› next"),
        ("codex/idle__esc_hint", "14:49", "› next\nline"),
        ("pi/idle__v0.71.1-after-reply", "Hello there.", "\x1b[48;5;8m\n next\n\x1b[0m"),
    ],
)
def test_a_later_prompt_leaves_no_ending(name, last, echo):
    assert isinstance(verdict(name).ending, End)
    shown = verdict(name, (last, f"{last}\x1b[0m\n\n{echo}"), cursor=None)
    assert (shown.state, shown.ending) == (State.IDLE, None)


def test_a_screen_that_is_scrolled_up_to_an_earlier_reply_has_no_ending():
    bullet = ("  word552", "● word552")
    assert verdict("claude/idle__scrolled-up", bullet, plain=True).ending is None
    assert verdict("pi/idle__scrolled-up").ending is None
