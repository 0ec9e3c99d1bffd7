"""Reader for the formats delegated to pysubs2: MicroDVD, MPL2, TMP, SAMI and pysubs2 JSON."""

import re
import warnings
from itertools import zip_longest

import pysubs2
from pysubs2.formats import get_format_class

from subtool.document import MAX_TIME_MS, Document, Markup
from subtool.formats.reader_base import DocumentBuilder, SubtitleParseError

ASSUMED_FRAME_RATE = 23.976
LINE_BASED_FORMATS = ("microdvd", "mpl2", "tmp", "whisper_jax")
PYSUBS2_FORMATS = ("json", "sami", *LINE_BASED_FORMATS)
MAX_LINE_CHARACTERS = 2000  # guess; pysubs2's parsing time is quadratic in the line length
_FRAME_RATE_HEADER = re.compile(r"\s*\{1\}\{1\}[\d.]+\s")
# TMP's "HH:MM:SS:text" also matches a frame timecode. Its text may start with two digits, but a
# timecode list has them on most lines, or follows them with a second timecode.
_TMP_TIME = re.compile(r"^\d\d?:\d\d:\d\d:(\d\d(?!\d)(\W{1,9}\d\d?:\d\d:\d\d[:;.]\d\d)?)?", re.M)


def parse_with_pysubs2(text: str) -> Document:
    candidates = (name for name in PYSUBS2_FORMATS if get_format_class(name).guess_format(text))
    format = next(candidates, None)
    if format is None:
        raise SubtitleParseError("not a subtitle file: no timestamps found")
    if format == "tmp" and _has_frame_timecodes(text):
        raise SubtitleParseError(
            "timecode lists (HH:MM:SS:FF, as in Adobe Encore's text scripts) are not supported; "
            "convert it to SRT"
        )
    builder = DocumentBuilder("other")
    frame_rate = None
    if format == "microdvd" and not _FRAME_RATE_HEADER.match(text):
        frame_rate = ASSUMED_FRAME_RATE
        builder.notes.append(
            f"no frame rate header; assuming {frame_rate} fps (set one with {{1}}{{1}}25 on line 1)"
        )
    if format in LINE_BASED_FORMATS:
        _validate_lines(builder, text, format)
    try:
        with warnings.catch_warnings(action="ignore"):  # skipped lines are reported above
            events = pysubs2.SSAFile.from_string(text, format, fps=frame_rate).get_text_events()
        cues = [(int(event.start), int(event.end), str(event.text)) for event in events]
    except Exception as error:  # pysubs2 raises arbitrary exception types on invalid input
        raise SubtitleParseError(f"not valid {format} ({error})") from error
    if format == "sami":
        cues = _infer_sami_end_times(cues)
    for cue_number, (start, end, markup_text) in enumerate(cues, 1):
        if max(abs(start), abs(end)) < MAX_TIME_MS:
            builder.add_cue(Markup(cue_number, (start, end), markup_text))
        else:
            builder.report_invalid_cue(cue_number, "invalid timestamps", markup_text)
    return builder.build_document()


def _has_frame_timecodes(text: str) -> bool:
    """Return whether `text` has HH:MM:SS:FF timecodes, which resemble TMP's "HH:MM:SS:text"."""
    times = _TMP_TIME.findall(text)
    frame_count = sum(bool(frames) for frames, _ in times)
    return 2 * frame_count > len(times) or any(end_timecode for _, end_timecode in times)


def _infer_sami_end_times(cues: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    """End each (start, end, text) cue at the next cue's start, and drop blank cues.

    SAMI has no end times: a cue lasts until the next one, which is often blank. The end that
    pysubs2 estimates is kept only if no later start follows.
    """
    return [
        (start, next_cue[0] if next_cue and next_cue[0] > start else estimated_end, text)
        for (start, estimated_end, text), next_cue in zip_longest(cues, cues[1:])
        if text.strip()
    ]


def _validate_lines(builder: DocumentBuilder, text: str, format: str) -> None:
    """Record in `builder` an error for each line of `text` that is invalid in `format`.

    pysubs2 skips such lines silently. A line over MAX_LINE_CHARACTERS raises SubtitleParseError.
    """
    guess_format = get_format_class(format).guess_format
    for line_number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise SubtitleParseError(
                f"line {line_number}: the cue exceeds {MAX_LINE_CHARACTERS:,} characters"
            )
        if line.strip() and not guess_format(line):
            builder.report_invalid_cue(line_number, "invalid cue syntax", line)
