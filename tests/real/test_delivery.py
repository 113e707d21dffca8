"""Text arrives as written, and only where it should."""

import time

import psutil

from tests.real import core, providers
from tests.rig import eventually
from tests.rig.bench import KEY_GAP


@providers()
def test_a_prompt_stays_text(rig, provider):
    pane = rig.adopt(provider)
    long = "".join(f"line {n} — naïve 日本語\n" for n in range(2000)).strip()
    plain = ("a;", "--help", "C-c", "#{pane_id} $HOME ~", "ends in \\", "see shot.png", "@a :smile")
    for text in (*plain, "/usr/bin/env is a path", "ask $skill", long):
        assert rig.send(pane, text)["exit"] == 0, text[:20]
        # OpenCode's commands can have a second slash in their names, so it gets no path undefused.
        defused = provider == "opencode" and text.startswith("/")
        assert rig.prompts()[-1] == "\u200b" * defused + text
    for text in ("!touch ran", "\u200b!touch ran", "\n!touch ran", "/quit", "exit"):
        done = rig.send(pane, text)
        assert done["exit"] == 2 or text.strip("\u200b\n") in rig.prompts()[-1], repr(text)
    assert not (rig.project / "ran").exists()
    assert rig.send(pane, "<<say alive>>")["reply"] == "alive"


@core
def test_a_headless_prompt_stays_text(rig, provider):
    for text in ("!touch ran", "/compact"):
        done = rig.headless(provider, text)
        assert done["exit"] == 2 or text in rig.prompts()[-1]
    assert not (rig.project / "ran").exists()


@providers()
def test_a_draft_is_left_alone(rig, provider):
    pane = rig.adopt(provider)
    rig.type(pane, "<<pause 1 | say mine>>")
    rig.until(pane, draft=True)
    turn = rig.submit(pane, "<<say yours>>")
    time.sleep(1.5)
    assert (rig.prompts(), rig.row(pane)["waiting_on"]) == ([], "draft")
    rig.tmux(pane, "send-keys", "Enter")
    rig.wait(turn)
    assert [(e["origin"], e["reply"]) for e in rig.events()] == [
        ("human", "mine"),
        ("sent", "yours"),
    ]


@core
def test_a_draft_typed_during_a_stream_does_not_end_the_turn(rig, gate, provider):
    pane = rig.adopt(provider, size="40x20")
    turn = rig.submit(pane, rf"<<say begun\n\n | {gate.stream} | say ended>>")
    eventually(rig.prompts)
    rig.type(pane, "a thought")
    eventually(lambda: "a thought" in rig.bench.screen(pane))
    time.sleep(3)  # longer than any screen takes to settle
    assert rig.events() == []
    gate.open()
    assert rig.wait(turn)["reply"] == "begun\n\nended"
    assert rig.row(pane)["draft"]


@core
def test_a_person_adding_to_a_turn_is_noted(rig, gate, provider):
    pane = rig.adopt(provider)
    turn = rig.submit(pane, f"<<shell touch begun; {gate.command} | say never>>")
    eventually((rig.project / "begun").exists)
    rig.type(pane, "<<say steered>>")
    rig.until(pane, draft=True)
    time.sleep(KEY_GAP)
    rig.tmux(pane, "send-keys", "Enter")
    rig.until(pane, draft=False)
    gate.open()
    done = rig.wait(turn)
    assert (done["reply"], done["steered"], len(rig.events())) == ("steered", True, 1)


@core
def test_copy_mode_and_suspension_hold_the_queue_and_synchronized_panes_get_nothing(rig, provider):
    pane, leak = rig.adopt_in_shell(provider), rig.project / "leak"
    rig.tmux(pane, "copy-mode")
    first = rig.submit(pane, "<<say one>>")
    rig.until(pane, waiting_on="copy_mode")
    rig.tmux(pane, "send-keys", "-X", "cancel")
    assert rig.wait(first)["reply"] == "one"

    rig.tmux(pane, "send-keys", "C-z")
    eventually(lambda: psutil.Process(rig.row(pane)["pid"]).status() == "stopped")
    second = rig.submit(pane, "<<say two>>")
    rig.until(pane, waiting_on="suspended")
    rig.type(pane, "fg", "Enter")
    assert rig.wait(second)["reply"] == "two"

    rig.tmux(pane, "split-window", "-dl3", f"stty raw; exec cat > {leak}")
    eventually(leak.exists)
    rig.tmux(pane, "set", "-w", "synchronize-panes", "on")
    assert (rig.send(pane, "<<say three>>")["reply"], leak.read_bytes()) == ("three", b"")
