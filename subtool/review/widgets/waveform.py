"""The audio waveform, with cue edges, word starts, shot changes and the playhead."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from subtool.captions.edits.timing import Edge
from subtool.document import Cue, Word
from subtool.printable import sanitize_text
from subtool.review.session import ReviewSession
from subtool.review.timecodes import PEAK_INTERVAL_MS
from subtool.review.widgets.styles import get_foreground_style
from subtool.review.widgets.word_marks import TURN_MARKER

ZOOM_LEVELS_MS = (10, 20, 30, 50, 70, 100, 150, 250, 500, 1000, 2500, 10_000)  # per column
# The approximate visible duration until the user zooms: the longest cue and its neighbours' edges.
DEFAULT_VIEW_MS = 10_000
RULER_INTERVALS_MS = (200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000, 300_000)
MIN_RULER_SPACING_COLUMNS = 14  # between labels; a guess
WORD_LINE_COUNT = 2  # together they hold 20 characters a second at 100 ms per column
MAX_LABEL_SHIFT_COLUMNS = 6  # from a word's start to its label, in fast speech; a guess
BAR_GLYPHS = " ▁▂▃▄▅▆▇█"  # indexed by height in eighths of a line
# The loudest visible column fills the height only if it reaches this level, out of 255.
MIN_FULL_SCALE_LEVEL = 64  # a guess
# Earlier rows that are tested for visibility, because overlapping cues may extend into the view.
LOOKBACK_ROWS = 8  # a guess
WAVEFORM_STYLES = (
    "gap",
    "cue",
    "current",
    "review-item",
    "ruler",
    "edge",
    "shot",
    "word",
    "turn",
    "playhead",
    "readout",
)


class Canvas:
    """A grid of (character, foreground style name), with a background style name per column."""

    def __init__(self, width: int, height: int) -> None:
        self.cells = [[(" ", "")] * width for _ in range(height)]
        self.backgrounds = ["gap"] * width

    def draw_text(self, x: int, y: int, text: str, style: str) -> None:
        """Draw `text` from column `x` of line `y`, or do nothing if it does not fit entirely."""
        line, width = self.cells[y], cell_len(text)
        if x >= 0 and width and x + width <= len(line):
            # Text with wide or combining characters is stored whole in its first cell.
            glyphs = text if len(text) == width else [text, *[""] * (width - 1)]
            line[x : x + width] = [(glyph, style) for glyph in glyphs]


class Waveform(Widget):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar = {f"waveform--{name}" for name in WAVEFORM_STYLES}

    @dataclass
    class Clicked(Message):
        time_ms: int

    @dataclass
    class EdgeDragged(Message):
        edge: Edge
        time_ms: int

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self._session = session
        self.peaks = b""
        self.placeholder = ""  # shown until the peaks are loaded
        self.playhead_ms = 0
        self.playback_speed = 1.0
        self.view_start_ms = 0  # the time at column 0
        self.column_ms = ZOOM_LEVELS_MS[0]  # the duration of one column
        self._has_manual_zoom = False
        self._drag: tuple[Edge, int] | None = None  # the dragged edge and its time in ms
        self._mouse_down_x = 0
        self._strips: list[Strip] = []

    @property
    def _first_word_line(self) -> int:
        """The y coordinate of the first line below the waveform, where words are drawn."""
        return max(self.size.height - WORD_LINE_COUNT, 1)

    def get_column_at_time(self, time_ms: int) -> int:
        return (time_ms - self.view_start_ms) // self.column_ms

    def _get_time_at_column(self, column: int) -> int:
        return self.view_start_ms + column * self.column_ms

    def center_on_time(self, time_ms: int) -> None:
        first_column = max(time_ms // self.column_ms - self.size.width // 2, 0)
        self.view_start_ms = first_column * self.column_ms
        self.refresh()

    def center_on_current_row(self) -> None:
        """Center the view on the selected row, or as nearly as keeps the row's start visible."""
        if row := self._session.current_row:
            max_offset_ms = (self.size.width // 2 - 2) * self.column_ms
            self.center_on_time(min((row.start + row.end) // 2, row.start + max_offset_ms))

    def scroll_to_time(self, time_ms: int) -> None:
        """Center the view on `time_ms`, unless that is already visible."""
        if not 0 <= self.get_column_at_time(time_ms) < self.size.width:
            self.center_on_time(time_ms)
        self.refresh()

    def change_zoom(self, level_count: int) -> None:
        """Zoom in by `level_count` levels, or out if it is negative."""
        self._has_manual_zoom = True
        level = ZOOM_LEVELS_MS.index(self.column_ms) - level_count
        self.column_ms = ZOOM_LEVELS_MS[min(max(level, 0), len(ZOOM_LEVELS_MS) - 1)]
        self.center_on_current_row()
        self.scroll_to_time(self.playhead_ms)

    def on_resize(self) -> None:
        if not self._has_manual_zoom:
            self.column_ms = min(
                ZOOM_LEVELS_MS,
                key=lambda column_ms: abs(column_ms * self.size.width - DEFAULT_VIEW_MS),
            )
        self.center_on_current_row()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        row, time_ms = self._session.current_row, self._get_time_at_column(event.x)
        if isinstance(row, Cue):
            edge_times: dict[Edge, int] = {"start": row.start, "end": row.end - 1}
            nearest_edge = min(edge_times, key=lambda edge: abs(edge_times[edge] - time_ms))
            if abs(self.get_column_at_time(edge_times[nearest_edge]) - event.x) <= 1:
                self._drag = nearest_edge, time_ms
                self.capture_mouse()
        self._mouse_down_x = event.x

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag:
            self._drag = self._drag[0], self._get_time_at_column(event.x)
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        time_ms, drag, self._drag = self._get_time_at_column(event.x), self._drag, None
        self.release_mouse()
        if drag and event.x != self._mouse_down_x:
            self.post_message(self.EdgeDragged(drag[0], time_ms))
        else:
            self.post_message(self.Clicked(time_ms))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._handle_mouse_wheel(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._handle_mouse_wheel(event, 1)

    def _handle_mouse_wheel(self, event: events.MouseEvent, direction: int) -> None:
        if event.ctrl:
            self.change_zoom(-direction)
        else:
            self.view_start_ms = max(
                self._get_time_at_column(direction * (self.size.width // 8)), 0
            )
            self.refresh()

    def render_line(self, y: int) -> Strip:
        if y == 0 or len(self._strips) != self.size.height:
            self._strips = self._render_canvas_lines(self._draw_canvas())
        return self._strips[y]

    def _render_canvas_lines(self, canvas: Canvas) -> list[Strip]:

        @cache
        def get_style(foreground: str, background: str) -> Style:
            style = self.get_component_rich_style(f"waveform--{background}")
            if foreground:
                style += get_foreground_style(self, f"waveform--{foreground}")
            return style

        strips = []
        for y, line in enumerate(canvas.cells):
            backgrounds = canvas.backgrounds if y else ["gap"] * len(line)
            runs = groupby(zip(line, backgrounds, strict=True), lambda cell: (cell[0][1], cell[1]))
            segments = [
                Segment("".join(cell[0][0] for cell in run), get_style(*style_names))
                for style_names, run in runs
            ]
            strips.append(Strip(segments).adjust_cell_length(len(line), get_style("", "gap")))
        return strips

    def _draw_canvas(self) -> Canvas:
        canvas = Canvas(*self.size)
        start_ms, end_ms = self.view_start_ms, self._get_time_at_column(self.size.width)
        self._draw_amplitudes(canvas)
        row_indices = self._get_visible_row_indices(start_ms, end_ms)
        for row_index in row_indices:
            self._draw_row(canvas, row_index)
        rows = (self._session.rows[index] for index in sorted(row_indices))
        self._draw_words(
            canvas, [word for row in rows if isinstance(row, Cue) for word in row.words]
        )
        shots = self._session.document.shot_changes or ()
        for shot_ms in shots[bisect_left(shots, start_ms) : bisect_left(shots, end_ms)]:
            self._draw_marker(canvas, shot_ms, "▽┊", "shot")
        self._draw_marker(canvas, self.playhead_ms, "▼│", "playhead")
        self._draw_readout(canvas)
        self._draw_ruler(canvas)
        if self.placeholder:
            text = f" {sanitize_text(self.placeholder)} "[: self.size.width]
            x, y = (self.size.width - cell_len(text)) // 2, (self._first_word_line + 1) // 2
            canvas.draw_text(x, y, text, "word")
        return canvas

    def _get_visible_row_indices(self, start_ms: int, end_ms: int) -> list[int]:
        """Return indices of rows overlapping `start_ms` to `end_ms`, the selected row's last."""
        session = self._session
        first_index = max(session.find_row_at_time(start_ms) - LOOKBACK_ROWS, 0)
        end_index = min(session.find_row_at_time(end_ms) + 1, len(session.rows))
        visible_indices = (
            index for index in range(first_index, end_index) if session.rows[index].end > start_ms
        )
        return sorted(visible_indices, key=lambda index: index == session.cursor)  # drawn on top

    def _draw_readout(self, canvas: Canvas) -> None:
        """Draw the playhead's time, and the playback speed unless it is 1, at the top right."""
        speed = f" {self.playback_speed:g}×" * (self.playback_speed != 1)
        text = f" ▼ {self._session.time_format.format_time(self.playhead_ms)}{speed} "
        canvas.draw_text(self.size.width - len(text), 0, text, "readout")

    def _draw_ruler(self, canvas: Canvas) -> None:
        time_format = self._session.time_format
        min_interval_ms = MIN_RULER_SPACING_COLUMNS * self.column_ms
        interval_ms = next(value for value in RULER_INTERVALS_MS if value >= min_interval_ms)
        first_tick_ms = -(-self.view_start_ms // interval_ms) * interval_ms
        for time_ms in range(first_tick_ms, self._get_time_at_column(self.size.width), interval_ms):
            label = time_format.format_time(time_ms)
            if not time_format.timecode_fps:
                label = label[: -2 if interval_ms < 1000 else -4]
            x, text = self.get_column_at_time(time_ms), f"╷{label}"
            if all(not style for _, style in canvas.cells[0][x : x + len(text)]):
                canvas.draw_text(x, 0, text, "ruler")

    def _draw_amplitudes(self, canvas: Canvas) -> None:
        height, peaks_per_column = self._first_word_line - 1, self.column_ms // PEAK_INTERVAL_MS
        first_peak = self.view_start_ms // PEAK_INTERVAL_MS
        edges = (first_peak + x * peaks_per_column for x in range(self.size.width + 1))
        levels = [sum(self.peaks[start:end]) // peaks_per_column for start, end in pairwise(edges)]
        full_scale = max([*levels, MIN_FULL_SCALE_LEVEL])
        for x, level in enumerate(levels):
            eighths = level * height * 8 // full_scale
            for line in range(-(-eighths // 8)):
                canvas.cells[height - line][x] = BAR_GLYPHS[min(eighths - 8 * line, 8)], ""

    def _draw_row(self, canvas: Canvas, row_index: int) -> None:
        session = self._session
        row, is_current = session.rows[row_index], row_index == session.cursor
        edge_times = {"start": row.start, "end": row.end - 1}
        if self._drag and is_current:
            edge_times[self._drag[0]] = self._drag[1]
        first_x, last_x = map(self.get_column_at_time, edge_times.values())
        cue_background = "current" if is_current else "cue"
        background = cue_background if isinstance(row, Cue) else "review-item"
        for x in range(max(first_x, 0), min(last_x + 1, self.size.width)):
            canvas.backgrounds[x] = background
        label = str(session.cue_indices[row_index] + 1) if isinstance(row, Cue) else row.kind
        if last_x - max(first_x, 0) > len(label) + 1:
            style = "edge" if is_current else "ruler"
            canvas.draw_text(max(first_x, 0) + 1, 1, label, style)
            for y in range(1, self._first_word_line):
                canvas.draw_text(first_x, y, "┃" if is_current else "│", style)
                canvas.draw_text(last_x, y, "┃" if is_current else "│", style)

    def _draw_words(self, canvas: Canvas, words: list[Word]) -> None:
        """Label each word on the first line that is free at its start, after a tick.

        If no line is free, the label follows the one that ends first, and has no tick.
        """
        free_columns = dict.fromkeys(range(self._first_word_line, self.size.height), 0)  # by line
        for word in words if free_columns else ():
            x, text = self.get_column_at_time(word.start), sanitize_text(word.text.strip())
            label_x, y = min((max(x, free_x), y) for y, free_x in free_columns.items())
            if x < 0 or label_x - x > MAX_LABEL_SHIFT_COLUMNS:
                continue
            if word.is_turn_start:
                canvas.draw_text(label_x, y, TURN_MARKER, "turn")
            elif label_x == x:
                canvas.draw_text(x, y, "╵", "ruler")
            canvas.draw_text(label_x + 1, y, text, "word")
            free_columns[y] = label_x + 1 + cell_len(text)

    def _draw_marker(self, canvas: Canvas, time_ms: int, glyphs: str, style: str) -> None:
        """Draw a vertical line at `time_ms`, with `glyphs[0]` at the top and `glyphs[1]` below."""
        for y in range(self._first_word_line):
            canvas.draw_text(self.get_column_at_time(time_ms), y, glyphs[y > 0], style)
