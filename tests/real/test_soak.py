"""A short soak. `make soak` runs the long one."""

import pytest

from tests.soak.run import Group, soak


@pytest.mark.timeout(600)
def test_a_short_soak_finds_no_fault(bench):
    groups = [
        Group("claude", (True,), approvals=True),
        Group("codex", (False,)),
        Group("pi", (True, False)),
    ]
    report = soak(bench, groups, turns=100, seed=1)
    assert report.faults == [], "\n".join([*report.summary, *map(str, report.faults)])
