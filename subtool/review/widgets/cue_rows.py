"""Lays out the cue list's rows as lines of styled text. No text is truncated: long lines wrap."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest

from rich.cells import cell_len

from subtool.captions.confidence import format_percentage
from subtool.captions.edits.dialogue import find_turn_offsets
from subtool.captions.text_metrics import compute_reading_speed
from subtool.document import Cue, TextRange
from subtool.italics import get_italic_ranges
from subtool.printable import sanitize_text
from subtool.review.session import ReviewSession
from subtool.review.timecodes import HOUR_MS
from subtool.review.widgets.style_marks import ITALIC_MARKERS, format_cue_markers
from subtool.review.widgets.word_marks import TURN_MARKER, MisspellingFinder, find_underlined_ranges
from subtool.review.widgets.wrapping import WRAP_MARKER, find_wrap_offsets

GUTTER_CELLS = 2  # the cursor and the check mark
MIN_TEXT_CELLS = 43  # a margin and a 42-character line; optional columns must leave this much
MAX_CACHED_ROWS = 256  # more than a screen shows
FLAGS_CELLS = 12

StyledText = tuple[str, str]  # text, and space-separated style names of `CueList`
StyledLine = tuple[StyledText, ...]


class RowFormatter:
    """Formats the rows of `session` for a list of `width` cells. Valid until the next edit."""

    def __init__(
        self, session: ReviewSession, find_misspellings: MisspellingFinder, width: int
    ) -> None:
        self._session, self._find_misspellings = session, find_misspellings
        self._time_format = session.time_format
        end_ms = session.rows[-1].end if session.rows else 0
        self._include_hours = end_ms >= HOUR_MS
        time_width = len(self._time_format.format_time(end_ms))
        widths = {"#": len(str(len(session.rows))), "In": time_width, "Out": time_width}
        if session.confidence_queue.has_probabilities:
            widths["Conf"] = 4
        self._text_width = width - GUTTER_CELLS - sum(widths.values()) - len(widths)
        for title, column_width in {"CPS": 3, "Dur": 5, "Flags": FLAGS_CELLS}.items():
            if self._text_width - column_width - 1 >= MIN_TEXT_CELLS:
                widths[title] = column_width
                self._text_width -= column_width + 1
        titles = "#", "In", "Out", "Dur", "CPS", "Conf", "Flags"
        self._column_widths = {title: widths[title] for title in titles if title in widths}
        self._columns_width = width - GUTTER_CELLS - self._text_width

    def format_heading(self) -> StyledLine:
        titles = "".join(self._pad_cell(title, title) for title in self._column_widths)
        return ((f"{' ' * GUTTER_CELLS}{titles} Text", "heading"),)

    def format_row(self, row_index: int) -> list[StyledLine]:
        session, row = self._session, self._session.rows[row_index]
        is_current = row_index == session.cursor
        gutter = "▌" if is_current else " "
        if session.has_range and row_index in session.selected_rows:
            gutter = "█" if is_current else "┃"
        is_edited = isinstance(row, Cue) and row.edited
        state = ("✓", "checked") if row.checked else ("•" if is_edited else " ", "muted")
        blank_columns = ((" " * self._columns_width, "muted"),)
        lines = zip_longest(self._format_columns(row_index), self._format_text(row_index))
        return [
            (
                (gutter, "text"),
                (" ", "muted") if line_index else state,
                *(columns or blank_columns),
                *(text or ()),
            )
            for line_index, (columns, text) in enumerate(lines)
        ]

    def count_lines(self, row_index: int) -> int:
        """Return the height of `format_row(row_index)`, without formatting an unflagged row."""
        if self._session.get_flag_reasons(row_index):
            return len(self.format_row(row_index))
        return len(self._format_text(row_index))

    def _pad_cell(self, title: str, text: str) -> str:
        alignment = "<" if title in ("In", "Out", "Flags") else ">"
        return f"{text:{alignment}{self._column_widths[title]}} "

    def _format_columns(self, row_index: int) -> list[StyledLine]:
        """Return the line of numbers, and lines for the flags that have no room in that."""
        session, row, time_format = self._session, self._session.rows[row_index], self._time_format
        style, duration_ms = "text" if row_index == session.cursor else "muted", row.end - row.start
        duration = time_format.format_duration(duration_ms, decimal_count=1)
        cells = {
            "In": (time_format.format_time(row.start, self._include_hours), style),
            "Out": (time_format.format_time(row.end, self._include_hours), style),
            "Dur": (duration if len(duration) <= 5 else f"{duration_ms // 60_000}m", style),
        }
        if isinstance(row, Cue):
            cue_index = session.cue_indices[row_index]
            assessment = session.confidence_queue.assessments[cue_index]
            percentage = format_percentage(assessment.confidence)
            speed = min(compute_reading_speed(row.text, duration_ms, session.language), 999)
            cells["#"], cells["CPS"] = (str(cue_index + 1), style), (f"{speed:.0f}", style)
            is_low = assessment.is_low_confidence
            cells["Conf"] = (f"?{percentage}", "warning") if is_low else (percentage, style)
        reasons = session.get_flag_reasons(row_index)
        flags = " ".join(dict.fromkeys(reason.label for reason in reasons))
        flags_style = "error" if any(reason.is_violation for reason in reasons) else "warning"
        flags_style = "muted" if row.checked else flags_style
        if len(flags) <= self._column_widths.get("Flags", 0):
            cells["Flags"], flags = (flags, flags_style), ""
        elif not isinstance(row, Cue):  # its text gives the reason
            flags = ""
        first_line = tuple(
            (self._pad_cell(title, text), cell_style)
            for title in self._column_widths
            for text, cell_style in [cells.get(title, ("", style))]
        )
        indent, width = self._column_widths["#"] + 1, self._columns_width
        offsets = [*find_wrap_offsets(flags, width - indent - 1), len(flags)] if flags else []
        flag_lines = ((" " * indent + flags[a:b]).ljust(width) for a, b in pairwise(offsets))
        return [first_line, *(((text, flags_style),) for text in flag_lines)]

    def _format_text(self, row_index: int) -> Sequence[StyledLine]:
        row = self._session.rows[row_index]
        if isinstance(row, Cue):
            return _format_cue_text(row, tuple(self._find_misspellings(row)), self._text_width)
        description = f"{row.kind}: {row.text}" if row.text else row.reason
        text = f"‹{sanitize_text(description)}›", "muted" if row.checked else "warning"
        return list(_wrap_line([(" ", "text"), text], self._text_width))


@lru_cache(maxsize=MAX_CACHED_ROWS)
def _format_cue_text(cue: Cue, misspelt: tuple[TextRange, ...], width: int) -> list[StyledLine]:
    """Return the lines of `cue.text`, each after a one-cell margin, with the marks on its words."""
    text, italic_ranges = cue.text, get_italic_ranges(cue)
    ranges_by_style = {
        "italic": italic_ranges,
        "low-confidence": find_underlined_ranges(cue, text),
        "misspelt": misspelt,
    }
    turn_offsets = {
        offset + text[offset].isspace()
        for offset in find_turn_offsets(text, cue.words)
        if cue.words
    }
    if cue.words and cue.words[0].is_turn_start:
        turn_offsets.add(0)
    lines: list[list[StyledText]] = [[(TURN_MARKER if 0 in turn_offsets else " ", "turn")]]
    if markers := format_cue_markers(cue):
        lines[0].append((f"{markers} ", "marker"))
    edges = {0, len(text), *turn_offsets}
    edges.update(
        offset for ranges in ranges_by_style.values() for item in ranges for offset in item
    )
    for start, end in pairwise(sorted(edges)):
        if start and start in turn_offsets:
            if text[start - 1] == "\n":  # the marker replaces the margin
                lines[-1].clear()
            lines[-1].append((TURN_MARKER, "turn"))
        names = [
            name
            for name, ranges in ranges_by_style.items()
            if any(low <= start < high for low, high in ranges)
        ]
        style = " ".join(["text", *names])
        if any(start == low for low, _ in italic_ranges):
            lines[-1].append((ITALIC_MARKERS[0], "marker"))
        first_part, *other_parts = map(sanitize_text, text[start:end].split("\n"))
        lines[-1].append((first_part, style))
        lines += ([(" ", "text"), (part, style)] for part in other_parts)
        if any(end == high for _, high in italic_ranges):
            lines[-1].append((ITALIC_MARKERS[1], "marker"))
    return [wrapped for line in lines for wrapped in _wrap_line(line, width)]


def _wrap_line(parts: Sequence[StyledText], width: int) -> Iterator[StyledLine]:
    """Yield `parts` as lines of at most `width` cells, with `WRAP_MARKER` before later lines."""
    plain, prefix = "".join(text for text, _ in parts), f" {WRAP_MARKER} "
    if cell_len(plain) <= width:
        yield tuple(parts)
        return
    for start, end in pairwise([*find_wrap_offsets(plain, width - len(prefix)), len(plain)]):
        line, offset = [(prefix, "muted")] if start else [], 0
        for text, style in parts:
            if piece := text[max(start - offset, 0) : max(end - offset, 0)]:
                line.append((piece, style))
            offset += len(text)
        yield tuple(line)
