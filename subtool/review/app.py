"""The Textual application: initial screen, key dispatch order, command palette and theme."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

from textual import events
from textual.app import App, SystemCommand
from textual.screen import Screen

from subtool.review.preferences import read_preference, write_preference
from subtool.review.screens.editor import EditorScreen

if TYPE_CHECKING:
    from subtool.review.screens.directory import DirectoryScreen

PENDING_KEYS_TIMEOUT_SECONDS = 1.0  # for a message queue to process earlier keys; a guess


@runtime_checkable
class KeyHandler(Protocol):
    """A screen that resolves keys through the `Keymap` instead of Textual's bindings."""

    def dispatch_keypress(self, key: str) -> bool:
        """Return True if `key` was consumed, or False to pass it to the focused widget."""


class ReviewApp(App[None]):
    CSS_PATH = "review.tcss"
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (120, "-wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "-short"), (30, "-medium"), (40, "-tall")]  # type: ignore[misc]

    def __init__(self, initial_screen: EditorScreen | DirectoryScreen) -> None:
        super().__init__()
        self._initial_screen = initial_screen
        self.animation_level = "none"
        if theme := read_preference("theme", self.available_themes):
            self.theme = theme

    @property
    def unsaved_files(self) -> list[Path]:
        """The opened files that have edits not yet written to their subtitle files."""
        is_unsaved_by_path = {  # for a file opened twice, the later state wins
            open_document.path: open_document.has_unsaved_edits
            for open_document in self._initial_screen.open_documents
        }
        return [path for path, is_unsaved in is_unsaved_by_path.items() if is_unsaved]

    def get_default_screen(self) -> Screen[None]:
        return self._initial_screen

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(
            self, lambda theme: write_preference("theme", theme.name)
        )

    async def on_event(self, event: events.Event) -> None:
        """Dispatch keys strictly in input order, so that typed text never runs a command."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            if not self.screen_stack:  # the key arrived during shutdown
                return
            await self._wait_for_pending_keys()
            key = event.character if event.is_printable and event.key != "space" else event.key
            if isinstance(self.screen, KeyHandler) and self.screen.dispatch_keypress(key or ""):
                return
        await super().on_event(event)

    async def _wait_for_pending_keys(self) -> None:
        for get_receiver in (lambda: self.screen, lambda: self.focused):
            queue_drained = asyncio.Event()
            if (receiver := get_receiver()) and receiver.call_later(queue_drained.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(queue_drained.wait(), PENDING_KEYS_TIMEOUT_SECONDS)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Yield the file list's palette entries. The editor has its own palette."""
        yield SystemCommand("Toggle light or dark theme", "", self.action_toggle_dark)
        yield SystemCommand("Theme…", "", self.action_change_theme)
