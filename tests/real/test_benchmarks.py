"""The benchmarks run, at their smallest, and fill in their page. No speed is asserted."""

from xml.etree import ElementTree

from benchmarks import chart, fleet, hard_cases, headless, page, sizes, startup, turns
from benchmarks.fronts import FRONTS


def filled(section, figures):
    text = page.fill(page.PAGE.read_text(), {"machine": "here", section: figures})
    return text.partition(f"<!-- {section} -->")[2].partition("<!--")[0]


def test_a_turn_is_timed_through_every_front():
    figures = turns.measure("pi", list(FRONTS), 1)
    assert "tmuxguard mcp, adopted" in filled("turns", {"pi": figures})
    assert ElementTree.fromstring(chart.chart("Pi", figures)).tag.endswith("svg")


def test_a_hard_case_is_judged():
    assert hard_cases.attempt("The API returns an error", "tmuxguard") == "**reports it**"


def test_short_commands_are_timed():
    assert " ms" in filled("headless", {"pi": headless.measure("pi", 1)})
    assert " ms" in filled("startup", startup.measure(1))


def test_a_fleet_is_measured(monkeypatch):
    monkeypatch.setattr(fleet, "SETTLES_IN", 0)
    assert "4 adopted" in filled("fleet", {"adopted": [fleet.measure("adopted", 4, 0.3)] * 2})


def test_large_inputs_are_timed():
    history = {"journal": sizes.journal(100, 1), "transcript": sizes.transcript(0.1, 1)}
    prompts = dict.fromkeys(("small", "large"), sizes.prompt(100, 1))
    assert "transcript" in filled("sizes", {"history": history, "prompt": prompts})
