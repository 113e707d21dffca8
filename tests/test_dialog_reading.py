"""What each provider reads of a dialog: its kind, question, options and identity."""

import re
from dataclasses import replace

import pytest

from tests.test_classifiers import PATHS, RULE, labelled, provider_of, verdict
from tmuxguard.core.dialogs import _gist
from tmuxguard.core.values import Dialog, DialogKind
from tmuxguard.providers import get_provider
from tmuxguard.replay.screens import load_screen
from tmuxguard.screen import read_capture


@pytest.mark.parametrize("name", labelled("blocked"))
def test_only_the_folder_trust_dialog_is_of_kind_trust(name):
    dialog = verdict(name).dialog
    is_trust = "trust" in name and "imitates" not in name
    assert (dialog is not None and dialog.kind is DialogKind.TRUST) == is_trust


PERMISSION, QUESTION, PLAN, TRUST, LOGIN, UPDATE, MENU = DialogKind
FEATURES = ("Auth", "Search", "Export", "Type something else", "Next")
CODEX_NO = "No, and tell Codex what to do differently (esc)"
SERVER, BUTTONS = "MCP server “tiny” requests your input", ("Accept", "Decline")
DIALOGS = {
    "claude/blocked__behind-draft": Dialog(
        PERMISSION,
        "Do you want to proceed?",
        "Bash command\nRun a command\n\ntouch a.txt\n\n"
        "Rule Bash from project local settings says to ask.\n/permissions to update rules",
        ("Yes", "No"),
        selected=None,
    ),
    "claude/blocked__diff-panel": Dialog(
        PERMISSION,
        "Do you want to proceed?",
        "Bash command\nRun a command\n\ntouch approved\n\n"
        "Rule Bash from project local settings says to ask.\n/permissions to update rules",
        ("Yes", "No"),
        selected=0,
    ),
    "claude/blocked__mcp-form-bare": Dialog(QUESTION, "Deploy?", SERVER, BUTTONS, 1),
    "claude/blocked__mcp-form-text": Dialog(
        QUESTION, "Deploy?", SERVER, ("note", *BUTTONS, "Type something"), 3, 3
    ),
    "claude/blocked__mcp-form-fields": Dialog(
        QUESTION, "Deploy?", SERVER, ("note", "sure", "env", *BUTTONS), 2
    ),
    "codex/blocked__mcp_form_bare": Dialog(
        QUESTION, "Deploy?", "Field 1/1", ("Allow", "Deny", "Cancel"), 0
    ),
    "codex/blocked__mcp_form_text": Dialog(
        QUESTION, "Deploy?", "Field 1/2\nServer: tiny\n\nnote", ("Type something",), 0, 0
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
        ("claude/blocked__mcp-approval", PERMISSION),
        ("claude/blocked__model-picker", MENU),
        ("codex/blocked__mcp_approval", PERMISSION),
        ("codex/blocked__approval_imitates_trust", PERMISSION),
        ("codex/blocked__hooks_review", MENU),
        ("codex/blocked__login_40", LOGIN),
        ("codex/blocked__update", UPDATE),
        ("pi/blocked__model-picker", MENU),
    ],
)
def test_a_dialogs_kind(name, kind):
    assert verdict(name).dialog.kind is kind


@pytest.mark.parametrize("name", [name for name in PATHS if re.search("taller.than.pane", name)])
def test_a_permission_that_is_taller_than_the_pane_is_still_one(name):
    assert verdict(name).dialog.kind is PERMISSION


@pytest.mark.parametrize(
    ("name", "selected"),
    [
        ("claude/blocked__bash-taller-than-pane", 1),
        ("pi/blocked__confirm-taller-than-pane-options", 0),
        ("pi/blocked__confirm-taller-than-pane-regular", 0),
    ],
)
def test_a_command_taller_than_the_pane_can_still_be_answered(name, selected):
    dialog = verdict(name).dialog
    assert (dialog.options, dialog.selected) == (("Yes", "No"), selected)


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
        ("claude/blocked__mcp-form-text", "claude/blocked__mcp-form-text-typed"),
        ("codex/blocked__questions_step_2", "codex/blocked__question_notes_typed"),
        ("pi/blocked__extension-input", "pi/blocked__extension-input-typed"),
    ],
)
def test_a_dialog_stays_the_same_one_through_typing_and_resizing(before, after):
    assert _gist(verdict(before).dialog) == _gist(verdict(after).dialog)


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
