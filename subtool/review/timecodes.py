"""Formats times for display, and parses times that the user types."""

import re
import unicodedata
from fractions import Fraction
from typing import Literal, NamedTuple, cast, get_args

from subtool.captions.time_grid import TimeGrid
from subtool.errors import SubtoolError
from subtool.formats.timestamps import format_time, parse_time
from subtool.frame_timecode import (
    format_frame_rate,
    format_frame_timecode,
    has_drop_frame,
    parse_frame_timecode,
)
from subtool.review.preferences import read_preference

TimeStyle = Literal["milliseconds", "timecode", "non-drop"]  # timecode is drop-frame if possible

TIME_STYLE_PREFERENCE = "time-style"
HOUR_MS = 3_600_000
PEAK_INTERVAL_MS = 10  # the audio covered by one peak, and so the waveform's finest resolution
_NUMBER_AND_UNIT_PATTERN = re.compile(r"(-?\d{1,6}(?:[.,]\d*)?|-?[.,]\d+) ?(s|ms|f)?")
_SECONDS_AND_FRAMES_PATTERN = re.compile(r"(\d{1,6})[:;](\d{1,3})")
_SPACED_SEPARATOR_PATTERN = re.compile(r" ?([:;.,]) ?")
# A semicolon, or four numbers unless the last is a decimal fraction, as in 1:02:03.5.
_FRAME_TIMECODE_PATTERN = re.compile(r".*\d;\d.*|-?(?!\d+:\d+:\d+[.,])\d+([:.,]\d+){3}")


def parse_typed_time(text: str, fps: Fraction | None) -> int:
    """Return milliseconds for a time, duration or offset, at the document's frame rate `fps`.

    `text` is such as 1:02:03.5, 2:03, 90.5, -400ms, 12f (frames), 00:00:28:20 or 00:01:00;02.
    """
    normalized = unicodedata.normalize("NFKC", text).strip().lower().removeprefix("+")
    normalized, time_grid = _SPACED_SEPARATOR_PATTERN.sub(r"\1", normalized), TimeGrid(fps)
    if match := _NUMBER_AND_UNIT_PATTERN.fullmatch(normalized):
        unit_ms = {"ms": 1, "f": time_grid.frame_ms}.get(match[2], 1000)
        return round(float(match[1].replace(",", ".")) * unit_ms)
    if _FRAME_TIMECODE_PATTERN.fullmatch(normalized):
        if not (fps and time_grid.has_frames):
            raise SubtoolError(
                f"'{text}' is a frame timecode, but the frame rate is unknown; "
                "set it in the command palette, or type a time such as 1:23.5"
            )
        return parse_frame_timecode(normalized, fps)
    if (time_ms := parse_time(normalized)) is not None:
        return time_ms
    raise SubtoolError(f"'{text}' is not a time; try 1:23.5, 00:01:23:12, 2.5s, 400ms or 12f")


class TimeFormat(NamedTuple):
    """How times are shown and typed. Without a frame rate `fps`, every style is milliseconds."""

    style: TimeStyle
    fps: Fraction | None

    @property
    def timecode_fps(self) -> Fraction | None:
        """The frame rate if times are shown as frame timecode, otherwise None."""
        return None if self.style == "milliseconds" else self.fps

    @property
    def is_drop_frame(self) -> bool:
        return bool(self.style == "timecode" and self.fps and has_drop_frame(self.fps))

    @property
    def next_style(self) -> TimeStyle:
        if self.is_drop_frame:
            return "non-drop"
        return "milliseconds" if self.timecode_fps else "timecode"

    @property
    def description(self) -> str:
        if not (fps := self.timecode_fps):
            return "milliseconds"
        kind = "drop-frame " if self.is_drop_frame else "non-drop " * has_drop_frame(fps)
        return f"{kind}timecode at {format_frame_rate(fps)}"

    def format_time(self, time_ms: int, include_hours: bool = False) -> str:
        """Return the timecode, or MM:SS.mmm with hours if they are not 0 or `include_hours`."""
        if fps := self.timecode_fps:
            return format_frame_timecode(time_ms, fps, self.is_drop_frame)
        text = format_time(time_ms, hour_digits=1)
        return text if include_hours or time_ms >= HOUR_MS else text[2:]

    def format_duration(self, duration_ms: int, decimal_count: int = 3) -> str:
        """Return seconds and frames, as in 2:12, or else seconds with `decimal_count` decimals."""
        if fps := self.timecode_fps:
            seconds, frames = divmod(round(abs(duration_ms) * fps / 1000), round(fps))
            return f"{'-' * (duration_ms < 0)}{seconds}:{frames:02}"
        return f"{duration_ms / 1000:.{decimal_count}f}"

    def describe_span(self, start_ms: int, end_ms: int) -> str:
        duration = self.format_duration(end_ms - start_ms, 2) + " s" * (not self.timecode_fps)
        return f"{self.format_time(start_ms)} → {self.format_time(end_ms)}  {duration}"

    def parse_time(self, text: str) -> int:
        return parse_typed_time(text, self.fps)

    def parse_duration(self, text: str) -> int:
        """Return `parse_time(text)`, but read 2:12 as seconds and frames if timecode is shown."""
        fps, match = self.timecode_fps, _SECONDS_AND_FRAMES_PATTERN.fullmatch(text.strip())
        if not (fps and match):
            return self.parse_time(text)
        seconds, frames = map(int, match.groups())
        if frames >= round(fps):
            raise SubtoolError(f"'{text}': the frames must be 00 to {round(fps) - 1}")
        return round((seconds * round(fps) + frames) * 1000 / fps)


def read_time_style() -> TimeStyle:
    """Return the style that the user last chose."""
    style = read_preference(TIME_STYLE_PREFERENCE, get_args(TimeStyle))
    return cast("TimeStyle", style or "milliseconds")
