"""Terminal-safe text, and the display format of counts and durations."""

import re

# Control characters can start terminal escape sequences, bidirectional overrides reorder the
# following text, and surrogates (undecodable bytes in a file name) cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e\ud800-\udfff]")


def sanitize_text(text: object) -> str:
    """Return `text` as one line, with control and unprintable characters replaced."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0] in "\t\n" else "\ufffd", str(text))


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, pluralised with "s": "1 cue", "1,200 cues"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_duration(milliseconds: int) -> str:
    """Format a duration as M:SS, or as H:MM:SS from one hour."""
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def truncate_list(lines: list[str], max_count: int = 20) -> list[str]:
    """Return the first `max_count` of `lines`, plus a line with the number omitted, if any."""
    omitted_count = len(lines) - max_count
    return [*lines[:max_count], f"and {omitted_count} more"] if omitted_count > 0 else lines
