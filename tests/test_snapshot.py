"""The snapshot with which a recording begins: its format, and what it leaves out."""

import dataclasses
import json
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from tests.virtual import ASKING, BUSY, RESTING, WORKING, Pane, idle
from tmuxguard.core.messages import Answered, PaneInput, Stop
from tmuxguard.core.stages import Stage
from tmuxguard.core.turn import Turn
from tmuxguard.core.values import Status
from tmuxguard.core.witnesses import End, Progress, Prompt
from tmuxguard.replay.cast import FORMAT
from tmuxguard.replay.snapshot import Snapshot

PINNED = Path(__file__).parents[1] / f"fixtures/recordings/fields-format-{FORMAT}.json"


def fields_in(*kinds):
    found = {}
    for kind in kinds:
        if dataclasses.is_dataclass(kind) and isinstance(kind, type):
            found[kind.__name__] = [field.name for field in dataclasses.fields(kind)]
            hints = get_type_hints(kind).values()
            found |= fields_in(*(hint for hint in hints if hint != Stage))
        else:
            found |= fields_in(*get_args(kind))
    return found


def test_no_field_of_a_recording_changes_without_a_new_format():
    pinned, today = json.loads(PINNED.read_text()), fields_in(Snapshot, Turn, Stage, PaneInput)
    lost = {name: set(fields) - set(today.get(name, ())) for name, fields in pinned.items()}
    assert {name: fields for name, fields in lost.items() if fields} == {}
    assert pinned.keys() <= today.keys()


def answered(pane):
    pane.begin("secret prompt")
    pane.show(ASKING)
    pane.wait(1)
    pane.tell(Answered(), End(Status.COMPLETED, "secret reply"), RESTING)
    pane.show(idle(content=1, ending=End(Status.COMPLETED, "secret reply")))


def put_back(pane):
    pane.tell(Stop(pane.begin("secret prompt").id, Status.CANCELLED), RESTING)
    pane.show(idle("secret prompt"))


def overrunning(pane):
    turn = pane.begin("secret prompt", key="secret key")
    pane.tell(Progress("secret reply"), Stop(turn.id, Status.CANCELLED))
    pane.wait(8)


def stray(pane):
    turn = pane.send("secret prompt")
    pane.tell(WORKING, Prompt("theirs"), Stop(turn.id, Status.CANCELLED))
    pane.show(BUSY)
    pane.wait(8)


@pytest.mark.parametrize("ending", [answered, put_back, overrunning, stray])
def test_a_snapshot_holds_no_text_of_a_turn_that_has_completed(ending):
    ending(pane := Pane())
    pane.wait(1.1)
    assert len(pane.endings) == 1
    assert "secret" not in json.dumps(pane.snapshot)
