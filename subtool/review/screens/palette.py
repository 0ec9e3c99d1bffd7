"""The command palette. It filters synchronously, so Enter always runs what was typed before it."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Input, OptionList

from subtool.review.command_search import search_commands
from subtool.review.keymap import Command, Keymap
from subtool.review.screens.dialogs import Dialog, FormField, build_container, build_field_row

HELP_COLUMN_CELLS = 40


class PaletteDialog[Target](Dialog[Command[Target]]):
    BINDINGS: ClassVar = [
        Binding(key, f"move_highlight('{action}')", priority=True)
        for key, action in {
            "up": "cursor_up",
            "down": "cursor_down",
            "pageup": "page_up",
            "pagedown": "page_down",
        }.items()
    ]

    def __init__(self, keymap: Keymap[Target]) -> None:
        super().__init__()
        self._keymap = keymap
        self._option_list = OptionList(compact=True, id="commands")
        self._option_list.can_focus = False
        self._matches: list[Command[Target]] = []
        self._query: str | None = None

    def compose(self) -> ComposeResult:
        with build_container("Commands", "↑ ↓ choose · Enter runs · Esc cancels"):
            yield build_field_row(FormField("Search", placeholder="such as raise, offset or spell"))
            yield self._option_list

    def on_mount(self) -> None:
        self._update_matches()

    def on_input_changed(self) -> None:
        self._update_matches()

    def on_option_list_option_selected(self) -> None:
        self.action_accept()

    def action_move_highlight(self, action: str) -> None:
        self._update_matches()
        getattr(self._option_list, f"action_{action}")()

    def action_accept(self) -> None:
        self._update_matches()
        if self._matches:
            self.dismiss(self._matches[self._option_list.highlighted or 0])

    def _update_matches(self) -> None:
        if (query := self.query_one(Input).value) == self._query:
            return
        commands = (
            command
            for command in self._keymap.commands.values()
            if command.mode != "typing" and command.name != "palette"
        )
        self._query, self._matches = query, search_commands(commands, query)
        prompts = list(map(self._format_command, self._matches))
        self._option_list.set_options(prompts or ["No command matches"])
        self._option_list.highlighted = 0 if prompts else None

    def _format_command(self, command: Command[Target]) -> Content:
        keys = "  ".join(self._keymap.get_key_labels(command.name))
        return Content.assemble(command.help.ljust(HELP_COLUMN_CELLS), (keys, "bold"))
