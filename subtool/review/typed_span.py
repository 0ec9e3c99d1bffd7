"""Compute a cue's span from the in time, out time and duration that the user typed."""

import unicodedata
from collections.abc import Callable, Sequence

from subtool.captions.time_grid import TimeGrid
from subtool.document import Span
from subtool.errors import SubtoolError
from subtool.review.timecodes import TimeFormat

SPAN_FIELD_LABELS = ("In", "Out", "Duration")


def format_span_fields(span: Span, time_format: TimeFormat) -> list[str]:
    """Return the initial text of each field in `SPAN_FIELD_LABELS`."""
    return [*map(time_format.format_time, span), time_format.format_duration(span[1] - span[0])]


def parse_span_fields(texts: Sequence[str], span: Span, time_format: TimeFormat) -> Span:
    """Return `span` as changed by `texts`, one for each of `SPAN_FIELD_LABELS`.

    A changed duration moves the out time, or the in time if the out time was changed too.
    """
    old_values = *span, span[1] - span[0]
    parsers = time_format.parse_time, time_format.parse_time, time_format.parse_duration
    initial_texts = format_span_fields(span, time_format)
    start, end, duration = (
        None if text.strip() in ("", initial_text) else _parse_field(text, label, old_ms, parser)
        for text, initial_text, label, old_ms, parser in zip(
            texts, initial_texts, SPAN_FIELD_LABELS, old_values, parsers, strict=True
        )
    )
    if duration is not None:
        if duration <= 0:
            raise SubtoolError("Duration must be more than 0")
        if end is None:
            end = (span[0] if start is None else start) + duration
        elif start is None:
            start = end - duration
        elif abs(end - start - duration) > TimeGrid(time_format.fps).tick_ms / 2:
            raise SubtoolError("Duration is not Out minus In; change only two of the three")
    start, end = span[0] if start is None else start, span[1] if end is None else end
    if start < 0:
        raise SubtoolError("In would be before time 0")
    if end <= start:
        start_text, end_text = map(time_format.format_time, (start, max(end, 0)))
        raise SubtoolError(f"Out ({end_text}) must be later than In ({start_text})")
    return start, end


def _parse_field(text: str, label: str, old_ms: int, parse_value: Callable[[str], int]) -> int:
    """Return the value of `text` in ms. With a leading + or -, it is relative to `old_ms`."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    try:
        if sign := {"+": 1, "-": -1}.get(text[0]):
            return old_ms + sign * parse_value(text[1:])
        return parse_value(text)
    except SubtoolError as error:
        raise SubtoolError(f"{label}: {error}") from None
