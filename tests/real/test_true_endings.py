"""A turn ends when the agent has really stopped, and says why, whatever features it used."""

import time


def outcome(done):
    return done["status"], done["error_kind"], done["reply"]


def test_a_headless_codex_run_tells_when_its_limit_resets(rig):
    began = time.time()
    done = rig.headless("codex", "<<limit 600>>")
    assert outcome(done) == ("failed", "usage_limit", "")
    assert began + 599 <= done["retry_at"] <= time.time() + 601
