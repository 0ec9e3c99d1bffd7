"""SMPTE timecode: HH:MM:SS:FF, and drop-frame HH:MM:SS;FF at 29.97 and 59.94 fps.

Timecode counts frames, not seconds: at 23.976 fps, 01:00:00:00 is frame 86,400, at 3,603.6 s.
"""

import re
from fractions import Fraction

from ttconv.time_code import SmpteTimeCode

from subtool.document import MAX_FPS, MAX_TIME_MS, MIN_FPS
from subtool.errors import SubtoolError

NTSC_FACTOR = Fraction(1000, 1001)
NTSC_NOMINAL_RATES = (24, 30, 48, 60, 120)
NTSC_TOLERANCE_FPS = 0.005  # accepts 23.98 for 23.976
DROPPED_NUMBER_COUNTS = {30: 2, 60: 4}  # frame numbers skipped per minute, by nominal rate

_TIMECODE = re.compile(r"(\d{1,3})[:;.](\d{1,2})[:;.](\d{1,2})[:;.](\d{1,3})")
_FRAME_RATE = re.compile(r"\d{1,6}(\.\d{1,9}|/0*[1-9]\d{0,5})?")


def parse_frame_rate(text: str) -> Fraction | None:
    """Return the exact rate for `text` such as 25, 29.97 or 24000/1001; None if it is invalid."""
    number = text.strip().replace(",", ".")
    return _snap_to_ntsc(Fraction(number)) if _FRAME_RATE.fullmatch(number) else None


def parse_usable_frame_rate(text: str) -> Fraction:
    """Return `parse_frame_rate(text)`. Raise SubtoolError unless cues can be timed at that rate."""
    if (fps := parse_frame_rate(text)) and MIN_FPS <= fps <= MAX_FPS:
        return fps
    raise SubtoolError(
        f"{text}: expected a frame rate from {MIN_FPS} to {MAX_FPS}, "
        "such as 25, 23.976 or 30000/1001"
    )


def format_frame_rate(fps: Fraction) -> str:
    return f"{float(fps):.5g} fps"


def has_drop_frame(fps: Fraction) -> bool:
    """Return whether drop-frame timecode is defined at `fps`."""
    return round(fps) in DROPPED_NUMBER_COUNTS and _snap_to_ntsc(fps) == round(fps) * NTSC_FACTOR


def format_frame_timecode(time_ms: int, fps: Fraction, allow_drop_frame: bool = True) -> str:
    """Return the timecode of the frame that starts nearest to `time_ms`, signed if negative.

    It is drop-frame at 29.97 and 59.94 fps, unless `allow_drop_frame` is False.
    """
    frame_index = round(time_ms / _get_frame_ms(fps))
    is_drop_frame = allow_drop_frame and has_drop_frame(fps)
    rate = _get_counting_rate(fps, is_drop_frame)
    timecode = SmpteTimeCode.from_frames(abs(frame_index), rate, is_drop_frame)
    return f"{'-' * (frame_index < 0)}{timecode}"


def parse_frame_timecode(text: str, fps: Fraction) -> int:
    """Return the start, in ms, of the frame with the optionally negative timecode `text`.

    A semicolon marks drop-frame. Raise SubtoolError if no frame has this timecode at `fps`.
    """
    if not (match := _TIMECODE.fullmatch(text.removeprefix("-"))):
        raise SubtoolError(f"'{text}' is not a timecode; expected HH:MM:SS:FF or HH:MM:SS;FF")
    hours, minutes, seconds, frames = map(int, match.groups())
    is_drop_frame, rate_label = ";" in text, format_frame_rate(fps)
    max_frame = int(_get_counting_rate(fps, False)) - 1
    if minutes > 59 or seconds > 59:
        raise SubtoolError(f"'{text}': minutes and seconds must be 00 to 59")
    # Three digits are milliseconds in some subtitle files, so 020 is not read as frame 20.
    if frames > max_frame or len(match[4]) > max(len(str(max_frame)), 2):
        raise SubtoolError(
            f"'{text}': frame {match[4]} is out of range; {rate_label} has 00 to {max_frame:02}"
        )
    if is_drop_frame and not has_drop_frame(fps):
        raise SubtoolError(f"'{text}': {rate_label} has no drop-frame timecode; use ':', not ';'")
    first_frame = DROPPED_NUMBER_COUNTS[round(fps)] if is_drop_frame else 0
    if minutes % 10 and not seconds and frames < first_frame:
        raise SubtoolError(
            f"'{text}': drop-frame timecode skips this frame number; "
            f"the minute starts at {hours:02}:{minutes:02}:00;{first_frame:02}"
        )
    rate = _get_counting_rate(fps, is_drop_frame)
    frame_index = SmpteTimeCode(hours, minutes, seconds, frames, rate, is_drop_frame).to_frames()
    if (time_ms := round(frame_index * _get_frame_ms(fps))) >= MAX_TIME_MS:
        raise SubtoolError(f"'{text}' is beyond the limit of {MAX_TIME_MS // 3_600_000} hours")
    return -time_ms if text.startswith("-") else time_ms


def _get_frame_ms(fps: Fraction) -> float:
    """Return the frame duration as a float, so that ties round as they do in `TimeGrid`."""
    return 1000 / float(fps)


def _get_counting_rate(fps: Fraction, is_drop_frame: bool) -> Fraction:
    """Return the rate that ttconv numbers frames at. It would count 31 a second at 30.01 fps."""
    return Fraction(max(round(fps), 1)) * (NTSC_FACTOR if is_drop_frame else 1)


def _snap_to_ntsc(fps: Fraction) -> Fraction:
    ntsc_fps = round(fps) * NTSC_FACTOR
    is_ntsc = round(fps) in NTSC_NOMINAL_RATES and abs(fps - ntsc_fps) < NTSC_TOLERANCE_FPS
    return ntsc_fps if is_ntsc else fps
