"""Reading a capture, the shapes on it, and saved screens."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmuxguard.core.errors import RefusedError
from tmuxguard.core.values import State
from tmuxguard.providers import all_providers, get_provider
from tmuxguard.replay.screens import judge, load_screen, pick_provider
from tmuxguard.screen import Span, read_capture
from tmuxguard.screen.menus import find_menu
from tmuxguard.screen.shapes import digest, is_rule, typed_text

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

RULE = "─" * 60
IDLE = f"● Hello\n\n{RULE}\n❯ \n{RULE}\n  ⏸ manual mode on\n"


def spans(capture):
    return [span for row in read_capture(capture).rows for span in row.spans]


def test_faint_is_kept_and_ends_with_normal_intensity():
    assert spans("\x1b[1;2ma\x1b[22mb") == [Span("a", faint=True, bold=True), Span("b")]


def test_blink_is_not_taken_for_faint():
    assert spans("\x1b[5ma\x1b[2;25mb") == [Span("a"), Span("b", faint=True)]


@pytest.mark.parametrize(
    "text",
    [
        "⚠\ufe0f Allow?",
        "👩\u200d💻 Allow?",
        "日本語 Allow?",
        "e\u0301 Allow?",
        "a\u200bb",
        "ที่ नमस्ते",
    ],
)
def test_text_survives_selectors_joiners_and_wide_or_combining_characters(text):
    assert read_capture(f"\x1b[1m{text}\x1b[0m!").lines == (f"{text}!",)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("4:3", Span("x")),
        ("38:2::1:2:3", Span("x", fg="010203")),
        ("38:5:196", Span("x", fg="ff0000")),
        ("38;2;2;2;2", Span("x", fg="020202")),
        ("48;5;2;7", Span("x", reverse=True, bg="00cd00")),
        ("58;2;1;2;7", Span("x")),
        ("58;5;1;2", Span("x", faint=True)),
        ("58:2::1:2:7", Span("x")),
    ],
)
def test_a_colours_arguments_are_not_read_as_attributes(parameters, expected):
    assert spans(f"\x1b[{parameters}mx") == [expected]


@pytest.mark.parametrize("end", ["\x07", "\x1b\\"])
def test_a_hyperlink_leaves_only_its_text(end):
    capture = f"a \x1b]8;id=1;https://example.com{end}link\x1b]8;;{end} b"
    assert read_capture(capture).text == "a link b"


def test_shifted_text_is_line_drawing_until_it_is_shifted_back():
    assert read_capture("\x0eqq\nx\x0fq").lines == ("──", "│q")


def test_a_tab_reaches_the_next_stop_in_columns():
    assert read_capture("日本\tx").text == "日本    x"


def test_style_runs_on_from_row_to_row_whatever_was_read_before():
    assert spans("b") == [Span("b")]
    assert spans("\x1b[2ma\nb") == [Span("a", faint=True), Span("b", faint=True)]
    assert spans("b") == [Span("b")]


words = st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff"))
styles = st.text("0123456789;:", max_size=16).map(lambda codes: f"\x1b[{codes}m")
fragments = st.sampled_from(
    [
        *"\n\n\n\x1b\x0e\x0f\t\r?╭╰│█⠋─╌",
        *["\x1b[", "\x1b]8;;", "\x1b[2m", "\x1b[0m", "  ", "\n  ", "\n❯ ", "\n› ", "\n● ", "\n• "],
        *["\n  ⎿ ", "\n→ ", "\n❯ 1. Yes", "\n› 1. Yes", "\n  2. No", "\n  Next", "[ ] ", "\n>"],
        *[f"\n{RULE}\n", "\n Ask ", "\n Error: x", "\n [compaction]", " esc to cancel"],
    ]
)


@quick
@given(st.lists(st.tuples(styles, words)))
def test_text_survives_any_style(runs):
    screen = read_capture("".join(style + text for style, text in runs))
    assert screen.lines == ("".join(text for _, text in runs).rstrip(" "),)


@settings(quick, max_examples=400)
@given(st.lists(fragments | st.text(max_size=3), max_size=40).map("".join))
def test_any_capture_is_read_and_gets_a_verdict(capture):
    screen = read_capture(capture)
    assert "\x1b" not in screen.text
    for provider in all_providers().values():
        verdict = provider.classify(screen)
        assert verdict.composer or verdict.state is not State.IDLE


@pytest.mark.parametrize(
    ("row", "typed"),
    [
        ("> \x1b[2mTry this", ""),
        ("> \x1b[7mT\x1b[0;2mry this", ""),
        ("> \x1b[7mT\x1b[0mry this", "Try this"),
        ("> \x1b[7my", "y"),
        ("> /model \x1b[2m[name]", "/model [name]"),
    ],
)
def test_a_placeholder_is_told_from_a_draft_by_its_style(row, typed):
    screen = read_capture(row)
    assert typed_text(screen, screen.rows, 2) == typed


def test_a_rule_starts_in_column_zero_and_may_have_a_label():
    screen = read_capture(f"{RULE}\n{RULE[:50]} name ─\n  {RULE}\n───")
    assert [is_rule(line, screen) for line in screen.lines] == [True, True, False, False]


def test_a_digest_ignores_clocks_glyphs_and_wrapping_but_not_progress():
    assert digest(["⠋ run the", "tests (3s)"]) == digest(["⠙ run the tests (1m 4.5s)"])
    assert digest(["test_a.py ....."]) != digest(["test_a.py ......"])
    assert digest(["3 passed"]) != digest(["4 passed"])


def test_a_list_in_the_question_is_not_among_the_options():
    menu = find_menu(["1. build", "2. test", "", "  1. Yes", "❯ 2. No"], 80)
    assert (menu.options, menu.selected) == (("Yes", "No"), 1)


def save(folder, content=IDLE, sidecar=None):
    folder.mkdir(exist_ok=True)
    path = folder / "screen.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if sidecar is not None:
        text = sidecar if isinstance(sidecar, str) else json.dumps(sidecar)
        path.with_suffix(".json").write_text(text)
    return path


@pytest.mark.parametrize(
    "content",
    [
        IDLE.replace("\n", "\r\n"),
        "\ufeff" + IDLE,
        IDLE.encode("utf-16"),
        "\n".join(line.ljust(60) for line in IDLE.split("\n")) + "\n" * 40,
        "\n".join(line.rstrip() for line in IDLE.splitlines()),
    ],
    ids=["crlf", "bom", "utf-16", "padded", "trimmed"],
)
def test_a_saved_screen_reads_the_same_however_it_was_saved(tmp_path, content):
    assert load_screen(save(tmp_path, content)).screen.text == read_capture(IDLE).text


@pytest.mark.parametrize(
    ("content", "sidecar", "cause"),
    [
        (b"ab\xff", None, "not valid UTF-8 at byte 3"),
        (b"a\0b", None, "NUL"),
        (IDLE, "{", "not valid JSON"),
        (IDLE, "[]", "JSON object"),
        (IDLE, {"cols": "80"}, "'cols' must be a whole number"),
        (IDLE, {"cursor_y": -1}, "'cursor_y' must be a whole number"),
        (IDLE, {"title": 3}, "'title' must be a string"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, sidecar, cause):
    with pytest.raises(RefusedError, match=cause):
        load_screen(save(tmp_path, content, sidecar))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(RefusedError, match="No such file"):
        load_screen(tmp_path / "gone.ansi")


@pytest.mark.parametrize(
    ("status", "state"),
    [(None, "idle"), ("idle", "idle"), ("busy", "busy"), ("waiting", "blocked")],
)
def test_the_sidecars_signal_outranks_an_idle_screen(tmp_path, status, state):
    saved = load_screen(save(tmp_path, sidecar={"session_status": status}))
    assert judge(get_provider("claude"), saved).state == state


def test_the_provider_is_the_one_named_else_the_sidecars_else_the_folders(tmp_path):
    with_sidecar = load_screen(save(tmp_path / "pi", sidecar={"provider": "codex"}))
    assert pick_provider(with_sidecar, "demo").name == "demo"
    assert pick_provider(with_sidecar).name == "codex"
    assert pick_provider(load_screen(save(tmp_path / "codex"))).name == "codex"


def test_with_no_name_the_provider_is_the_one_that_recognises_the_screen(tmp_path):
    assert pick_provider(load_screen(save(tmp_path))).name == "claude"
    with pytest.raises(RefusedError, match="no provider recognises it; pass --provider"):
        pick_provider(load_screen(save(tmp_path, "$ ls\n")))
