"""Assign start and end times to laid-out cues, in ticks so that every time is on a frame."""

from collections.abc import Sequence

from subtool.captions.shots import build_shot_changes
from subtool.captions.text_metrics import compute_reading_time_ms, count_words, measure_width
from subtool.captions.time_grid import TimeGrid
from subtool.document import Cue, Document, Span
from subtool.preset import Layout

# How far a start may move from its first word to gain reading time. Guess.
MAX_START_SHIFT_MS = 250
# How long before the end of its last word a cue may end, to end on a shot change. Guess.
MAX_EARLY_END_MS = 120


class CueTimer:
    """The timing rules of a preset on a document's time grid.

    Times are in ticks unless a name ends in `_ms`.
    """

    def __init__(self, document: Document, rules: Layout, language: str) -> None:
        self.rules, self.language = rules, language
        self.time_grid = time_grid = TimeGrid(document.fps)
        self.min_gap = time_grid.frames_to_gap_ticks(rules.min_gap_frames)
        self.min_duration = max(1, time_grid.get_min_duration_ticks(rules.min_duration * 1000))
        max_duration = time_grid.get_max_duration_ticks(rules.max_duration * 1000)
        self.max_duration = max(self.min_duration, max_duration)
        self.min_stride = self.min_duration + self.min_gap  # from one cue's start to the next
        self.lead_out = time_grid.ms_to_ticks(rules.lead_out * 1000)
        self.gap_close_threshold = time_grid.get_min_duration_ticks(rules.close_gaps_under * 1000)
        self.max_start_shift = time_grid.floor_to_ticks(MAX_START_SHIFT_MS)
        self.shot_changes = build_shot_changes(document, rules, time_grid)
        self.media_end = time_grid.floor_to_ticks(document.duration) if document.duration else None

    def choose_start(self, speech_start_ms: int) -> int:
        """Return the ideal start, in ticks, of a cue whose speech begins at `speech_start_ms`."""
        return self.shot_changes.choose_start(self.time_grid.ms_to_ticks(speech_start_ms))

    def compute_spans(
        self, cues: Sequence[Cue], previous_end_ms: int | None, next_start_ms: int | None
    ) -> list[Span]:
        """Return the display (start, end) in ms of each of `cues`, given with their speech times.

        `previous_end_ms` and `next_start_ms` are the times of adjacent cues that must not move.
        """
        time_grid, min_start, locked_start = self.time_grid, 0, None
        if previous_end_ms is not None:
            min_start = time_grid.ceil_to_ticks(previous_end_ms - 0.5) + self.min_gap
        if next_start_ms is not None:
            locked_start = time_grid.floor_to_ticks(next_start_ms + 0.5)
            if locked_start - min_start < len(cues) * self.min_stride:
                return self._divide_interval_evenly(len(cues), min_start, locked_start)
        durations = [self._compute_required_duration(cue.text) for cue in cues]
        starts = self._compute_starts(cues, durations, min_start, locked_start)
        spans = []
        for index, start in enumerate(starts):
            next_start = starts[index + 1] if index + 1 < len(cues) else locked_start
            speech_end = time_grid.ms_to_ticks(cues[index].end)
            end = self.choose_end(start, speech_end, durations[index], next_start)
            spans.append((time_grid.ticks_to_ms(start), time_grid.ticks_to_ms(end)))
        return spans

    def _compute_required_duration(self, text: str) -> int:
        """Return the reading time of `text` in ticks, clamped to the cue duration limits."""
        word_count = count_words(text, self.language) if self.rules.words_per_minute else 0
        width = measure_width(text, self.language)
        reading_ms = compute_reading_time_ms(width, word_count, self.rules)
        reading_duration = self.time_grid.get_min_duration_ticks(reading_ms)
        return min(max(self.min_duration, reading_duration), self.max_duration)

    def _divide_interval_evenly(
        self, cue_count: int, min_start: int, next_locked_start: int
    ) -> list[Span]:
        """Return `cue_count` equal spans in ms, from tick `min_start` to tick `next_locked_start`.

        They may be shorter than `self.min_duration`, and have gaps only if the gaps fit.
        """
        min_gap, to_ms = self.min_gap, self.time_grid.ticks_to_ms
        if next_locked_start - min_start < cue_count * (1 + min_gap):
            min_start, min_gap = max(0, min_start - min_gap), 0
        stride = max(1, (next_locked_start - min_start) // cue_count)
        starts = range(min_start, min_start + cue_count * stride, stride)
        return [(to_ms(start), to_ms(start + stride - min_gap)) for start in starts]

    def _compute_starts(
        self, cues: Sequence[Cue], durations: list[int], min_start: int, locked_start: int | None
    ) -> list[int]:
        """Return the start tick of each of `cues`, as near to its speech as `durations` allow.

        Starts lie between `min_start` and `locked_start`. Every cue gets `min_duration`, and its
        reading time in `durations` only if shifts of up to `max_start_shift` achieve it.
        """
        ideal_starts = [self.choose_start(cue.start) for cue in cues]
        get_bounds = self.shot_changes.get_start_bounds
        bounds = [get_bounds(start, self.max_start_shift) for start in ideal_starts]
        requested_strides = [duration + self.min_gap for duration in durations]
        # Append a sentinel start, which bounds the end of the last cue.
        if locked_start is not None:
            sentinel_start = locked_start
        elif self.media_end is not None:
            sentinel_start = self.media_end + self.min_gap
        else:  # late enough never to limit the last cue
            sentinel_start = ideal_starts[-1] + requested_strides[-1] + self.max_duration
        ideal_starts.append(sentinel_start)
        bounds.append((sentinel_start, sentinel_start))
        _, strides = self._allocate_strides(requested_strides, bounds, min_start)
        for index, stride in enumerate(strides):
            # The cue stays too fast, so its neighbours must not shorten it.
            if stride < requested_strides[index]:
                requested_strides[index] = self.min_stride
                bounds[index] = bounds[index][0], ideal_starts[index]
                bounds[index + 1] = ideal_starts[index + 1], bounds[index + 1][1]
        earliest_starts, strides = self._allocate_strides(requested_strides, bounds, min_start)
        if locked_start is not None and earliest_starts[-1] > locked_start:
            strides = [self.min_stride] * len(cues)
            earliest_starts = [min_start + index * self.min_stride for index in range(len(cues))]
            earliest_starts.append(locked_start)
            bounds = [(min_start, locked_start)] * len(bounds)
        latest_starts = [high for _, high in bounds]
        return _resolve_start_conflicts(ideal_starts, earliest_starts, latest_starts, strides)[:-1]

    def _allocate_strides(
        self, requested_strides: list[int], bounds: list[Span], min_start: int
    ) -> tuple[list[int], list[int]]:
        """Return (earliest start of each cue, stride from each start to the next), in ticks.

        A stride is `min_stride` if its `requested_strides` item puts the next start past `bounds`.
        """
        earliest_starts, strides = [max(min_start, bounds[0][0])], []
        for stride, (low, high) in zip(requested_strides, bounds[1:], strict=True):
            strides.append(stride if earliest_starts[-1] + stride <= high else self.min_stride)
            earliest_starts.append(max(low, earliest_starts[-1] + strides[-1]))
        return earliest_starts, strides

    def choose_end(
        self, start: int, speech_end: int, required_duration: int, next_start: int | None
    ) -> int:
        """Return the end tick of a cue that begins at `start` and is spoken until `speech_end`.

        Reading time (`required_duration`) has priority over the shot change and gap rules.
        """
        min_end, max_end = start + self.min_duration, start + self.max_duration
        if next_start is not None:
            max_end = min(max_end, next_start - self.min_gap)
        elif self.media_end is not None:
            max_end = min(max_end, max(min_end, speech_end, self.media_end))
        ideal_end = min(max(speech_end + self.lead_out, start + required_duration), max_end)
        shots, margin = self.shot_changes, self.shot_changes.margin
        nearby_shots = shots.find_shots_between(
            min(ideal_end, speech_end) - margin, ideal_end + margin
        )

        def has_short_gap(end: int) -> bool:
            gap = 0 if next_start is None else next_start - end
            return self.min_gap < gap < self.gap_close_threshold

        candidates = [ideal_end]
        if next_start is not None and has_short_gap(ideal_end):
            candidates += [next_start - self.min_gap, next_start - self.gap_close_threshold]
        if max_end < min_end or (len(candidates) == 1 and not nearby_shots):
            return ideal_end
        for shot in nearby_shots:
            candidates += [shot - self.min_gap, shot + margin, max_end]
        min_speech_end = speech_end - self.time_grid.ms_to_ticks(MAX_EARLY_END_MS)

        def get_end_sort_key(end: int) -> tuple[int, ...]:
            return (
                end < start + required_duration <= max_end,
                not shots.is_end_allowed(end),
                end < min(min_speech_end, ideal_end),
                has_short_gap(end),
                len(shots.find_shots_between(min_speech_end, end)),
                end < ideal_end,
                abs(end - ideal_end),
            )

        return min((end for end in candidates if min_end <= end <= max_end), key=get_end_sort_key)


def _resolve_start_conflicts(
    ideal_starts: list[int], lows: list[int], highs: list[int], strides: list[int]
) -> list[int]:
    """Return cue starts near `ideal_starts`, from `lows` to `highs`, at least `strides` apart.

    The result is the mean of two valid solutions, one that moves conflicting cues earlier and one
    that moves them later, so two conflicting cues share the shift.
    """
    highs = list(map(max, lows, highs))
    starts = list(map(max, lows, ideal_starts))
    backward = list(map(min, starts, highs))
    for index in reversed(range(len(strides))):
        highs[index] = min(highs[index], highs[index + 1] - strides[index])
        backward[index] = min(backward[index], backward[index + 1] - strides[index])
    forward = list(map(min, starts, highs))
    for index, stride in enumerate(strides):
        forward[index + 1] = max(forward[index + 1], forward[index] + stride)
    return [(early + late) // 2 for early, late in zip(backward, forward, strict=True)]
