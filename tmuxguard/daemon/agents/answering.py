"""Answers a dialog for the user, looking again before every key."""

import asyncio
import time
from collections.abc import Sequence

from tmuxguard.core.dialogs import choose
from tmuxguard.core.errors import RefusedError, UnsettledError, unsettled
from tmuxguard.core.messages import Answered
from tmuxguard.core.text import clean_prompt
from tmuxguard.core.values import Dialog
from tmuxguard.daemon.agents.keyboard import KEY_GAP
from tmuxguard.daemon.agents.pane_agent import PaneAgent
from tmuxguard.tmux.pane import Capture

# A dialog ignores keys for up to 150 ms after it is drawn.
_DEAF_FOR = 0.3
_MOVES_WITHIN = 0.5
_CLOSES_WITHIN = 5.0


async def answer(agent: PaneAgent, reply: str, dialog_id: str | None, *, as_text: bool) -> Dialog:
    """Returns the dialog, once it has closed."""
    if not (dialog := agent.machine.dialogs.current):
        raise RefusedError(f"{agent.record.name} shows no dialog; nothing was typed")
    if dialog_id not in (None, dialog.id):
        raise RefusedError(f"the dialog is now {dialog.id}, not {dialog_id}; nothing was typed")
    option, text = choose(dialog, reply, as_text=as_text)
    text = None if text is None else clean_prompt(text)
    await asyncio.sleep(agent.machine.dialogs.since + _DEAF_FOR - time.monotonic())

    async with agent.keyboard.lock:
        before = agent.keyboard.strokes
        try:
            dialog = await _choose(agent, dialog, option, text)
        except RefusedError as error:
            if agent.keyboard.strokes == before:
                raise
            raise unsettled(error, "keys had been pressed: see `tmuxguard peek`") from None
        agent.tell(Answered())
        return await _closed(agent, dialog)


async def _choose(agent: PaneAgent, dialog: Dialog, option: int, text: str | None) -> Dialog:
    dialog, seen = await _select(agent, dialog, option)
    provider = agent.provider
    confirm = provider.confirm_keys(dialog)
    if text is None:
        pressed = await agent.keyboard.press(confirm[:1], seen)
    else:
        if keys := provider.text_keys(dialog):
            await agent.keyboard.press(keys, seen)
            await asyncio.sleep(3 * KEY_GAP)
            seen = await agent.look()
            if not agent.machine.pane.verdict.dialog:
                raise RefusedError("the dialog has closed; the text was not typed")
        pressed = await _enter_text(agent, text, confirm[:1], seen)
    for key in confirm[1:] if pressed else ():  # a form that gets two keys at once takes one
        dialog, seen = await _moved(agent, dialog)
        pressed = await agent.keyboard.press([key], seen)
    if not pressed:
        raise RefusedError(f"{agent.record.name}'s pane took no keys; nothing was chosen")
    return dialog


async def _select(agent: PaneAgent, dialog: Dialog, option: int) -> tuple[Dialog, Capture]:
    """Move the mark one step at a time: lists wrap, and some swallow a key."""
    dialog, seen = await _look(agent, dialog)
    for _ in range(2 * len(dialog.options) + 2):
        if dialog.selected == option:
            return dialog, seen
        await agent.keyboard.press(agent.provider.move_keys(dialog, option)[:1], seen)
        dialog, seen = await _moved(agent, dialog)
    raise RefusedError(f"the selection would not move to option {option + 1}; nothing was chosen")


async def _moved(agent: PaneAgent, dialog: Dialog) -> tuple[Dialog, Capture]:
    """The dialog once its mark has moved, or has had the time to."""
    deadline = time.monotonic() + _MOVES_WITHIN
    while True:
        await asyncio.sleep(KEY_GAP / 2)
        current, seen = await _look(agent, dialog)
        if current.selected != dialog.selected or time.monotonic() > deadline:
            return current, seen


async def _look(agent: PaneAgent, dialog: Dialog) -> tuple[Dialog, Capture]:
    while True:
        seen = await agent.look()
        current = agent.machine.dialogs.current
        if not current or current.id != dialog.id or current.selected is None:
            raise RefusedError("the dialog has changed or closed; nothing was chosen")
        if agent.machine.pane.verdict.dialog:
            return current, seen
        await asyncio.sleep(KEY_GAP / 4)  # a half-drawn frame justifies no key


async def _enter_text(agent: PaneAgent, text: str, keys: Sequence[str], seen: Capture) -> bool:
    if agent.provider.traits.submits_with_paste:
        return await agent.keyboard.paste(text, keys, seen)
    if not await agent.keyboard.paste(text, (), seen):
        return False
    await asyncio.sleep(3 * KEY_GAP)
    return await agent.keyboard.press(keys, await agent.look())


async def _closed(agent: PaneAgent, dialog: Dialog) -> Dialog:
    deadline = time.monotonic() + _CLOSES_WITHIN
    while agent.live and (current := agent.machine.dialogs.current) and current.id == dialog.id:
        if time.monotonic() > deadline:
            raise UnsettledError("the answer was typed, but the dialog still shows")
        await asyncio.sleep(KEY_GAP / 4)
        await agent.look()
    return dialog
