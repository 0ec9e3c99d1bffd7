"""The grid for cue times: video frames, or 10 ms steps if there is no usable frame rate."""

import math
from fractions import Fraction

from subtool.document import MAX_FPS, MIN_FPS

FORMAT_PRECISION_MS = 10  # the coarsest timestamp resolution of any format (ASS)
DEFAULT_FPS = 24  # converts frame counts to time when there is no video
_EPSILON = 1e-6  # absorbs floating-point error before ceil and floor


class TimeGrid:
    """Converts between milliseconds and ticks. A tick is one step of the grid."""

    def __init__(self, fps: Fraction | None) -> None:
        usable_fps = fps if fps and MIN_FPS <= fps <= MAX_FPS else None
        self.has_frames = usable_fps is not None
        self.frame_ms = 1000 / float(usable_fps or DEFAULT_FPS)
        self.tick_ms = self.frame_ms if usable_fps else float(FORMAT_PRECISION_MS)

    def ms_to_ticks(self, time_ms: float) -> int:
        return round(time_ms / self.tick_ms)

    def ticks_to_ms(self, ticks: int) -> int:
        return round(ticks * self.tick_ms)

    def snap_time(self, time_ms: float) -> int:
        """Return `time_ms` rounded to the nearest video frame, or to 10 ms without frames."""
        return self.ticks_to_ms(self.ms_to_ticks(time_ms))

    def add_frames(self, time_ms: int, frame_count: int) -> int:
        offset_ticks = self.ms_to_ticks(frame_count * self.frame_ms)
        return self.ticks_to_ms(self.ms_to_ticks(time_ms) + offset_ticks)

    def frames_to_gap_ticks(self, frame_count: int) -> int:
        return self.ceil_to_ticks(frame_count * self.frame_ms)

    def ceil_to_ticks(self, time_ms: float) -> int:
        return math.ceil(time_ms / self.tick_ms - _EPSILON)

    def floor_to_ticks(self, time_ms: float) -> int:
        return math.floor(time_ms / self.tick_ms + _EPSILON)

    def get_min_duration_ticks(self, duration_ms: float) -> int:
        """Return `duration_ms` in ticks, rounded up so 10 ms timestamps cannot shorten it."""
        step_count = math.ceil(duration_ms / FORMAT_PRECISION_MS - _EPSILON)
        return self.ceil_to_ticks(step_count * FORMAT_PRECISION_MS)

    def get_max_duration_ticks(self, duration_ms: float) -> int:
        """Return `duration_ms` in ticks, rounded down so 10 ms timestamps cannot exceed it."""
        step_count = math.floor(duration_ms / FORMAT_PRECISION_MS + _EPSILON)
        return self.floor_to_ticks(step_count * FORMAT_PRECISION_MS)
