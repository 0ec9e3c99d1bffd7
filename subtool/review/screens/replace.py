"""The find and replace dialog for one file or a directory, with a preview of each replacement."""

import re
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.timer import Timer
from textual.widgets import Checkbox, Input, Label

from subtool.captions.edits import find_replace
from subtool.captions.edits.find_replace import CueReplacement
from subtool.document import Document
from subtool.printable import format_count
from subtool.review.keymap import make_priority_bindings
from subtool.review.screens.dialogs import Dialog, FormField, build_container, build_field_row
from subtool.review.widgets.change_list import Change, ChangeList

PREVIEW_DELAY_SECONDS = 0.1  # after the last keystroke; a guess


class ReplaceRequest(NamedTuple):
    replacements: dict[str, list[CueReplacement]]  # by file name
    glossary_term: str  # the term to add to the glossary, or ""


class DialogCheckbox(Checkbox):
    BINDINGS: ClassVar = make_priority_bindings([("space", "toggle_button")])


class ReplaceDialog(Dialog[ReplaceRequest]):
    """Searches `documents`, keyed by file name. `is_directory` adds the glossary checkbox."""

    def __init__(
        self, documents: Mapping[str, Document], query: str = "", is_directory: bool = False
    ) -> None:
        super().__init__()
        self._documents, self._initial_query, self._is_directory = documents, query, is_directory
        self._previewed_input: tuple[re.Pattern[str], str] | None = None
        self._preview_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        title = "Replace in every file" if self._is_directory else "Find and replace"
        key_hints = "Enter replaces · Tab, Space exclude a cue · Esc cancels"
        with build_container(title, key_hints, "full"):
            yield build_field_row(FormField("Find", self._initial_query))
            yield build_field_row(FormField("Replace"))
            with Horizontal(classes="field"):
                yield DialogCheckbox("Whole words", True, id="whole-words", compact=True)
                yield DialogCheckbox("Match case", id="match-case", compact=True)
                if self._is_directory:
                    yield DialogCheckbox("Add to the glossary", True, id="glossary", compact=True)
            yield Label(id="match-count")
            yield ChangeList()

    def _is_checkbox_checked(self, checkbox_id: str) -> bool:
        return self.query_one(f"#{checkbox_id}", Checkbox).value

    @on(Input.Changed)
    @on(Checkbox.Changed)
    def _schedule_preview(self) -> None:
        if self._preview_timer:
            self._preview_timer.stop()
        self._preview_timer = self.set_timer(PREVIEW_DELAY_SECONDS, self._update_preview)

    def _update_preview(self) -> bool:
        """List the pending replacements. Return False if the form is as at the previous call."""
        query, new_text = (field.value for field in self.query(Input))
        pattern = find_replace.compile_query(
            query, self._is_checkbox_checked("whole-words"), self._is_checkbox_checked("match-case")
        )
        if (pattern, new_text) == self._previewed_input:
            return False
        self._previewed_input = pattern, new_text
        changes = [
            Change(file_name, replacement)
            for file_name, document in self._documents.items()
            for replacement in find_replace.preview_replacements(document, pattern, new_text)
        ]
        cue_count, file_count = len(changes), len({change.file_name for change in changes})
        summary = f"{format_count(cue_count, 'cue')} to change"
        summary += f" in {file_count} files" * (file_count > 1)
        self.query_one("#match-count", Label).update(summary if query.strip() else "")
        self.query_one(ChangeList).set_changes(changes, pattern, new_text)
        return True

    def action_accept(self) -> None:
        if self._update_preview():
            return  # the user has not seen these replacements yet
        replacements: dict[str, list[CueReplacement]] = {}
        for file_name, replacement in self.query_one(ChangeList).selected_changes:
            replacements.setdefault(file_name, []).append(replacement)
        if replacements:
            is_term_requested = self._is_directory and self._is_checkbox_checked("glossary")
            term = self.query(Input).last().value.strip() if is_term_requested else ""
            self.dismiss(ReplaceRequest(replacements, term))
