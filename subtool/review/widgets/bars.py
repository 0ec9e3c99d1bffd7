"""The title bar, message bar and key bar (footer) of a screen."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len
from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from subtool.printable import sanitize_text

KeyHint = tuple[str, str, str]  # command name, key label, description
PINNED_COMMANDS = ("palette", "help")  # they lead to all the others


class TitleBar(Widget):
    """A left-aligned title, truncated to fit, and a right-aligned status."""

    ALLOW_SELECT = False
    title = status = Content()

    def set_content(self, name: str, status: Content) -> None:
        title = Content.styled(sanitize_text(name), "bold")
        if not (title.is_same(self.title) and status.is_same(self.status)):
            self.title, self.status = title, status
            self.refresh()

    def render(self) -> Content:
        title_width = max(self.size.width - self.status.cell_length - 1, 1)
        return self.title.truncate(title_width, ellipsis=True, pad=True) + " " + self.status


class MessageBar(Widget):
    """The latest message. A long one wraps onto more lines, so that an error is not truncated."""

    message = ""

    def show_message(self, message: str, is_warning: bool = False) -> None:
        message, width = sanitize_text(message), self.size.width
        if message != self.message:
            was_wrapped = cell_len(self.message) > width
            self.message, self._is_warning = message, is_warning
            self.refresh(layout=was_wrapped or cell_len(message) > width)

    def render(self) -> Content:
        color = "$text-warning" if self.message and self._is_warning else "$text-success"
        return Content.styled(self.message or " ", color)


class KeyBar(Widget):
    """Clickable key hints. It shows as many as fit, and always those for PINNED_COMMANDS."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        command_name: str

    hints: tuple[KeyHint, ...] = ()

    def set_hints(self, hints: Iterable[KeyHint]) -> None:
        if (hints := tuple(hints)) != self.hints:
            self.hints = hints
            self.refresh()

    def _get_visible_hints(self) -> list[tuple[str, Content]]:
        """Return (command name, rendered text) for each key binding hint that fits in the bar."""
        hints = [
            (name, Content.assemble((key, "bold $footer-key-foreground"), f" {description}  "))
            for name, key, description in self.hints
        ]
        max_width = self.size.width + 2  # the last hint's two trailing spaces may overflow
        for hint in [hint for hint in reversed(hints) if hint[0] not in PINNED_COMMANDS]:
            if sum(content.cell_length for _, content in hints) > max_width:
                hints.remove(hint)
        return hints

    def render(self) -> Content:
        return Content().join(content for _, content in self._get_visible_hints())

    def on_click(self, event: events.Click) -> None:
        end_x = self.gutter.left
        for name, content in self._get_visible_hints():
            end_x += content.cell_length
            if event.x < end_x:
                self.post_message(self.Clicked(name))
                return
