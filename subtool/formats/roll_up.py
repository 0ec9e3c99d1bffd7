"""Deduplicate YouTube's roll-up captions, where each cue repeats the previous cue's last line."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from subtool.document import Cue, Document, Word
from subtool.formats.dialects import VTT
from subtool.formats.markup import parse_markup
from subtool.formats.reader_base import build_document
from subtool.formats.timestamps import parse_time

WORD_TIMESTAMP = re.compile(r"<((?:\d+:)?\d\d:\d\d\.\d{3})>")
# Between two lines, YouTube shows the completed line alone in a 10 ms transition cue.
MAX_TRANSITION_MS = 20
MAX_WORD_DURATION_MS = 1000  # guess; the file gives only the start times of words


def remove_roll_up_duplicates(document: Document) -> Document:
    """Return `document` without the repeated lines of YouTube's roll-up (scrolling) captions.

    In those, each cue starts with the previous cue's last line. Other documents are unchanged.
    """
    if not _is_roll_up(document.cues):
        return document
    cues: list[Cue] = []
    for previous, cue in zip((None, *document.cues), document.cues, strict=False):
        lines = cue.text.split("\n")
        if previous and _has_repeated_line(previous, cue):
            del lines[0]
        if text := "\n".join(lines):
            cues.append(Cue(cue.start, cue.end, text, tuple(_iter_timed_words(cue, text))))
        elif cue.text:
            cues[-1] = replace(cues[-1], end=cue.end)
    assert document.origin
    return build_document(cues, document.language, document.origin)


def _is_roll_up(cues: tuple[Cue, ...]) -> bool:
    """Return whether `cues` are YouTube's scrolling captions, which repeat the previous line.

    True if a cue repeats a line and any cue has YouTube's tags. Conversion to SRT removes the tags,
    so also true if at least 1/4 of `cues` repeat a line and last at most MAX_TRANSITION_MS.
    """
    repeating_cues = [cue for previous, cue in pairwise(cues) if _has_repeated_line(previous, cue)]
    transition_count = sum(cue.end - cue.start <= MAX_TRANSITION_MS for cue in repeating_cues)
    return bool(repeating_cues) and (
        transition_count * 4 >= len(cues) or any(map(_has_youtube_markup, cues))
    )


def _has_youtube_markup(cue: Cue) -> bool:
    markup = cue.markup
    return bool(markup and "align:start position:" in markup.after and "><c>" in markup.text)


def _has_repeated_line(previous: Cue, cue: Cue) -> bool:
    """Return whether `cue` starts when `previous` ends, and with the last line of `previous`."""
    if abs(cue.start - previous.end) > MAX_TRANSITION_MS or not cue.text:
        return False
    if cue.markup and WORD_TIMESTAMP.search(cue.markup.text.partition("\n")[0]):
        return False
    return cue.text.partition("\n")[0] == previous.text.rpartition("\n")[2]


def _iter_timed_words(cue: Cue, text: str) -> Iterator[Word]:
    """Yield timed words for `text`, a suffix of the cue's text.

    The interval between two inline timestamps is divided evenly among its words.
    """
    assert cue.markup
    prefix_length = len(cue.text) - len(text)
    timestamps = [(0, cue.start)] + [
        (offset - prefix_length, min(max(parse_time(match[1]) or 0, cue.start), cue.end))
        for offset, tag in parse_markup(cue.markup.text, VTT).tags
        if (match := WORD_TIMESTAMP.fullmatch(tag)) and offset > prefix_length
    ]
    for (offset, start), (next_offset, end) in pairwise([*timestamps, (len(text), cue.end)]):
        words = text[offset:next_offset].split()
        word_duration = min(max(end - start, 0) // max(len(words), 1), MAX_WORD_DURATION_MS)
        for index, word in enumerate(words):
            has_leading_space = index or " " in f" {text} ".replace("\n", " ")[offset : offset + 2]
            word_start = start + index * word_duration
            yield Word(" " * bool(has_leading_space) + word, word_start, word_start + word_duration)
