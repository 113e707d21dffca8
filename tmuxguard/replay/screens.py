"""Saved screens: `capture-pane` output, with an optional `.json` sidecar beside it."""

import json
from dataclasses import dataclass
from pathlib import Path

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError
from tmuxguard.core.values import State
from tmuxguard.core.witnesses import Activity, Verdict
from tmuxguard.providers import all_providers, get_provider
from tmuxguard.providers.base import Provider
from tmuxguard.replay.entries import Frame
from tmuxguard.replay.files import private_file, read_text
from tmuxguard.screen import Screen, read_capture

_SIDECAR_FIELDS: dict[str, tuple[tuple[type, ...], str]] = {
    "cols": ((int,), "a whole number"),
    "cursor_x": ((int,), "a whole number"),
    "cursor_y": ((int,), "a whole number"),
    "cursor_visible": ((bool, int), "true or false"),
    "title": ((str,), "a string"),
    "provider": ((str,), "a string"),
    "signal": ((str,), "a string"),
}


@dataclass(frozen=True)
class SavedScreen:
    path: Path
    screen: Screen
    sidecar: Json
    """Empty if there is none."""


@dataclass(frozen=True)
class Judgement:
    state: State
    draft: bool
    why: str
    verdict: Verdict
    """What the screen alone shows, with the draft's text and the dialog."""


def load_screen(path: str | Path, *, text: str | None = None) -> SavedScreen:
    """Read a capture, styled or not, and its sidecar if any. `text` is the file, already read."""
    path = Path(path)
    if path.suffix == ".json":
        raise RefusedError(f"{path} is a sidecar: name the screen that it lies beside")
    capture = read_text(path) if text is None else text
    if not capture:
        raise RefusedError(f"{path} is empty; even a blank pane's capture has line ends")
    sidecar = _read_sidecar(path.with_suffix(".json"))
    x, y, visible = (sidecar.get(key) for key in ("cursor_x", "cursor_y", "cursor_visible"))
    screen = read_capture(
        capture,
        width=sidecar.get("cols"),
        cursor=None if x is None or y is None else (x, y),
        cursor_visible=None if visible is None else bool(visible),
        title=sidecar.get("title"),
    )
    return SavedScreen(path, screen, sidecar)


def save_screen(path: Path, frame: Frame, provider: str, signal: Activity) -> Path:
    """Write a capture, with its styles unless it is a `.txt`. Returns its sidecar's path."""
    beside = path.with_suffix(".json")
    if beside.exists() and "cols" not in _read_sidecar(beside):
        raise RefusedError(f"{beside} is no sidecar, and would be overwritten; choose another name")
    x, y = frame.cursor or (None, None)
    sidecar = {
        "provider": provider,
        "cols": frame.cols,
        "rows": frame.rows,
        "cursor_x": x,
        "cursor_y": y,
        "cursor_visible": frame.cursor_visible,
        "title": frame.title,
        "signal": signal,
    }
    plain = "".join(f"{line}\n" for line in frame.screen().lines)
    with private_file(path) as file:
        file.write(plain if path.suffix.lower() == ".txt" else frame.text)
    with private_file(beside) as file:
        file.write(json.dumps(sidecar) + "\n")
    return beside


def judge(provider: Provider, saved: SavedScreen) -> Judgement:
    """The state that a live pane would have, with this screen and the sidecar's signal."""
    verdict = provider.classify(saved.screen)
    activity = saved.sidecar.get("signal") or provider.saved_signal(saved.sidecar).activity
    state, why = verdict.state, verdict.why
    if state is not State.BLOCKED:
        if activity in (Activity.ASKING, Activity.MENU):
            state, why = State.BLOCKED, "the agent's signal says that it waits for an answer"
        elif activity == Activity.WORKING and state is not State.BUSY:
            state, why = State.BUSY, "the agent's signal says that it works"
    return Judgement(state, bool(verdict.draft), why, verdict)


def pick_provider(saved: SavedScreen, name: str | None = None) -> Provider:
    """The provider named by `name`, the sidecar or a folder, else the one that knows the screen."""
    if name := name or saved.sidecar.get("provider"):
        return get_provider(name)
    providers = all_providers()
    for folder in saved.path.absolute().parents[:2]:  # farther up, it may be a user's name
        if folder.name in providers:
            return providers[folder.name]
    verdicts = {name: provider.classify(saved.screen) for name, provider in providers.items()}
    best = max(map(_likeness, verdicts.values()))
    found = sorted(name for name, verdict in verdicts.items() if 0 < _likeness(verdict) == best)
    # Agents draw some dialogs alike, and then it makes no difference which of them judges.
    judgements = [judge(providers[name], saved) for name in found]
    if len({(judgement.state, judgement.draft) for judgement in judgements}) == 1:
        return providers[found[0]]
    cause = f"it could be {' or '.join(found)}" if found else "no provider recognises it"
    raise RefusedError(f"cannot tell which agent drew {saved.path}: {cause}; pass --provider")


def shows_agent(verdict: Verdict) -> bool:
    """Much can pass for an overlay, and little for a composer or a question with its options."""
    dialog = verdict.dialog
    return verdict.composer or bool(dialog and dialog.question and len(dialog.options) > 1)


def _likeness(verdict: Verdict) -> int:
    return 2 if shows_agent(verdict) else 1 if verdict.dialog else 0


def _read_sidecar(path: Path) -> Json:
    if not path.exists():
        return {}
    try:
        sidecar = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"the sidecar {path} is not valid JSON: {error}") from None
    if not isinstance(sidecar, dict):
        raise RefusedError(f"the sidecar {path} must hold a JSON object")
    for key, (types, expected) in _SIDECAR_FIELDS.items():
        value = sidecar.get(key)
        if value is not None and (type(value) not in types or (type(value) is int and value < 0)):
            raise RefusedError(f"in the sidecar {path}, {key!r} must be {expected}, not {value!r}")
    if sidecar.get("signal") not in (None, *Activity):
        raise RefusedError(f"in the sidecar {path}, 'signal' must be one of {', '.join(Activity)}")
    return sidecar
