"""The dialog that offers the model's alternatives and spelling suggestions for a cue's words."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Label

from subtool.captions.confidence import format_percentage
from subtool.document import TextRange
from subtool.errors import SubtoolError
from subtool.printable import sanitize_text
from subtool.review.keymap import Keymap
from subtool.review.screens.dialogs import (
    Dialog,
    DialogOptionList,
    build_container,
    show_label_text,
)

WORD_STEP_BY_KEY = {"tab": 1, "right": 1, "shift+tab": -1, "left": -1}


MAX_OPTION_COUNT = 9  # one per digit key


class WordChoices(NamedTuple):
    text_range: TextRange
    probability: float | None  # None if the word is not from the model
    alternatives: list[str]  # the model's
    is_misspelt: bool


class WordDecision(NamedTuple):
    """Replace the word at `text_range`, type over it, or accept it into the glossary."""

    action: Literal["replace", "type", "accept"]
    text_range: TextRange
    replacement: str = ""


class AlternativesDialog(Dialog[WordDecision]):
    """Shows one of `choices` at a time. Suggestions are appended, so no digit changes meaning."""

    def __init__(
        self,
        cue_text: str,
        choices: Sequence[WordChoices],
        keymap: Keymap[Any],
        toggle_playback: Callable[[], None],
        suggest_words: Callable[[str], Awaitable[list[str]]],
    ) -> None:
        super().__init__()
        self._cue_text = "\n".join(map(sanitize_text, cue_text.split("\n")))
        self._choices, self._choice_index = choices, 0
        self._keymap, self._toggle_playback = keymap, toggle_playback
        self._suggest_words = suggest_words
        self._replacements: list[str] = []  # as listed
        self._container = build_container("", "")
        self._cue_label, self._option_list = Label(id="cue-text"), DialogOptionList(compact=True)
        self._error_label = Label(classes="error-message")

    @property
    def _choice(self) -> WordChoices:
        return self._choices[self._choice_index]

    def compose(self) -> ComposeResult:
        with self._container:
            yield from (self._cue_label, self._option_list, self._error_label)

    def on_mount(self) -> None:
        self._show_word(0)

    def dispatch_keypress(self, key: str) -> bool:
        command = self._keymap.get_command(key, "list")
        command_name = command.name if command else ""
        if key.isdecimal():
            self._pick_alternative(int(key) - 1)
        elif key in WORD_STEP_BY_KEY or command_name == "alternatives":
            self._show_word(self._choice_index + WORD_STEP_BY_KEY.get(key, 1))
        elif command_name == "edit" and key != "enter":
            self.dismiss(WordDecision("type", self._choice.text_range))
        elif command_name == "add_to_glossary" and self._choice.is_misspelt:
            self.dismiss(WordDecision("accept", self._choice.text_range))
        elif command_name == "play":
            try:
                self._toggle_playback()
            except SubtoolError as error:
                show_label_text(self._error_label, str(error))
        else:
            return False
        return True

    def action_accept(self) -> None:
        self._pick_alternative(self._option_list.highlighted or 0)

    def on_option_list_option_selected(self) -> None:
        self.action_accept()

    def _pick_alternative(self, index: int) -> None:
        if 0 <= index < len(self._replacements):
            self.dismiss(
                WordDecision("replace", self._choice.text_range, self._replacements[index])
            )

    def _show_word(self, choice_index: int) -> None:
        self._choice_index = choice_index % len(self._choices)
        choice = self._choice
        word_text = self._cue_text[slice(*choice.text_range)]
        notes = [] if choice.probability is None else [format_percentage(choice.probability)]
        notes += ["misspelt"] * choice.is_misspelt
        title = f"Alternatives for “{word_text}” ({', '.join(notes)})"
        if len(self._choices) > 1:
            title += f", word {self._choice_index + 1} of {len(self._choices)}"
        self._container.border_title = Content(sanitize_text(title))
        self._container.border_subtitle = Content(self._format_key_hints())
        self._cue_label.update(Content(self._cue_text).stylize("bold reverse", *choice.text_range))
        show_label_text(self._error_label, "")
        self._replacements = []
        self._option_list.clear_options()
        self._add_options(choice.alternatives, "")
        if choice.is_misspelt:
            self._add_suggestions(choice, word_text)

    def _format_key_hints(self) -> str:
        labels = {"edit": "types", "play": "plays"}
        labels |= {"add_to_glossary": "glossary"} if self._choice.is_misspelt else {}
        hints = ["1-9 pick", *["Tab next word"] * (len(self._choices) > 1)]
        for name, label in labels.items():
            keys = [key for key in self._keymap.get_key_labels(name, "list") if key != "Enter"]
            hints += [f"{key} {label}" for key in keys[:1]]
        return " · ".join([*hints, "Esc"])

    def _add_options(self, texts: Sequence[str], note: str) -> None:
        for text in texts:
            if text not in self._replacements and len(self._replacements) < MAX_OPTION_COUNT:
                self._replacements.append(text)
                number = f"{len(self._replacements)}  ", "bold"
                self._option_list.add_option(
                    Content.assemble(number, sanitize_text(text), (note, "italic dim"))
                )
        if self._replacements and self._option_list.highlighted is None:
            self._option_list.highlighted = 0

    @work
    async def _add_suggestions(self, choice: WordChoices, word_text: str) -> None:
        try:
            suggestions, message = await self._suggest_words(word_text), "No suggestions"
        except SubtoolError as error:
            suggestions, message = [], str(error)
        if choice is self._choice:
            self._add_options(suggestions, "  spelling" * bool(choice.alternatives))
            show_label_text(self._error_label, "" if self._replacements else message)
