"""Generic modal dialogs: a form of text fields, and a choice from a list."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding
from textual.color import Color
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.geometry import Region
from textual.renderables.background_screen import BackgroundScreen
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input, Label, OptionList

from subtool.errors import SubtoolError
from subtool.printable import sanitize_text
from subtool.review.keymap import make_priority_bindings


class FormField(NamedTuple):
    label: str
    value: str = ""
    placeholder: str = ""


class DialogInput(Input):
    BINDINGS: ClassVar = make_priority_bindings(Input.BINDINGS)


class DialogOptionList(OptionList):
    BINDINGS: ClassVar = make_priority_bindings(OptionList.BINDINGS)


def build_field_row(field: FormField) -> Horizontal:
    text_input = DialogInput(sanitize_text(field.value), field.placeholder, compact=True)
    text_input.cursor_blink = False
    return Horizontal(Label(field.label), text_input, classes="field")


def show_label_text(label: Label, text: str) -> None:
    """Show `text` in `label`, or hide `label` if `text` is empty."""
    if text or label.display:
        label.update(Content(sanitize_text(text)))
        label.display = bool(text)


def build_container(title: str, key_hints: str, size_class: str = "") -> Vertical:
    container = Vertical(classes=f"dialog {size_class}")
    container.border_title = Content(sanitize_text(title))
    container.border_subtitle = Content(key_hints)
    return container


@lru_cache(maxsize=256)
def _tint_style(style: Style | None, tint: Color) -> Style:
    """Return `style` seen through the translucent `tint`."""
    [segment] = BackgroundScreen.process_segments([Segment(" ", style)], tint)
    return segment.style or Style.null()


class Dialog[Result](ModalScreen[Result]):
    """A modal screen that is dismissed with a `Result`, or with None if it is cancelled."""

    BINDINGS: ClassVar = [
        Binding("escape", "dismiss", priority=True),
        Binding("enter", "accept", priority=True),
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
    ]
    # No dialog's style depends on the terminal size, and a breakpoint would restyle it on opening.
    HORIZONTAL_BREAKPOINTS: ClassVar = []  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = []  # type: ignore[misc]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the screen below, dimmed. Textual's own takes 40 ms at 160 x 50."""
        stack = self.app.screen_stack
        if self not in stack[1:]:
            return super().render_lines(crop)
        strips = stack[stack.index(self) - 1]._compositor.render_strips(self.size)
        tint = self.styles.background
        return [
            Strip(
                Segment(text, _tint_style(style, tint))
                for text, style, _ in strip.crop_extend(crop.x, crop.right, None)
            )
            for strip in strips[crop.y : crop.bottom]
        ]


class FormDialog[Result](Dialog[Result]):
    """A form whose result is `process_values(*field_values)`.

    If that raises `SubtoolError`, the dialog shows the message and stays open.
    `describe_values(*field_values)` gives a preview below the fields while the user types.
    """

    BINDINGS: ClassVar = [("down", "app.focus_next"), ("up", "app.focus_previous")]

    def __init__(
        self,
        title: str,
        fields: Sequence[FormField],
        process_values: Callable[..., Result],
        describe_values: Callable[..., str] | None = None,
    ) -> None:
        super().__init__()
        self._title, self._fields, self._process_values = title, fields, process_values
        self._describe_values = describe_values or self._join_overflowing_values
        self._rejected_values: list[str] | None = None  # while their error is shown
        self._preview_label = Label(classes="preview")
        self._error_label = Label(classes="error-message")

    def compose(self) -> ComposeResult:
        with build_container(self._title, "Enter accepts · Esc cancels"):
            yield from map(build_field_row, self._fields)
            yield from (self._preview_label, self._error_label)

    def on_mount(self) -> None:
        self.call_after_refresh(self._update_preview)

    def on_input_changed(self) -> None:
        self._update_preview()

    def action_accept(self) -> None:
        try:
            self.dismiss(self._process_values(*self._get_values()))
        except SubtoolError as error:
            self._rejected_values = self._get_values()
            show_label_text(self._preview_label, "")
            show_label_text(self._error_label, str(error))

    def _get_values(self) -> list[str]:
        return [field.value for field in self.query(Input)]

    def _update_preview(self) -> None:
        if (values := self._get_values()) == self._rejected_values:
            return
        self._rejected_values = None
        try:
            preview = self._describe_values(*values)
        except SubtoolError:  # the input may be incomplete, so only Enter reports it
            preview = " "
        show_label_text(self._preview_label, preview)
        show_label_text(self._error_label, "")

    def _join_overflowing_values(self, *values: str) -> str:
        """Return the `values` that their fields show only in part."""
        width = self.query(Input).first().size.width
        return " · ".join(value for value in values if 0 < width <= cell_len(value))


class ChoiceDialog(Dialog[int]):
    """A list of (heading, text) `options`. The result is the index of the chosen option."""

    def __init__(self, title: str, options: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._title, self._options = title, options

    def compose(self) -> ComposeResult:
        items: list[Content | None] = []
        for heading, text in self._options:
            body = f"\n{sanitize_text(text)}" if text else ""
            prompt = Content.assemble((sanitize_text(heading), "bold"), body)
            items += [prompt, None]  # None is a separator
        with build_container(self._title, "Enter chooses · Esc cancels"):
            yield DialogOptionList(*items, compact=True)

    def action_accept(self) -> None:
        self.dismiss(self.query_one(OptionList).highlighted)

    def on_option_list_option_selected(self) -> None:
        self.action_accept()
