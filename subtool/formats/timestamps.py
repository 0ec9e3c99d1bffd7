"""Parse and format subtitle timestamps. The parser accepts non-standard separators."""

import re

from subtool.document import MAX_TIME_MS

# Two to four numbers, delimited by any of the separators that occur in real files.
TIMESTAMP = r"-?\d{1,9}(?: ?[:.,;：，．] ?\d{1,9}){1,3}"
_TIMESTAMP = re.compile(TIMESTAMP)
_SEPARATOR = re.compile(r" ?([:.,;：，．]) ?")


def parse_time(text: str) -> int | None:
    """Parse a timestamp (1:02:03,456, 02:03.45, 1:02:03, 1:02:03:456) into milliseconds.

    Return None if `text` is invalid or its magnitude reaches MAX_TIME_MS.
    """
    if not _TIMESTAMP.fullmatch(text):
        return None
    parts = _SEPARATOR.split(text.removeprefix("-"))
    numbers, last_separator = parts[::2], parts[-2]
    has_fraction = len(numbers) == 4 or last_separator not in ":：" or len(numbers[-1]) > 2
    fraction = numbers.pop() if has_fraction else "0"
    seconds = 0
    for number in numbers:
        seconds = seconds * 60 + int(number)
    time_ms = seconds * 1000 + round(int(fraction) * 1000 / 10 ** len(fraction))
    if time_ms >= MAX_TIME_MS:
        return None
    return -time_ms if text.startswith("-") else time_ms


def format_time(time_ms: int, separator: str = ".", hour_digits: int = 2) -> str:
    """Format `time_ms` as HH:MM:SS.mmm, clamping a negative value to 0."""
    seconds, milliseconds = divmod(max(time_ms, 0), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:0{hour_digits}}:{minutes:02}:{seconds:02}{separator}{milliseconds:03}"


def format_centiseconds(time_ms: int) -> str:
    """Format `time_ms` as H:MM:SS.cc, rounded to the nearest centisecond."""
    return format_time(time_ms + 5, hour_digits=1)[:-1]
