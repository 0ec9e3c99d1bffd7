"""The cue list. It lays out only the visible rows, so its cost is independent of the cue count.

Rows differ in height, so the list scrolls by rows: `scroll_offset.y` is the first visible row.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from subtool.review.session import ReviewSession
from subtool.review.widgets.cue_rows import MAX_CACHED_ROWS, RowFormatter, StyledLine
from subtool.review.widgets.styles import get_foreground_style
from subtool.review.widgets.word_marks import MisspellingFinder

MAX_SCROLL_MARGIN_ROWS = 3  # kept visible above and below the cursor; a guess
LINES_PER_MARGIN_ROW = 8  # a shorter list has a smaller margin; a guess
CUE_LIST_STYLES = (
    "heading",
    "cursor",
    "selected",
    "muted",
    "error",
    "warning",
    "checked",
    "text",
    "italic",
    "low-confidence",
    "misspelt",
    "turn",
    "marker",
)


class CueList(ScrollView, can_focus=False):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar = {f"cue-list--{name}" for name in CUE_LIST_STYLES}

    @dataclass
    class RowClicked(Message):
        row_index: int
        is_double_click: bool

    @dataclass
    class RangeSelected(Message):
        row_index: int
        anchor: int | None  # the row where a drag began; None extends the current selection

    def __init__(self, session: ReviewSession, find_misspellings: MisspellingFinder) -> None:
        super().__init__()
        self._session, self._find_misspellings = session, find_misspellings
        self._strips: list[Strip] = []  # as last drawn, from the heading down
        self._line_rows: list[int] = []  # the row index of each line below the heading
        self._drag_anchor: int | None = None  # the row on which the mouse button went down
        self._drag_row: int | None = None  # the row that a drag last reached

    def count_page_rows(self, direction: int) -> int:
        """Return how many rows after (`direction` 1) or before (-1) the cursor fill one page."""
        cursor = self._session.cursor
        return max(
            abs(self._find_page_end(self._create_formatter(), cursor, direction) - cursor), 1
        )

    def scroll_to_cursor(self) -> None:
        cursor, last_row = self._session.cursor, len(self._session.rows) - 1
        if self.size.height:
            formatter = self._create_formatter()
            max_top_row = max(self._find_page_end(formatter, last_row, -1), 0)
            self.virtual_size = Size(0, max_top_row + self.size.height)
            margin = min(MAX_SCROLL_MARGIN_ROWS, self.size.height // LINES_PER_MARGIN_ROW)
            min_top_row = self._find_page_end(formatter, min(cursor + margin, last_row), -1)
            top_row = max(min(self.scroll_offset.y, cursor - margin), min_top_row)
            self.scroll_to(y=min(top_row, cursor), animate=False, immediate=True, force=True)
        self.refresh()

    def on_resize(self) -> None:
        self.scroll_to_cursor()

    def on_click(self, event: events.Click) -> None:
        if (row_index := self._find_row(event)) is None or self._drag_row is not None:
            return
        if event.shift or event.ctrl:  # many terminals keep Shift+click for their own selection
            self.post_message(self.RangeSelected(row_index, None))
        else:
            self.post_message(self.RowClicked(row_index, event.chain == 2))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._drag_anchor = self._find_row(event) if event.button == 1 else None
        self._drag_row = None
        self.capture_mouse(self._drag_anchor is not None)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag_anchor is None or not self._line_rows:
            return
        if (row_index := self._find_row(event)) is None:  # beyond the list, which scrolls it
            row_index = self._line_rows[0] - 1 if event.y < 1 else self._line_rows[-1] + 1
        if row_index != (self._drag_anchor if self._drag_row is None else self._drag_row):
            self._drag_row = row_index
            self.post_message(self.RangeSelected(row_index, self._drag_anchor))

    def on_mouse_up(self) -> None:
        self._drag_anchor = None
        self.release_mouse()

    def render_line(self, y: int) -> Strip:
        if y == 0 or len(self._strips) != self.size.height:
            self._render_visible_rows()
        return self._strips[y]

    def _find_row(self, event: events.MouseEvent) -> int | None:
        return self._line_rows[event.y - 1] if 0 < event.y <= len(self._line_rows) else None

    def _create_formatter(self) -> RowFormatter:
        width = self.scrollable_content_region.width
        return RowFormatter(self._session, self._find_misspellings, width)

    def _find_page_end(self, formatter: RowFormatter, row_index: int, direction: int) -> int:
        """Return the farthest row from `row_index` in `direction` that fits on a page with it."""
        end_row, free_line_count = row_index, self.size.height - 1
        while 0 <= row_index < len(self._session.rows):
            free_line_count -= formatter.count_lines(row_index)
            if free_line_count < 0:
                break
            end_row, row_index = row_index, row_index + direction
        return end_row

    def _render_visible_rows(self) -> None:
        session, formatter, height = self._session, self._create_formatter(), self.size.height
        width, default_style = self.scrollable_content_region.width, self.rich_style
        styles = tuple(get_foreground_style(self, f"cue-list--{name}") for name in CUE_LIST_STYLES)

        def render_row_line(line: StyledLine, style_name: str) -> Strip:
            style = style_name and self.get_component_rich_style(f"cue-list--{style_name}")
            return _build_strip(line, width, style or default_style, styles)

        self._strips, self._line_rows = [render_row_line(formatter.format_heading(), "heading")], []
        for row_index in range(self.scroll_offset.y, len(session.rows)):
            if len(self._strips) >= height:
                break
            style_name = "selected" if row_index in session.selected_rows else ""
            style_name = "cursor" if row_index == session.cursor else style_name
            for line in formatter.format_row(row_index)[: height - len(self._strips)]:
                self._strips.append(render_row_line(line, style_name))
                self._line_rows.append(row_index)
        self._strips += [Strip.blank(width, default_style)] * (height - len(self._strips))


@lru_cache(maxsize=MAX_CACHED_ROWS)
def _build_strip(
    line: StyledLine, width: int, base_style: Style, styles: tuple[Style, ...]
) -> Strip:
    """Return `line` padded to `width` cells. `styles` has one item for each of CUE_LIST_STYLES."""
    style_by_name = dict(zip(CUE_LIST_STYLES, styles, strict=True))
    segments = (
        Segment(text, sum(map(style_by_name.__getitem__, names.split()), base_style))
        for text, names in line
    )
    return Strip(segments).adjust_cell_length(width, base_style)
