"""The dashboard's one screen, and what its keys do."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.driver import Driver
from textual.widgets import Input, Static

from tmuxguard.client.guard import AsyncGuard
from tmuxguard.core.errors import GuardError
from tmuxguard.dashboard import forms, wording
from tmuxguard.dashboard.hosts import Host, Row
from tmuxguard.dashboard.lines import Lines
from tmuxguard.dashboard.preview import Preview
from tmuxguard.dashboard.table import AgentTable
from tmuxguard.dashboard.viewer import Viewer

_ACTIONS = frozendict(
    {
        "s": "act('send')",
        "a": "act('answer')",
        "i": "act('interrupt')",
        "enter": "enter",
        "x": "act('stop')",
        "e": "act('explain')",
        "m": "act('mark_seen')",
        "n": "start",
        "slash": "filter",
        "escape": "clear_filter",
        "up,k": "move(-1)",
        "down,j": "move(1)",
        "pageup": "page(-1)",
        "pagedown": "page(1)",
        "home,g": "end(-1)",
        "end,G": "end(1)",
        "q": "leave",
        "ctrl+c": "quit",
    }
)
_FOOTER = frozendict(
    {
        "s": "send",
        "a": "answer",
        "i": "interrupt",
        "↵": "jump",
        "n": "start",
        "x": "stop",
        "/": "filter",
        "e": "explain",
        "q": "quit",
    }
)
_FILTER_FOOTER = frozendict({"enter": "keep", "esc": "clear", "↑↓": "move"})


class Dashboard(App[None]):
    TITLE = "tmuxguard"
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "AgentTable"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (27, "-tall")]  # noqa: RUF012
    ALLOW_SELECT = False
    # With priority, keys act in the order typed: "j i" cannot interrupt the row that was left.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, action, priority=True) for keys, action in _ACTIONS.items()
    ]

    def __init__(self, guards: Sequence[AsyncGuard], driver: type[Driver] | None = None) -> None:
        super().__init__(ansi_color=True, driver_class=driver)
        self.theme = "ansi-dark"  # the terminal's own colours, whatever its background
        self.animation_level = "none"
        self._hosts = [Host(guard, self._changed) for guard in guards]
        self._table = AgentTable(hosts=len(guards) > 1)
        self._summary, self._details, self._keys = (
            Lines(id=n) for n in ("summary", "about", "keys")
        )
        self._outages, self._empty = Static(id="outages"), Static(id="empty")
        self._filter = forms.text_field(placeholder="Filter by any words")
        self._preview, self._pane = Preview(), Vertical(id="pane")
        self._stale = False
        self._pane_title = Text()
        self.viewer = Viewer(self)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._outages, self._table, self._empty)
        with self._pane:
            yield from (self._details, self._preview)
        self._filter.id, self._filter.display = "filter", False
        yield from (self._filter, self._keys)

    def on_mount(self) -> None:
        for host in self._hosts:
            host.guard.channel.warn = partial(self.notify, severity="warning", timeout=60)
            self.run_worker(host.follow())
        self._show()

    def on_resize(self) -> None:
        self._changed()

    def on_descendant_focus(self) -> None:
        self._changed()

    def on_agent_table_moved(self) -> None:
        self._show_selected()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._filter:
            self._show(filtering=True)

    # What is shown

    def _changed(self) -> None:
        if not self._stale:  # a burst of changes is drawn once
            self._stale = True
            self.call_later(self._show)

    def _show(self, *, filtering: bool = False) -> None:
        self._stale = False
        everyone = [row for host in self._hosts for row in host.rows()]
        words = self._filter.value.casefold().split()
        rows = [row for row in everyone if row.matches(words)] if words else everyone
        self._table.show(sorted(rows, key=lambda row: row.order), filtering=filtering)
        self._table.styles.height = len(rows) + 1 if rows else 0
        filtered = f"   filter: {len(rows)} of {len(everyone)}" if words else ""
        self._summary.set_lines(wording.summary(everyone).append(filtered, "bold"))
        if (outages := wording.outages(self._hosts)) != self._outages.content:
            self._outages.update(outages)
            self._outages.display = bool(outages)
        self._empty.display, self._pane.display = not rows, bool(rows)
        if not rows:
            up = any(host.answered and host.trouble is None for host in self._hosts)
            nothing = wording.NO_AGENTS if up else ""
            self._empty.update("No agent matches. Escape clears the filter." if words else nothing)
        keys = _FILTER_FOOTER if self._table.screen.focused is self._filter else _FOOTER
        roomy = wording.key_hints(keys)
        fits = roomy.cell_len + 2 <= self.size.width
        self._keys.set_lines(roomy if fits else wording.key_hints(keys, gap=1))
        self._show_selected()

    def _show_selected(self) -> None:
        self._preview.follow(row := self._table.selected)
        self._details.set_lines(*wording.details(row) if row else ())
        if (title := wording.title(row) if row else Text()) != self._pane_title:
            self._pane.border_title = self._pane_title = title

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """An open box takes every key but Ctrl-C."""
        ours = any(bound.partition("(")[0] == action for bound in _ACTIONS.values())
        return action == "quit" or not ours or len(self.screen_stack) == 1

    def action_leave(self) -> None:
        self.exit()

    def action_move(self, rows: int) -> None:
        self._table.move(rows)

    def action_page(self, pages: int) -> None:
        self._table.page(pages)

    def action_end(self, direction: int) -> None:
        self._table.move(direction * len(self._table.rows))

    def action_filter(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def action_clear_filter(self) -> None:
        self._filter.value = ""
        self._leave_filter()

    def _leave_filter(self) -> None:
        self.screen.set_focus(self._table)
        self._filter.display = bool(self._filter.value)

    async def action_enter(self) -> None:
        if self.focused is self._filter:
            self._leave_filter()
        else:
            await self.action_act("jump")

    async def action_start(self) -> None:
        await self.push_screen(forms.Start(self._hosts, self._table.selected))

    async def action_act(self, verb: str) -> None:
        """Do something to the selected agent. A box opens before the next key is read."""
        if not (row := self._table.selected):
            self.notify("Select an agent first.")
            return
        name, dialog = row.info.name, row.info.dialog
        match verb:
            case "send":  # even if it will be refused, or the follow-up's letters would act as keys
                await self.push_screen(forms.Send(row))
            case _ if row.down:
                self.notify(f"{row.host.name} is down.")
            case "explain":
                self._request(self._explain(row))
            case "mark_seen" | "stop" if row.ended_run:
                row.host.dismiss(row.info)
            case _ if row.ended_run:
                self.notify(f"{name} has ended.")
            case "answer" if dialog and dialog.options and dialog.selected is not None:
                await self.push_screen(forms.Answer(row, dialog))
            case "answer" if dialog:
                self.notify("This dialog can be answered only in the pane. Enter goes there.")
            case "answer":
                self.notify(f"{name} asks nothing.")
            case "stop":
                await self.push_screen(forms.Stop(row))
            case "interrupt":
                self._request(self._interrupt(row))
            case "mark_seen":
                self._request(row.agent.peek())
            case "jump":
                self._request(self.viewer.jump(row))

    def notify(self, message: str, **options: Any) -> None:
        super().notify(wording.plain(message).plain, markup=False, **options)

    def _request(self, work: Awaitable[object]) -> None:
        async def reported() -> None:
            try:
                await work
            except (GuardError, OSError, SuspendNotSupported) as error:
                self.notify(str(error), severity="error")

        self.run_worker(reported())

    async def _interrupt(self, row: Row) -> None:
        if not await row.agent.interrupt():
            self.notify(f"{row.info.name} was in no turn.")

    async def _explain(self, row: Row) -> None:
        turn = row.info.foreground_turn.id if row.ended_run else None
        told = await row.host.guard.explain(turn or row.info.id)
        if len(self.screen_stack) == 1:
            self.push_screen(forms.Why(told))
