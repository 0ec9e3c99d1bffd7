"""The aligned document: the script's spoken words, and a flag for each mismatch with the speech.

Ad-libs and unspoken lines are both stored as removals, so that review can restore either.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from subtool.captions.words import interpolate_word_times
from subtool.document import Document, Flag, Removal, Span, Word
from subtool.spans import get_midpoint, intersect_spans, merge_spans
from subtool.speech.script.anchors import Anchor
from subtool.speech.script.interpolation import ScriptTiming
from subtool.speech.script_parser import ScriptWord
from subtool.speech.text import join_texts
from subtool.speech.vad import find_true_runs

MIN_AD_LIB_MS = 600  # of words; less, or a single word, is a filler or a misreading; guess
MIN_AD_LIB_BREAK_MS = 5000  # a pause this long starts a new ad-lib; guess
MAX_QUOTE_CHARACTERS = 80


def build_script_document(
    transcript: Document,
    script: Sequence[ScriptWord],
    anchors: Sequence[Anchor | None],
    timing: ScriptTiming,
) -> Document:
    """Return a copy of `transcript` with its words replaced by the timed words of `script`.

    Unscripted speech and unspoken script text each get a review flag and an entry in `removals`.
    `anchors` holds each script word's match in the transcript, or None.
    """
    words = list(_generate_spoken_words(script, anchors, timing))
    spans = [(word.start, word.end) for word in words]
    spans += [anchor.span for anchor in anchors if anchor]
    ad_libs = find_ad_libs(transcript.words, spans)
    mismatches = [*map(_build_ad_lib_flag, ad_libs), *_flag_unspoken_runs(script, timing)]
    mismatches.sort(key=lambda mismatch: mismatch[0].start)
    covered = merge_spans(spans)
    flags = [flag for flag, _ in mismatches] + list(_flag_low_confidence_runs(script, timing))
    flags += [
        flag
        for flag in transcript.flags
        if flag.kind == "language"
        or (flag.kind == "missed" and not intersect_spans(covered, (flag.start, flag.end)))
    ]
    return replace(
        transcript,
        words=tuple(words),
        flags=tuple(sorted(flags, key=lambda flag: flag.start)),
        removals=tuple(removal for _, removal in mismatches),
    )


def find_ad_libs(transcript: Sequence[Word], script_spans: Sequence[Span]) -> list[list[Word]]:
    """Return each sequence of 2 or more `transcript` words outside the `script_spans` (ms)."""
    covered, runs = merge_spans(script_spans), list[list[Word]]()
    for previous, word in zip([None, *transcript], transcript, strict=False):
        if intersect_spans(covered, (get_midpoint(word) - 1, get_midpoint(word) + 1)):
            continue
        is_consecutive = runs and runs[-1][-1] is previous
        if previous and is_consecutive and word.start - previous.end < MIN_AD_LIB_BREAK_MS:
            runs[-1].append(word)
        else:
            runs.append([word])
    return [
        run
        for run in runs
        if len(run) > 1 and sum(word.end - word.start for word in run) >= MIN_AD_LIB_MS
    ]


def _generate_spoken_words(
    script: Sequence[ScriptWord], anchors: Sequence[Anchor | None], timing: ScriptTiming
) -> Iterator[Word]:
    """Yield a Word for each `script` word with a span in `timing`, clamped to avoid overlaps."""
    end, language = 0, ""
    for word, anchor, span in zip(script, anchors, timing.spans, strict=True):
        if span:
            language = anchor.language if anchor else language  # else that of the last anchor
            start, end = max(span[0], end), max(span[1], end)
            yield Word(word.text, start, end, language=language)


def _build_ad_lib_flag(words: Sequence[Word]) -> tuple[Flag, Removal]:
    reason = f"not in the script: {_quote_words(words)}"
    flag = Flag(words[0].start, words[-1].end, "ad-lib", reason)
    return flag, Removal(tuple(words), "not in the script")


def _flag_unspoken_runs(
    script: Sequence[ScriptWord], timing: ScriptTiming
) -> Iterator[tuple[Flag, Removal]]:
    """Yield a review flag and the removed words for each sequence of script words without times."""
    for start, stop in find_true_runs(np.array([span is None for span in timing.spans])):
        words, (low, high) = script[start:stop], timing.bounds[start]
        reason = f"{_format_line_numbers(words)} not spoken"
        removed = tuple(interpolate_word_times(join_texts(words), (low, high)))
        flag = Flag(low, high, "unspoken", f"{reason}: {_quote_words(words)}")
        yield flag, Removal(removed, reason)


def _flag_low_confidence_runs(script: Sequence[ScriptWord], timing: ScriptTiming) -> Iterator[Flag]:
    for run in timing.low_confidence_runs:
        words, spans = script[run.start : run.stop], timing.spans[run.start : run.stop]
        times = [time for span in spans if span for time in span]
        reason = f"{_format_line_numbers(words)} aligned with low confidence: {_quote_words(words)}"
        yield Flag(min(times), max(times), "unsure", reason)


def _format_line_numbers(words: Sequence[ScriptWord]) -> str:
    first, last = words[0].line_number, words[-1].line_number
    return f"script line {first}" if first == last else f"script lines {first}-{last}"


def _quote_words(words: Sequence[Word | ScriptWord]) -> str:
    """Return the text of `words` in quotes, eliding the middle above MAX_QUOTE_CHARACTERS."""
    text, half = join_texts(words).strip(), MAX_QUOTE_CHARACTERS // 2
    return f"“{text}”" if len(text) <= MAX_QUOTE_CHARACTERS else f"“{text[:half]}…{text[-half:]}”"
