"""Edits to cue times. An edge moved into an adjacent cue shortens it, keeping the minimum gap."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from subtool.captions.edits.cues import EditError, get_start, splice_cues, validate_times
from subtool.captions.edits.layers import confine_to_layer
from subtool.captions.time_grid import TimeGrid
from subtool.captions.timing import CueTimer
from subtool.captions.words import shift_item
from subtool.document import Cue, Document, Span
from subtool.preset.schema import Layout
from subtool.signs import find_neighbor_index
from subtool.spans import has_overlap

Edge = Literal["start", "end"]

ROUNDING_TOLERANCE_MS = 1  # between a stored time and its frame
MAX_SHOT_SNAP_MS = 2000  # from a cue edge to the shot change; guess
MAX_SPEECH_SNAP_MS = 1000  # speech that extends further past an edge is another cue's; guess


class TimingRules:
    """The timing rules of a preset on a document's time grid. Times are in ms."""

    def __init__(self, document: Document, rules: Layout) -> None:
        self._timer = CueTimer(document, rules, document.language)
        self.time_grid, end_ticks = self._timer.time_grid, self._timer.media_end
        self.media_end = None if end_ticks is None else self.time_grid.ticks_to_ms(end_ticks)

    def get_latest_end(self, next_start: int) -> int:
        ticks = self.time_grid.floor_to_ticks(next_start + ROUNDING_TOLERANCE_MS)
        return self.time_grid.ticks_to_ms(ticks - self._timer.min_gap)

    def get_earliest_start(self, previous_end: int) -> int:
        ticks = self.time_grid.ceil_to_ticks(previous_end - ROUNDING_TOLERANCE_MS)
        return self.time_grid.ticks_to_ms(ticks + self._timer.min_gap)

    def choose_start(self, speech_start: int) -> int:
        return self.time_grid.ticks_to_ms(self._timer.choose_start(speech_start))

    def get_min_end(self, start: int) -> int:
        """Return the earliest end that gives a cue from `start` the minimum duration."""
        ticks = self.time_grid.ceil_to_ticks(start - ROUNDING_TOLERANCE_MS)
        return self.time_grid.ticks_to_ms(ticks + self._timer.min_duration)

    def get_max_start(self, end: int) -> int:
        """Return the latest start that gives a cue until `end` the minimum duration."""
        ticks = self.time_grid.floor_to_ticks(end + ROUNDING_TOLERANCE_MS)
        return self.time_grid.ticks_to_ms(ticks - self._timer.min_duration)

    def advance_start(self, start: int, offset_ms: int, previous_end: int | None) -> int:
        """Return `start` moved up to `offset_ms` earlier, as far as layout would move it."""
        timer, time_grid = self._timer, self.time_grid
        low, _ = timer.shot_changes.get_start_bounds(
            time_grid.ms_to_ticks(start), timer.max_start_shift
        )
        ticks = max(low, time_grid.floor_to_ticks(start - offset_ms + ROUNDING_TOLERANCE_MS))
        min_start = 0 if previous_end is None else self.get_earliest_start(previous_end)
        return min(start, max(time_grid.ticks_to_ms(ticks), min_start))

    def compute_end(self, speech: Span, next_start: int | None) -> int:
        """Return the end time (ms) of a cue for the span `speech`, ignoring `max_duration`."""
        timer, time_grid, next_tick = self._timer, self.time_grid, None
        start, speech_end = map(time_grid.ms_to_ticks, speech)
        if next_start is not None:
            next_tick = time_grid.floor_to_ticks(next_start + ROUNDING_TOLERANCE_MS)
        start = max(start, speech_end + timer.lead_out - timer.max_duration)
        end = timer.choose_end(start, speech_end, timer.min_duration, next_tick)
        return time_grid.ticks_to_ms(end)


@confine_to_layer
def move_edge(document: Document, index: int, edge: Edge, time_ms: int, rules: Layout) -> Document:
    """Move the start or end (`edge`) of the cue at `index` to the frame nearest `time_ms`.

    An end stops at the last frame of the media, if `document.duration` is known.
    """
    timing, cue = TimingRules(document, rules), document.cues[index]
    time_ms = max(timing.time_grid.snap_time(time_ms), 0)
    if edge == "end" and timing.media_end is not None and time_ms > max(cue.end, timing.media_end):
        if cue.end >= timing.media_end:
            raise EditError("A cue cannot be extended past the end of the media")
        time_ms = timing.media_end
    if time_ms == getattr(cue, edge):
        return document
    moved = replace(cue, **{edge: time_ms})
    if moved.end <= moved.start:
        raise EditError("A cue cannot end before it starts")
    if edge == "start" and index:
        previous = document.cues[index - 1]
        earliest_start = min(cue.start, timing.get_earliest_start(previous.end))
        if previous.end <= cue.start and time_ms < earliest_start:
            previous = replace(previous, end=timing.get_latest_end(time_ms))
            _check_duration(previous, "previous")
            return splice_cues(document, index - 1, index + 1, [previous, moved], lock_layout=True)
    if edge == "end" and index + 1 < len(document.cues):
        following = document.cues[index + 1]
        latest_end = max(cue.end, timing.get_latest_end(following.start))
        if cue.end <= following.start and time_ms > latest_end:
            following = replace(following, start=timing.get_earliest_start(time_ms))
            _check_duration(following, "next")
            _check_start_order(document, index + 1, following.start)
            return splice_cues(document, index, index + 2, [moved, following], lock_layout=True)
    _check_start_order(document, index, moved.start)
    return splice_cues(document, index, index + 1, [moved], lock_layout=True)


def _check_duration(cue: Cue, side: str) -> None:
    if cue.end <= cue.start:
        raise EditError(f"The {side} cue would have no duration left: move or delete it first")


def _check_start_order(document: Document, index: int, start: int) -> None:
    is_too_early = index and start < document.cues[index - 1].start
    if is_too_early or (index + 1 < len(document.cues) and start > document.cues[index + 1].start):
        raise EditError("A cue cannot start beyond the start of an adjacent cue")


def shift_edge_by_frames(
    document: Document, index: int, edge: Edge, frame_count: int, rules: Layout
) -> Document:
    time_ms = TimeGrid(document.fps).add_frames(getattr(document.cues[index], edge), frame_count)
    return move_edge(document, index, edge, time_ms, rules)


@confine_to_layer
def snap_cue_to_speech(document: Document, index: int, rules: Layout) -> Document:
    """Fit the cue at `index` to its word times, or to the VAD spans if it has no words."""
    timing = TimingRules(document, rules)
    start, speech_end = _find_speech_span(document, index)
    start = timing.time_grid.snap_time(start)
    next_start = document.cues[index + 1].start if index + 1 < len(document.cues) else None
    end = timing.compute_end((start, speech_end), next_start)
    return set_cue_span(document, index, (start, end), rules)


@confine_to_layer
def set_cue_span(document: Document, index: int, span: Span, rules: Layout) -> Document:
    """Move the edges of the cue at `index` that differ from `span`, as `move_edge` does."""
    cue = document.cues[index]
    edges: list[tuple[Edge, int]] = [("start", span[0]), ("end", span[1])]
    for edge, time_ms in reversed(edges) if span[0] >= cue.end else edges:
        if time_ms != getattr(cue, edge):
            document = move_edge(document, index, edge, time_ms, rules)
    return document


def _find_speech_span(document: Document, index: int) -> Span:
    cue = document.cues[index]
    if cue.words:
        return cue.words[0].start, cue.words[-1].end
    spans = [span for span in document.speech if has_overlap(span, (cue.start, cue.end))]
    if not spans:
        raise EditError("Voice activity detection found no speech during this cue")
    (start, _), (_, end) = spans[0], spans[-1]
    is_in_previous_cue = index and start < document.cues[index - 1].end - MAX_SPEECH_SNAP_MS
    return (
        cue.start if is_in_previous_cue or cue.start - start > MAX_SPEECH_SNAP_MS else start,
        cue.end if end - cue.end > MAX_SPEECH_SNAP_MS else end,
    )


def snap_edge_to_shot(document: Document, index: int, edge: Edge, rules: Layout) -> Document:
    """Snap `edge` of cue `index` to the nearest shot change, minus the minimum gap for an end."""
    time_ms = getattr(document.cues[index], edge)
    shot = min(document.shot_changes or (), key=lambda shot: abs(shot - time_ms), default=None)
    if shot is None or abs(shot - time_ms) > MAX_SHOT_SNAP_MS:
        raise EditError(f"No shot change within {MAX_SHOT_SNAP_MS // 1000} s of this cue's {edge}")
    target = shot if edge == "start" else TimingRules(document, rules).get_latest_end(shot)
    return move_edge(document, index, edge, target, rules)


def shift_cues(document: Document, index: int, offset_ms: int, stop: int | None = None) -> Document:
    """Shift `document.cues[index:stop]`, with their words and flags, by `offset_ms`."""
    cues = document.cues
    stop = len(cues) if stop is None else stop
    _check_shift(cues, range(index, stop), offset_ms)
    if not offset_ms:
        return document
    start = next((cue.start for cue in cues[index:stop] if not cue.is_sign), math.inf)
    end = next((cue.start for cue in cues[stop:] if not cue.is_sign), math.inf)
    flags = tuple(
        shift_item(flag, offset_ms) if start <= flag.start < end else flag
        for flag in sorted(document.flags, key=get_start)
    )
    validate_times(document.flags, flags)
    moved = [shift_item(cue, offset_ms) for cue in cues[index:stop]]
    return replace(splice_cues(document, index, stop, moved, lock_layout=True), flags=flags)


def _check_shift(cues: Sequence[Cue], indices: range, offset_ms: int) -> None:
    """Raise EditError if the shift moves `indices` before time 0 or into a cue of their layer."""
    limits = [(cues[indices[0]].start, "start before time 0")] if offset_ms < 0 else []
    for is_sign in (False, True):
        layer = [index for index in indices if cues[index].is_sign == is_sign]
        if not layer:
            continue
        if offset_ms < 0 and (other := find_neighbor_index(cues, layer[0], -1)) is not None:
            limits.append((cues[layer[0]].start - cues[other].end, "overlap the previous cue"))
        if offset_ms > 0 and (other := find_neighbor_index(cues, layer[-1], 1)) is not None:
            limits.append((cues[other].start - cues[layer[-1]].end, "overlap the next cue"))
    free_ms, conflict = min(limits, default=(0, ""))
    if conflict and abs(offset_ms) > (free_ms := max(free_ms, 0)):
        limit_seconds = (free_ms if offset_ms > 0 else -free_ms) / 1000
        raise EditError(f"This cue would {conflict}; the shift limit is {limit_seconds:.3f} s")
