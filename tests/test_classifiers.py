"""Each provider's reading of the recorded screens, and of screens made from them."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tmuxguard.core.dialogs import _gist
from tmuxguard.core.values import Dialog, DialogKind, State, Status
from tmuxguard.core.witnesses import End
from tmuxguard.providers import get_provider
from tmuxguard.replay.screens import judge, load_screen
from tmuxguard.screen import read_capture

SCREENS = Path(__file__).parents[1] / "fixtures" / "screens"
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


@pytest.mark.parametrize("name", labelled("blocked"))
def test_only_the_folder_trust_dialog_is_of_kind_trust(name):
    dialog = verdict(name).dialog
    is_trust = "trust" in name and "imitates" not in name
    assert (dialog is not None and dialog.kind is DialogKind.TRUST) == is_trust


PERMISSION, QUESTION, PLAN, TRUST, LOGIN, UPDATE, MENU = DialogKind
FEATURES = ("Auth", "Search", "Export", "Type something else", "Next")
CODEX_NO = "No, and tell Codex what to do differently (esc)"
DIALOGS = {
    "claude/blocked__behind-draft": Dialog(
        PERMISSION,
        "Do you want to proceed?",
        "Bash command\nRun a command\n\ntouch a.txt\n\n"
        "Rule Bash from project local settings says to ask.\n/permissions to update rules",
        ("Yes", "No"),
        selected=None,
    ),
    "claude/blocked__plan-40": Dialog(
        PLAN,
        "Would you like to proceed?",
        "Ready to code?\n\nPlan\n\n1. Add a greeting option\n2. Write the tests\n"
        "3. Update the README",
        ("Yes, and use auto mode", "Yes, manually approve edits", "Tell Claude what to change"),
        selected=0,
        text_option=2,
    ),
    "claude/blocked__questions-free-text-typed": Dialog(
        QUESTION, "Which licence?", "", ("MIT", "Apache", "BSD, 2 clauses"), 2, 2
    ),
    "claude/blocked__questions-multi-select-40": Dialog(
        QUESTION, "Which features do you want?", "Ticked: Search", FEATURES, 0, 3
    ),
    "claude/blocked__questions-multi-select-next": Dialog(
        QUESTION, "Which features do you want?", "", (*FEATURES[:3], "Dark mode", "Next"), 4, 3
    ),
    "claude/blocked__question-review-80": Dialog(
        QUESTION, "Submit answers", "Colour:  Red\nSize:    L", ("Submit answers", "Cancel"), 0
    ),
    "claude/blocked__trust-40": Dialog(
        TRUST,
        "Trust this folder?",
        "/tmp/demo/app-1\n\nFiles here can run code without\nasking.\nLearn more",
        ("No, exit", "Yes, I trust this folder"),
        selected=1,
    ),
    "claude/blocked__rewind": Dialog(MENU, "Rewind"),
    "codex/blocked__approval_40": Dialog(
        PERMISSION,
        "Would you like to run the following command?",
        "Environment: local\n\nReason: May I run this?\n\n$ touch x.txt",
        (
            "Yes, proceed (y)",
            "Yes, and don't ask again for commands that start with `touch x.txt` (p)",
            CODEX_NO,
        ),
        selected=0,
    ),
    "codex/blocked__patch_approval": Dialog(
        PERMISSION,
        "Would you like to make the following edits?",
        "Added new.txt (+1 -0)\n  1 +hello\n\n"
        "Description: Apply proposed file edits\nDestination: /tmp/demo/codex-app/new.txt",
        ("Yes, proceed (y)", "Yes, and don't ask again for these files (a)", CODEX_NO),
        selected=0,
    ),
    "codex/blocked__implement_plan": Dialog(
        PLAN,
        "Implement this plan?",
        "Proposed Plan\n\n# Plan\n\n• step one",
        ("Yes, implement this plan", "Yes, clear context and implement", "No, stay in Plan mode"),
        selected=0,
    ),
    "codex/blocked__question_notes_typed": Dialog(
        QUESTION, "Which licence?", "Question 2/2", ("MIT", "Apache", "None of the above"), None, 2
    ),
    "codex/blocked__v0.162.1-resume-picker": Dialog(MENU, "Resume a previous session"),
    "opencode/blocked__v1.0.152-inline-permission": Dialog(
        PERMISSION,
        "Permission required",
        "# Run it\n\n$ touch a.txt; python3 -c 'import time; time.sleep(3)'",
    ),
    "pi/blocked__extension-confirm": Dialog(
        PERMISSION, "Run this command?", "echo approved", ("Yes", "No"), 0
    ),
    "pi/blocked__extension-select-w40": Dialog(
        QUESTION, "Which database?", "", ("Postgres", "SQLite", "MySQL"), 0
    ),
    "pi/blocked__extension-input": Dialog(
        QUESTION, "Name the branch", "", ("Type something",), 0, 0
    ),
    "pi/blocked__extension-editor": Dialog(MENU, "Edit the message"),
    "pi/blocked__tree-picker": Dialog(MENU, "Session Tree"),
}


@pytest.mark.parametrize("plain", [False, True], ids=["styled", "plain"])
@pytest.mark.parametrize("name", DIALOGS)
def test_a_dialog_is_read_exactly(name, plain):
    assert verdict(name, plain=plain).dialog == DIALOGS[name]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude/blocked__api-key", LOGIN),
        ("claude/blocked__bash-imitates-trust", PERMISSION),
        ("claude/blocked__bypass-warning", MENU),
        ("claude/blocked__login-menu", LOGIN),
        ("claude/blocked__model-picker", MENU),
        ("codex/blocked__approval_imitates_trust", PERMISSION),
        ("codex/blocked__hooks_review", MENU),
        ("codex/blocked__login_40", LOGIN),
        ("codex/blocked__update", UPDATE),
        ("pi/blocked__model-picker", MENU),
    ],
)
def test_a_dialogs_kind(name, kind):
    assert verdict(name).dialog.kind is kind


def test_a_command_taller_than_the_pane_can_still_be_answered():
    dialog = verdict("claude/blocked__bash-taller-than-pane").dialog
    assert (dialog.kind, dialog.options, dialog.selected) == (PERMISSION, ("Yes", "No"), 1)


@pytest.mark.parametrize(
    "name", ["codex/blocked__approval_list_scrolled", "codex/blocked__approval_33"]
)
def test_a_list_whose_first_option_has_scrolled_off_cannot_be_answered_by_number(name):
    dialog = verdict(name).dialog
    assert (dialog.kind, dialog.selected) == (PERMISSION, None)


def test_a_question_that_asks_for_trust_is_a_question():
    edits = [("Which colour?", "Trust this folder?"), ("2. Blue", "2. No, exit")]
    assert verdict("claude/blocked__question-120", *edits, plain=True).dialog.kind is QUESTION


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("claude/blocked__bash-imitates-trust", "❯"),
        ("claude/blocked__edit-diff-40", "❯"),
        ("claude/blocked__model-picker", "❯"),
        ("claude/blocked__onboarding-theme", "❯"),
        ("claude/blocked__plan-40", "❯"),
        ("claude/blocked__questions-multi-select-40", "❯"),
        ("claude/blocked__trust", "❯"),
        ("codex/blocked__approval_imitates_trust", "›"),
        ("codex/blocked__patch_approval", "›"),
        ("codex/blocked__question_40", "›"),
        ("codex/blocked__v0.79.0-trust", "›"),
        ("pi/blocked__project-trust", "→"),
    ],
)
def test_only_selected_changes_as_the_mark_moves(name, mark):
    lines = load_screen(PATHS[name]).screen.text.split("\n")
    first = verdict(name, plain=True).dialog
    y = max(y for y, line in enumerate(lines) if line.lstrip().startswith(mark))
    column, lines[y] = lines[y].index(mark), lines[y].replace(mark, " ")
    for n, label in enumerate(first.options[1:], 1):
        starts = re.compile(rf" +(\d\. )?(\[.\] )?{re.escape(label[:12])}")
        y = next(below for below in range(y + 1, len(lines)) if starts.match(lines[below]))
        moved = [*lines[:y], lines[y][:column] + mark + lines[y][column + 1 :], *lines[y + 1 :]]
        dialog = provider_of(name).classify(read_capture("\n".join(moved))).dialog
        assert dialog == replace(first, selected=n)
    assert len(first.options) > 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("claude/blocked__edit-diff", "claude/blocked__edit-diff-40"),
        ("claude/blocked__plan", "claude/blocked__plan-feedback"),
        ("claude/blocked__questions-step-3", "claude/blocked__questions-free-text-typed"),
        (
            "claude/blocked__questions-step-2-multi-select",
            "claude/blocked__questions-multi-select-next",
        ),
        ("codex/blocked__questions_step_2", "codex/blocked__question_notes_typed"),
        ("pi/blocked__extension-input", "pi/blocked__extension-input-typed"),
    ],
)
def test_a_dialog_stays_the_same_one_through_typing_and_resizing(before, after):
    assert _gist(verdict(before).dialog) == _gist(verdict(after).dialog)


RULE = "─" * 80


def claude(text):
    return get_provider("claude").classify(read_capture(text))


def test_claudes_plain_no_to_leaving_plan_mode_takes_no_text():
    dialog = claude(
        f"❯ go\n\n{RULE}\n   Exit plan mode?\n\n   Claude wants to exit plan mode\n\n"
        "   ❯ 1. Yes, and switch to default (ask each time) for this session\n     2. No\n\n"
        "   enter to confirm · esc to cancel"
    ).dialog
    assert (dialog.kind, dialog.options[1], dialog.text_option) == (PLAN, "No", None)


def test_claudes_usage_limit_menu_is_a_menu():
    dialog = claude(
        f"❯ go\n  ⎿  You've hit your limit\n\n{RULE}\n  What do you want to do?\n\n"
        "  ❯ 1. Stop and wait for limit to reset\n    2. Upgrade your plan\n\n"
        "  Enter to confirm · Esc to cancel"
    ).dialog
    options = ("Stop and wait for limit to reset", "Upgrade your plan")
    assert dialog == Dialog(MENU, "What do you want to do?", "", options, 0)


def test_claudes_older_question_has_a_rule_between_its_options():
    dialog = claude(
        f"{RULE}\n←  ☐ Parts  ✔ Submit  →\n\nWhich parts?\n\n  1. [ ] Docs\n"
        f"  2. [ ] Type something\n     Submit\n{RULE}\n❯ 3. Chat about this\n\nEnter to select"
    ).dialog
    options = ("Docs", "Type something", "Submit", "Chat about this")
    assert dialog == Dialog(QUESTION, "Which parts?", "", options, selected=3, text_option=1)


@pytest.mark.parametrize(
    "survey",
    [
        "● How is Claude doing this session? (optional)\n  1: Bad   2: Fine   3: Good   0: Dismiss",
        "●How is Claude doing this session?\n  (optional)\n  1: Bad  2: Fine 3: Good 0:\n  Dismiss",
    ],
    ids=["wide", "narrow"],
)
def test_claudes_survey_is_neither_a_dialog_nor_the_reply(survey):
    name = "claude/idle__after-reply"
    shown = verdict(name, ("2:46 PM\n", f"2:46 PM\n\n{survey}\n"), plain=True)
    assert shown == verdict(name, plain=True)


@pytest.mark.parametrize(
    "name", ["claude/idle__after-reply", "codex/idle__after_tools", "pi/idle__after-reply"]
)
def test_an_idle_screen_is_idle_under_any_title(name):
    assert verdict(name, title="build-host").state is State.IDLE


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


def test_a_title_that_gemini_cli_has_left_at_working_lapses(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    title = get_provider("gemini").signals(SimpleNamespace(started=0))

    def runs(label, seconds):
        name = next(name for name in labelled(label) if name.startswith("gemini/"))
        title.see(replace(load_screen(PATHS[name]).screen, title="✦  Working… (app)"))
        now[0] += seconds
        title.poll()
        return title.current.running

    said = [runs("busy", 60), runs("idle", 9), runs("idle", 2), runs("busy", 0)]
    assert said == [True, True, False, True]
