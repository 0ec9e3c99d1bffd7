"""The help screen: every key binding, and a legend of the symbols in the list and waveform."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from subtool.printable import sanitize_text
from subtool.review.keymap import Keymap, get_keymap_path
from subtool.review.screens.dialogs import Dialog, build_container

MIN_TWO_COLUMN_WIDTH_CELLS = 150  # the terminal width at which two columns of commands fit
LEGEND = (
    "List: ✓ checked, • edited, ↳ a wrapped line, ‹…› a span with no cue, » a new speaker, "
    "⟨…⟩ italics, ↑ at the top, ▣ a sign, # a comment, ┃ selected rows. Conf is the probability "
    "that all of a cue's words are right, with ? if the cue needs a look.\n"
    "Words: underlined if their confidence is low; bold, red and underlined if misspelt.\n"
    "Times: type 1:23.5, 400ms, 12f or 00:01:23:12, with ; for drop-frame.\n"
    "Waveform: ┃ the cue's edges (drag them), ╵ words, ▽ shot changes, ▼ playhead (click to "
    "move it). The wheel scrolls, and zooms with Ctrl.\n"
    "F-keys and Ctrl keys also work while typing."
)


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar = [("question_mark,f1,q", "dismiss")]

    def __init__(self, keymap: Keymap[Any]) -> None:
        super().__init__()
        self._keymap = keymap

    def compose(self) -> ComposeResult:
        groups = [self._format_command_group(title) for title in self._keymap.groups]
        is_wide = self.app.size.width >= MIN_TWO_COLUMN_WIDTH_CELLS
        middle = len(groups) // 2
        columns = [groups[:middle], groups[middle:]] if is_wide else [groups]
        keymap_path = sanitize_text(get_keymap_path())
        rebinding_hint = f'To change a key, put a line such as split = "s f4" in {keymap_path}'
        with build_container("Keys", "↑ ↓ scroll · Esc closes", "full"), VerticalScroll():
            with Horizontal(classes="columns"):
                yield from (Static(Content("\n\n").join(column)) for column in columns)
            yield Static(Content(f"\n{LEGEND}\n{rebinding_hint}"))

    def action_accept(self) -> None:
        self.dismiss()

    def _format_command_group(self, title: str) -> Content:
        lines = [Content.styled(title, "bold $text-primary")]
        for command in self._keymap.groups[title]:
            key_labels = "  ".join(self._keymap.get_key_labels(command.name))
            keys = f" {key_labels:<19} ", "bold $footer-key-foreground"
            name = command.name, "$foreground 60%"
            lines.append(Content.assemble(keys, f"{command.help:<33}", name))
        return Content("\n").join(lines)
