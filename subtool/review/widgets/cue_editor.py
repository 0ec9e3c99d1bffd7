"""The current cue's text area, with live line lengths, reading speed and flag reasons."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.widgets import Static, TextArea
from textual.widgets.text_area import Selection

from subtool.captions.confidence import format_percentage
from subtool.captions.edits.typed_tags import TypedText, parse_typed_text
from subtool.captions.text_metrics import compute_reading_speed, measure_line_widths, measure_width
from subtool.document import Cue, TextRange
from subtool.italics import get_italic_mask
from subtool.printable import sanitize_text
from subtool.review.keymap import make_priority_bindings
from subtool.review.session import FlagReason, ReviewSession
from subtool.review.widgets.style_marks import describe_styling
from subtool.review.widgets.styles import get_foreground_style
from subtool.review.widgets.word_marks import (
    MisspellingFinder,
    describe_words,
    find_underlined_ranges,
)
from subtool.review.widgets.wrapping import WRAP_MARKER, count_wrapped_lines

NOTE_SEPARATOR = " · "
MIN_TEXT_LINES = 2
MIN_NOTE_LINES = 2
MIN_SIDE_BY_SIDE_LINES = 4
MAX_HEIGHT_FRACTION = 0.5  # of the screen, which leaves one cue of the list at 80 x 24


class CueTextArea(TextArea):
    BINDINGS: ClassVar = make_priority_bindings([("ctrl+a", "select_all"), *TextArea.BINDINGS])
    COMPONENT_CLASSES: ClassVar = {
        f"cue-text-area--{name}" for name in ("overflow", "low-confidence", "misspelt")
    }

    def __init__(self, session: ReviewSession, find_misspellings: MisspellingFinder) -> None:
        super().__init__(soft_wrap=True, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self._session, self._find_misspellings = session, find_misspellings
        self.cue: Cue | None = None  # as it was before any typing

    @property
    def cursor_index(self) -> int:
        """The cursor's character offset in `text`."""
        return self.selection_offsets[1]

    @cursor_index.setter
    def cursor_index(self, offset: int) -> None:
        self.move_cursor(self._get_location(offset))

    @property
    def selection_offsets(self) -> tuple[int, int]:
        """The character offsets in `text` of the selection's anchor and of the cursor."""
        anchor, cursor = (len(self.get_text_range((0, 0), end)) for end in self.selection)
        return anchor, cursor

    @selection_offsets.setter
    def selection_offsets(self, offsets: tuple[int, int]) -> None:
        self.selection = Selection(*map(self._get_location, offsets))

    def _get_location(self, offset: int) -> tuple[int, int]:
        *previous_lines, line = self.text[:offset].split("\n")
        return len(previous_lines), len(line)

    def parse_text(self) -> TypedText:
        """Return `text` as a commit would store it, with its typed tags converted to styling."""
        return parse_typed_text(self.cue.text if self.cue else "", self.text)

    def get_styled_cue(self) -> Cue | None:
        """Return `cue` with the text and styling that a commit would give it."""
        if self.cue and self.cue.text != self.text:
            return self.parse_text().apply_to_cue(self.cue)
        return self.cue

    def find_misspellings(self) -> list[TextRange]:
        """Return the misspelt ranges of `text`, except for a word that is still being typed."""
        if not self.cue:
            return []
        if self.cue.text == self.text:
            return self._find_misspellings(self.cue)
        ranges = self._find_misspellings(self.cue, self.text)
        return [item for item in ranges if item[1] != self.cursor_index]

    def refresh_marks(self) -> None:
        self._line_cache.clear()
        self.refresh()

    def get_line(self, line_index: int) -> Text:
        """Return line `line_index`, marking italics, likely wrong words and overflow."""
        line = Text(sanitize_text(self.document[line_index]), end="", no_wrap=True)
        line_offset = sum(len(previous) + 1 for previous in self.document.lines[:line_index])
        typed = self.parse_text()
        if (cue := self.get_styled_cue()) and cue.italic_ranges:
            for offset, is_italic in zip(typed.source_offsets, get_italic_mask(cue), strict=False):
                if is_italic and offset >= line_offset:
                    line.stylize("italic", offset - line_offset, offset - line_offset + 1)
        for name, ranges in {
            "low-confidence": find_underlined_ranges(self.cue, self.text) if self.cue else [],
            "misspelt": self.find_misspellings(),
        }.items():
            for start, end in ranges:
                if start >= line_offset:
                    style = get_foreground_style(self, f"cue-text-area--{name}")
                    line.stylize(style, start - line_offset, end - line_offset)
        language, max_width = self._session.language, self._session.rules.line_length
        if typed.untagged_text != self.text:  # typed tags have no width on the video
            return line
        overflow_offset = len(line)
        while measure_width(line.plain[:overflow_offset], language) > max_width:
            overflow_offset = min(overflow_offset - 1, 4 * max_width)  # bounds a very long line
        line.stylize(self.get_component_rich_style("cue-text-area--overflow"), overflow_offset)
        return line


class CueEditor(Container):
    def __init__(self, session: ReviewSession, find_misspellings: MisspellingFinder) -> None:
        super().__init__()
        self._session = session
        self.text_area = CueTextArea(session, find_misspellings)
        self._lengths_label, self._reasons_label = Static(id="lengths"), Static(id="reasons")
        self._loaded_text = ""
        self._lines_container = Horizontal(id="lines")
        self._get_key_label: Callable[[str], str] = lambda name: ""
        self._heights = 0, 0  # of the text and of the notes
        self._styled_cue: Cue | None = None  # with the typed text, at the last label update

    def compose(self) -> ComposeResult:
        with self._lines_container:
            yield self._lengths_label
            yield self.text_area
        yield self._reasons_label

    @property
    def typed_text(self) -> str | None:
        """The text area's contents, or None if they are unchanged since the row was loaded."""
        return None if self.text_area.text == self._loaded_text else self.text_area.text

    def load_current_row(self) -> None:
        row, text_area = self._session.current_row, self.text_area
        cue = row if isinstance(row, Cue) else None
        text_area.cue = cue
        self._loaded_text = "\n".join(map(sanitize_text, row.text.split("\n"))) if row else ""
        if text_area.text != self._loaded_text or not text_area.has_focus:
            with text_area.prevent(TextArea.Changed):
                text_area.load_text(self._loaded_text)

    def on_mount(self) -> None:
        self.watch(self.text_area, "scroll_y", self._update_line_lengths, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self.update_labels(self._get_key_label))

    def update_labels(self, get_key_label: Callable[[str], str]) -> None:
        """Update all but the text. `get_key_label` returns the key for a command name."""
        self._get_key_label = get_key_label
        self._styled_cue = cue = self.text_area.get_styled_cue()
        self.text_area.set_class(bool(cue and cue.italic), "italic")
        self.border_title = self._format_title()
        self._update_line_lengths()
        self._show_notes(self._list_notes())

    def _update_line_lengths(self) -> None:
        self._lengths_label.update(self._format_line_lengths(), layout=False)

    def _show_notes(self, notes: list[Content]) -> None:
        """Show `notes`, and grow if they or the text need more lines."""
        label, is_side_by_side = self._reasons_label, self.screen.has_class("-wide")
        width, min_note_lines = label.size.width or self.app.size.width, MIN_NOTE_LINES
        text_lines = max(self.text_area.wrapped_document.height, MIN_TEXT_LINES)
        if is_side_by_side:
            text_lines = min_note_lines = max(text_lines, MIN_SIDE_BY_SIDE_LINES)
        content = _join_notes(notes, width, min_note_lines)
        label.update(content, layout=False)
        note_lines = max(count_wrapped_lines(content.plain, width), min_note_lines)
        max_lines = int(self.app.size.height * MAX_HEIGHT_FRACTION) - 1
        text_lines = min(text_lines, max_lines - MIN_NOTE_LINES)
        note_lines = min(note_lines, max_lines - (0 if is_side_by_side else text_lines))
        if (text_lines, note_lines) != self._heights:
            self._heights = text_lines, note_lines
            self._lines_container.styles.height, label.styles.height = self._heights

    def _get_flag_reasons(self) -> list[FlagReason]:
        session, cue = self._session, self._styled_cue
        typed_text = cue.text if cue and self.typed_text is not None else None
        return session.get_flag_reasons(session.cursor, typed_text) if session.rows else []

    def _format_title(self) -> Content:
        session, row = self._session, self._session.current_row
        if row is None:
            return Content("No cues")
        duration_ms = row.end - row.start
        times = f"  {session.time_format.describe_span(row.start, row.end)}"
        if not isinstance(row, Cue):
            return Content.assemble(("No cue", "bold"), times)
        cue = self._styled_cue or row
        speed = compute_reading_speed(cue.text, duration_ms, session.language)
        limit = f" of {session.rules.reading_speed:g}" if session.rules.reading_speed else ""
        reasons = self._get_flag_reasons()
        is_too_fast = any(reason.label == "fast" for reason in reasons)
        return Content.assemble(
            (f"{'Sign' if cue.is_sign else 'Cue'} {session.cue_index + 1}", "bold"),
            times,
            (f"  {speed:.1f}{limit} cps", "bold $text-error" if is_too_fast else ""),
            self._format_confidence(),
        )

    def _format_confidence(self) -> Content:
        queue = self._session.confidence_queue
        if not queue.has_probabilities:
            return Content()
        assessment = queue.assessments[self._session.cue_index]
        style = "bold $text-warning" if assessment.is_low_confidence else ""
        return Content.styled(f"  conf {format_percentage(assessment.confidence)}", style)

    def _format_line_lengths(self) -> Content:
        session, limit = self._session, self._session.rules.line_length
        if not isinstance(session.current_row, Cue):
            return Content()
        # Blank lines and spaces at a line's end count while they are typed, and tags do not.
        lengths = measure_line_widths(self.text_area.parse_text().untagged_text, session.language)
        labels, wrapped = [], self.text_area.wrapped_document
        for index, length in enumerate(lengths[: self.text_area.document.line_count]):
            style = "bold $text-error" if length > limit else ""
            labels.append(Content.styled(f"{length:g}/{limit}", style))
            labels += [Content(WRAP_MARKER)] * len(wrapped.get_offsets(index))
        return Content("\n").join(labels[self.text_area.scroll_offset.y :])

    def _list_notes(self) -> list[Content]:
        row = self._session.current_row
        is_checked = bool(row and row.checked)
        parts = [Content.styled("✓ checked", "$text-success")] * is_checked
        if self._styled_cue:
            parts += describe_styling(self._styled_cue)
        for label, message, is_violation in self._get_flag_reasons():
            severity_color = "$text-error" if is_violation else "$text-warning"
            color = "$foreground 60%" if is_checked else severity_color
            parts.append(Content.assemble((f"{label}: ", f"bold {color}"), sanitize_text(message)))
        if isinstance(row, Cue):
            text, misspelt_ranges = self.text_area.text, self.text_area.find_misspellings()
            parts += describe_words(row, text, misspelt_ranges, self._get_key_label)
        return parts


def _join_notes(notes: list[Content], width: int, line_count: int) -> Content:
    """Join `notes` with as many breaks between them as fit `line_count` lines of `width` cells."""
    packed_lines: list[Content] = []
    for note in notes:
        if packed_lines and (line := packed_lines[-1] + NOTE_SEPARATOR + note).cell_length <= width:
            packed_lines[-1] = line
        else:
            packed_lines.append(note)
    newline = Content("\n")
    layouts = newline.join(notes), newline.join(packed_lines), Content(NOTE_SEPARATOR).join(notes)
    return min(layouts, key=lambda text: max(count_wrapped_lines(text.plain, width), line_count))
