"""The state of one review, independent of the UI: document, undo history, rows, flags, cursor."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate, compress
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from subtool.captions.checks import Checker, Violation
from subtool.captions.edits.cues import EditError, get_start
from subtool.captions.edits.history import UndoHistory, UndoStep
from subtool.captions.edits.layers import get_layer_index, list_layer_indices
from subtool.captions.edits.review_items import ReviewItem, find_review_items, group_flags_by_cue
from subtool.document import Cue, Document
from subtool.preset import Preset
from subtool.review.confidence_queue import ConfidenceQueue
from subtool.review.timecodes import TimeFormat, TimeStyle
from subtool.signs import find_neighbor_index

Row = Cue | ReviewItem
ViolationKey = tuple[int, int, str, bool, int | None]

# All that the review items, and the flags of each cue, depend on.
_get_cue_timing = attrgetter("start", "end", "is_sign")
_get_flagged_spans = attrgetter("flags", "removals", "speech", "deleted_spans", "dismissed_spans")

RULE_LABELS = {
    "line-length": "wide",
    "line-count": "lines",
    "word-count": "words",
    "min-duration": "short",
    "max-duration": "long",
    "min-gap": "gap",
    "reading-speed": "fast",
    "words-per-minute": "fast",
    "shot-change": "shot",
}


class FlagReason(NamedTuple):
    label: str
    message: str
    is_violation: bool = False  # from a preset rule, not from transcription


class ReviewSession:
    """`rows` holds the cues and the review items (flagged spans with no cue) by start time.

    `cursor` is an index into `rows`. A cue index is an index into `document.cues`. The selection
    is the rows from `anchor` to `cursor`, or only the row at `cursor` if `anchor` is None.
    """

    def __init__(self, document: Document, preset: Preset, cue_index: int = 0) -> None:
        self.preset = preset
        self.anchor: int | None = None
        self.time_style: TimeStyle = "milliseconds"
        self._history = UndoHistory(document)
        self.confidence_queue = ConfidenceQueue(document)
        self._reset_checker()
        self.cursor = self.get_row_index(cue_index) if cue_index else 0

    @property
    def document(self) -> Document:
        return self._history.document

    @property
    def time_format(self) -> TimeFormat:
        return TimeFormat(self.time_style, self.document.fps if self.time_grid.has_frames else None)

    @property
    def current_row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def cue_index(self) -> int:
        """The index of the cue at the cursor. Raises `EditError` if the row is not a cue."""
        if not isinstance(self.current_row, Cue):
            raise EditError("This command needs a cue, and the current row has none")
        return self.cue_indices[self.cursor]

    @property
    def nearest_cue_index(self) -> int:
        """The index of the selected cue, else of the cue before the selected row, else 0."""
        return self.cue_indices[self.cursor] if self.rows else 0

    @property
    def selected_rows(self) -> range:
        anchor = self.cursor if self.anchor is None else self.anchor
        return range(min(anchor, self.cursor), max(anchor, self.cursor) + 1)

    @property
    def has_range(self) -> bool:
        """Whether more than one row is selected."""
        return len(self.selected_rows) > 1

    @property
    def selected_cue_count(self) -> int:
        start, stop = self._find_selected_cues()
        return stop - start

    @property
    def cue_range(self) -> slice:
        """The selected cues, as a slice of `document.cues`. Raises `EditError` if it is empty."""
        if not self.has_range:
            return slice(self.cue_index, self.cue_index + 1)
        if not self.selected_cue_count:
            raise EditError("This command needs a cue, and the selected rows have none")
        return slice(*self._find_selected_cues())

    def _find_selected_cues(self) -> tuple[int, int]:
        rows, cue_rows = self.selected_rows, self._cue_row_indices
        return bisect_left(cue_rows, rows.start), bisect_left(cue_rows, rows.stop)

    def get_row_index(self, cue_index: int) -> int:
        """Return the index in `rows` of `document.cues[cue_index]`, clamping `cue_index`."""
        row_indices = self._cue_row_indices
        return row_indices[min(max(cue_index, 0), len(row_indices) - 1)] if row_indices else 0

    def find_row_at_time(self, time_ms: int) -> int:
        """Return the index of the last row that starts at or before `time_ms`, or 0."""
        return max(bisect_right(self.rows, time_ms, key=get_start) - 1, 0)

    def move_cursor(self, row_index: int, anchor: int | None = None) -> None:
        """Move the cursor to `row_index`, selecting the rows from `anchor` if that is given."""
        last_index = len(self.rows) - 1
        self.cursor = max(min(row_index, last_index), 0)
        self.anchor = None if anchor is None else max(min(anchor, last_index), 0)

    def find_next_row(self, predicate: Callable[[int], bool], direction: int = 1) -> int | None:
        """Return the nearest row index after the cursor that satisfies `predicate`, or None.

        `direction` is 1 to search forward or -1 to search backward. The search wraps around.
        """
        row_count = len(self.rows)
        distances = range(1, row_count + 1)
        row_indices = ((self.cursor + direction * distance) % row_count for distance in distances)
        return next(filter(predicate, row_indices), None)

    def is_row_flagged(self, row_index: int) -> bool:
        row, cue_index = self.rows[row_index], self.cue_indices[row_index]
        has_flag = isinstance(row, ReviewItem) or cue_index in self._flags_by_cue
        return bool(has_flag or self._violations[cue_index]) and not row.checked

    def get_flag_reasons(self, row_index: int, typed_text: str | None = None) -> list[FlagReason]:
        """Return a row's warnings and rule violations, using `typed_text` as its text if given."""
        row, cue_index = self.rows[row_index], self.cue_indices[row_index]
        if isinstance(row, ReviewItem):
            return [FlagReason(row.kind, row.reason)]
        violations = self._violations[cue_index]
        if typed_text is not None:
            next_index = find_neighbor_index(self.document.cues, cue_index, 1)
            next_cues = [] if next_index is None else [self.document.cues[next_index]]
            violations = self._checker.check_cue([replace(row, text=typed_text), *next_cues], 0)
        flags = self._flags_by_cue.get(cue_index, ())
        return [FlagReason(flag.kind, flag.reason) for flag in flags] + [
            FlagReason(RULE_LABELS.get(violation.rule, violation.rule), violation.message, True)
            for violation in violations
        ]

    def apply_edit(self, name: str, document: Document, cue_index: int | None = None) -> bool:
        """Replace the document with `document`. Return False if it is unchanged.

        `name` labels the undo step. The cursor moves to cue `cue_index` if that is given, and
        otherwise stays on its cue or row.
        """
        if cue_index is None and isinstance(self.current_row, Cue):
            cue_index = self.find_edited_cue(document)
        if not self._history.record_edit(document, name, self.cursor):
            return False
        self._rebuild_rows()
        self.move_cursor(self.cursor if cue_index is None else self.get_row_index(cue_index))
        return True

    def find_edited_cue(self, edited: Document) -> int:
        """Return the index of the selected cue in `edited`, where it may have passed a sign."""
        index = self.cue_index
        if len(edited.cues) != len(self.document.cues):
            return index
        indices = list_layer_indices(edited, self.document.cues[index].is_sign)
        return next(iter(indices[get_layer_index(self.document, index) :]), index)

    def undo_edit(self) -> UndoStep | None:
        return self._restore_undo_step(self._history.undo_edit())

    def redo_edit(self) -> UndoStep | None:
        return self._restore_undo_step(self._history.redo_edit())

    def update_metadata(self, **fields: Any) -> None:
        """Set document `fields`, such as `shot_changes`, without an undo step; revalidate cues."""
        rows = self.rows
        self._history.document = replace(self.document, **fields)
        self._reset_checker()

        def find_row(index: int) -> int:
            return self.rows.index(rows[index]) if rows and rows[index] in self.rows else index

        anchor = None if self.anchor is None else find_row(self.anchor)
        self.move_cursor(find_row(self.cursor), anchor)

    def preload_layout(self) -> None:
        """Load the line-breaking code and data, so that the first split is as fast as the rest."""
        from subtool.captions.layout import lay_out_cues

        lay_out_cues(Document(self.language, cues=self.document.cues[:1]), self.preset)

    def _restore_undo_step(self, step: UndoStep | None) -> UndoStep | None:
        if step:
            self._rebuild_rows()
            self.move_cursor(step.cursor)
        return step

    def _reset_checker(self) -> None:
        self._checker = Checker(self.document, self.preset)
        self.language, self.rules = self._checker.language, self._checker.rules
        self.time_grid = self._checker.time_grid
        self._timing_key: object = None
        self._cache_keys: list[ViolationKey] = []
        self._violations: list[list[Violation]] = []
        self._rebuild_rows()

    def _rebuild_rows(self) -> None:
        document, cues = self.document, self.document.cues
        self._update_violations(cues)
        self.confidence_queue.update_cues(document)
        timing_key = list(map(_get_cue_timing, document.cues)), _get_flagged_spans(document)
        if timing_key != self._timing_key:  # most edits leave it unchanged
            self._timing_key, self._flags_by_cue = timing_key, group_flags_by_cue(document)
            self._review_items = find_review_items(document)
        self.rows: list[Row] = sorted([*document.cues, *self._review_items], key=get_start)
        self._cue_row_indices = [
            index for index, row in enumerate(self.rows) if isinstance(row, Cue)
        ]
        # Per row: the index of its cue, or of the preceding cue.
        cue_counts = accumulate(isinstance(row, Cue) for row in self.rows)
        self.cue_indices = [count - 1 if count else 0 for count in cue_counts]
        flagged_indices = {*self._flags_by_cue, *compress(range(len(cues)), self._violations)}
        flagged_rows: list[Row] = [*self._review_items, *(cues[index] for index in flagged_indices)]
        self.flag_count = sum(not row.checked for row in flagged_rows)
        self.checked_count = sum(cue.checked for cue in document.cues)

    def _update_violations(self, cues: tuple[Cue, ...]) -> None:
        """Update the rule violations, reusing a cue's if what they depend on is unchanged."""
        if (keys := _build_cache_keys(cues)) == self._cache_keys:
            return
        cached = dict(zip(self._cache_keys, self._violations, strict=True))
        self._cache_keys = keys
        self._violations = [
            cached[key] if key in cached else self._checker.check_cue(cues, cue_index)
            for cue_index, key in enumerate(self._cache_keys)
        ]


def _build_cache_keys(cues: tuple[Cue, ...]) -> list[ViolationKey]:
    """Return per cue its times, its text, whether it has markup, and its layer's next start."""
    keys: list[ViolationKey] = []
    next_starts: list[int | None] = [None, None]  # by `is_sign`
    for cue in reversed(cues):
        has_markup = bool(cue.markup and cue.markup.text)
        keys.append((cue.start, cue.end, cue.text, has_markup, next_starts[cue.is_sign]))
        next_starts[cue.is_sign] = cue.start if cue.text else None
    return keys[::-1]
