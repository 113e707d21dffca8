"""The boxes that keys open. Each acts on the agent that was selected when it opened."""

from collections.abc import Awaitable, Sequence
from typing import ClassVar

from rich.table import Column, Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from tmuxguard.client.describing import LABEL_WIDTH, describe_explanation
from tmuxguard.core.errors import GuardError, RefusedError
from tmuxguard.core.reports import Explanation
from tmuxguard.core.values import Dialog
from tmuxguard.dashboard.hosts import Host, Row
from tmuxguard.dashboard.wording import ALARM, key_hints, line, plain
lazy from tmuxguard.providers import all_providers  # slow, and only this box needs them


class Form(ModalScreen[None]):
    """It stays open, with what was typed, until its request has succeeded."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]
    FIRST_FIELD = "*"

    def __init__(self, title: str, keys: dict[str, str]) -> None:
        super().__init__()
        self._box = Vertical(classes="box")
        self._box.border_title = line(title)
        self._box.border_subtitle = key_hints(keys | {"esc": "close"})
        self._note = Static(classes="note")
        self._pending = False

    def compose(self) -> ComposeResult:
        with self._box:
            yield from self.fields()
            yield self._note

    def on_mount(self) -> None:
        # Textual's own focusing comes too late for keys that were typed ahead.
        self.set_focus(next((w for w in self.query(self.FIRST_FIELD) if w.can_focus), None))

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def action_submit(self, *choice: int) -> None:
        if not self._pending:
            self._pending = True
            self._say(Text("Working…", "dim"))
            self.app.run_worker(self._attempt(*choice))  # the app's, so that it outlives Escape

    def request(self, *choice: int) -> Awaitable[object]:
        raise NotImplementedError

    async def _attempt(self, *choice: int) -> None:
        app = self.app
        try:
            await self.request(*choice)
        except GuardError as error:
            if app.screen is self:
                self._say(plain(str(error), ALARM))
            else:
                app.notify(str(error), severity="error")
        else:
            if app.screen is self:
                self.dismiss()
        self._pending = False

    def _say(self, text: Text) -> None:
        self._note.update(text)
        self._note.display = True


class _Composer(TextArea):
    async def on_key(self, event: events.Key) -> None:
        # Not a binding, which would overtake the letters that are still on their way here.
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.prevent_default().stop()
            if event.key == "enter":
                await self.run_action("screen.submit")
            else:
                self.insert("\n")


class Send(Form):
    def __init__(self, row: Row) -> None:
        super().__init__(f"Send to {row.info.name}", {"enter": "send", "ctrl-j": "new line"})
        self._row, self._text = row, _Composer(compact=True, highlight_cursor_line=False)
        self._text.cursor_blink = False

    def fields(self) -> ComposeResult:
        yield self._text

    def request(self, *choice: int) -> Awaitable[object]:
        return self._row.agent.send(self._text.text)


class Answer(Form):
    """It answers the dialog that it shows. If the agent has moved on, the daemon refuses."""

    FIRST_FIELD = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(n), f"pick({n})") for n in range(1, 10)),
        Binding("pageup", "read(-1)", priority=True),
        Binding("pagedown", "read(1)", priority=True),
    ]

    def __init__(self, row: Row, dialog: Dialog) -> None:
        keys = {f"1-{min(9, len(dialog.options))}": "or ↑↓ enter to pick"}
        if len(dialog.detail) > 300 or dialog.detail.count("\n") > 5:
            keys["pgdn"] = "more"
        super().__init__(f"{row.info.name} asks", keys)
        self._row, self._dialog = row, dialog
        self._own_words = text_field(placeholder="Your answer")
        self._own_words.display = False

    def fields(self) -> ComposeResult:
        dialog = self._dialog
        if dialog.detail:
            yield VerticalScroll(Static(plain(dialog.detail)), classes="detail")
        yield Static(plain(dialog.question, "bold"))
        yield OptionList(*self._options(0), compact=True)
        yield self._own_words

    def _options(self, marked: int) -> list[Text]:
        return [
            plain(f"> {n + 1}. {option}", "bold") if n == marked else plain(f"  {n + 1}. {option}")
            for n, option in enumerate(self._dialog.options)
        ]

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        for n, option in enumerate(self._options(event.option_index)):
            event.option_list.replace_option_prompt_at_index(n, option)

    def action_read(self, pages: int) -> None:
        for detail in self.query(VerticalScroll):
            detail.scroll_relative(y=pages * detail.size.height, animate=False)

    def action_pick(self, number: int) -> None:
        if number - 1 == self._dialog.text_option:
            self._own_words.display = True
            self._own_words.focus()
        elif number <= len(self._dialog.options):
            self.action_submit(number)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_pick(event.option_index + 1)

    def on_input_submitted(self) -> None:
        self.action_submit()

    def request(self, *choice: int) -> Awaitable[object]:
        answer = choice[0] if choice else self._own_words.value
        return self._row.agent.answer(answer, dialog=self._dialog.id, as_text=not choice)


class Stop(Form):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "submit"), Binding("n", "dismiss")]

    def __init__(self, row: Row) -> None:
        super().__init__(f"Stop {row.info.name}?", {"y": "stop", "n": "keep"})
        self._row, self._in_turn = row, row.info.foreground_turn.busy

    def fields(self) -> ComposeResult:
        yield Static("This ends the agent and all that it started.")
        if self._in_turn:
            yield Static(Text("It is in the middle of a turn.", ALARM))

    def request(self, *choice: int) -> Awaitable[object]:
        # A turn that began after the question was put has not been agreed to.
        return self._row.agent.stop(force=self._in_turn)


class Start(Form):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]

    def __init__(self, hosts: Sequence[Host], like: Row | None) -> None:
        super().__init__("Start an agent", {"enter": "start", "tab": "next field"})
        self._hosts = {host.name: host for host in hosts}
        self._inputs = {
            "Provider": text_field(like.info.provider if like else "", ", ".join(all_providers())),
            "Name": text_field("", "by default, the provider's"),
            "Directory": text_field(like.info.cwd if like else "", "by default, here"),
            "Host": text_field((like.host if like else hosts[0]).name, ", ".join(self._hosts)),
        }

    def fields(self) -> ComposeResult:
        for label, field in self._inputs.items():
            if label != "Host" or len(self._hosts) > 1:
                yield Horizontal(Static(label), field, classes="field")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def request(self, *choice: int) -> Awaitable[object]:
        provider, name, cwd, host = (field.value.strip() for field in self._inputs.values())
        if host not in self._hosts:
            raise RefusedError(f"unknown host {host!r}; choose from {', '.join(self._hosts)}")
        return self._hosts[host].guard.start(provider, name=name or None, cwd=cwd or None)


class Why(Form):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,e,enter", "dismiss")]

    def __init__(self, told: Explanation) -> None:
        title, *self._lines = describe_explanation(told)
        super().__init__(title, {})

    def fields(self) -> ComposeResult:
        table = Table.grid(Column(style="dim", width=LABEL_WIDTH), Column(overflow="fold"))
        for text in self._lines:
            table.add_row(plain(text[:LABEL_WIDTH]), plain(text[LABEL_WIDTH:]))
        yield VerticalScroll(Static(table))


def text_field(value: str = "", placeholder: str = "") -> Input:
    field = Input(plain(value).plain, placeholder, compact=True)
    field.cursor_blink = False
    return field
