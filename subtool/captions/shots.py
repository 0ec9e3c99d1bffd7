"""Shot-change rules: a cue edge is on a shot change or at least a margin away from it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from subtool.captions.time_grid import TimeGrid
from subtool.document import Document
from subtool.preset import Layout

# If speech starts at most this fraction of the margin before a shot change, its cue is delayed to
# the shot change. Guess.
MAX_DELAY_MARGIN_FRACTION = 0.6


class ShotChanges:
    """Sorted shot changes and the cue edges that they allow. All times are in ticks.

    Without shot changes, every time is allowed.
    """

    def __init__(self, times: Iterable[int], margin: int, min_gap: int) -> None:
        self.times = sorted(set(times))
        self.margin = margin
        self.min_gap = min_gap

    def find_shots_near(self, time: int) -> list[int]:
        return self.find_shots_between(time - self.margin, time + self.margin)

    def find_shots_between(self, start: int, end: int) -> list[int]:
        return self.times[bisect_right(self.times, start) : bisect_left(self.times, end)]

    def is_start_allowed(self, start: int) -> bool:
        nearby_shots = self.find_shots_near(start)
        return not nearby_shots or start in nearby_shots

    def is_end_allowed(self, end: int) -> bool:
        """Return whether `end` is near no shot change, or `end + min_gap` is an allowed start."""
        return self.is_start_allowed(end + self.min_gap) or not self.find_shots_near(end)

    def choose_start(self, speech_start: int) -> int:
        """Return the start of a cue whose speech begins at `speech_start`.

        Near a shot change, that is the shot change itself or `margin` before it.
        """
        nearby_shots = self.find_shots_near(speech_start)
        if not nearby_shots:
            return speech_start
        shot = min(nearby_shots, key=lambda shot: abs(shot - speech_start))
        early_start = shot - self.margin
        is_too_late = shot - speech_start > MAX_DELAY_MARGIN_FRACTION * self.margin
        if is_too_late and early_start >= 0 and self.is_start_allowed(early_start):
            return early_start
        return shot

    def get_start_bounds(self, start: int, max_shift: int) -> tuple[int, int]:
        """Return the range to which a cue's `start` may move, by at most `max_shift` ticks.

        The range stays `margin` away from shot changes. A start on a shot change cannot move.
        """
        radius = self.margin + max_shift
        nearby_shots = self.find_shots_between(start - radius, start + radius)
        if start in nearby_shots:
            return start, start
        lows = [shot + self.margin for shot in nearby_shots if shot < start]
        highs = [shot - self.margin for shot in nearby_shots if shot > start]
        return max([start - max_shift, *lows]), min([start + max_shift, *highs])


def build_shot_changes(document: Document, rules: Layout, time_grid: TimeGrid) -> ShotChanges:
    """Return the shot changes of `document` on `time_grid`; none if `rules` disables them."""
    shots = (document.shot_changes or ()) if rules.shot_changes else ()
    margin = time_grid.ms_to_ticks(rules.shot_margin * 1000)
    min_gap = time_grid.frames_to_gap_ticks(rules.min_gap_frames)
    return ShotChanges(map(time_grid.ms_to_ticks, shots), margin, min_gap)
