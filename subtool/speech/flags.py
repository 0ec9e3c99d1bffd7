"""Review flags for singing, missed speech, removed hallucinations and doubtful phrases."""

from collections.abc import Sequence

from msgspec.structs import replace

from subtool.document import Flag
from subtool.spans import get_duration, intersect_spans, merge_spans
from subtool.speech.hallucination_filter import LOW_CONFIDENCE_THRESHOLD
from subtool.speech.vad import VoiceActivity
from subtool.speech.window_transcriber import WindowResult
from subtool.speech.windows import SPEECH_PADDING_MS

MAX_FLAG_GAP_MS = 2000  # flags of one kind are merged across gaps up to this; guess
MIN_MISSED_FLAG_MS = 1000  # beside words, less speech is usually a breath or a hesitation; guess
MAX_SONG_GAP_MS = 10_000  # between the sung lines of one song; guess
MIN_SONG_MS = 4000  # guess
# A single word such as "yeah" always has low confidence, and seldom matters.
MIN_LOW_CONFIDENCE_FLAG_WORDS = 3  # guess


def find_flags(results: Sequence[WindowResult], vad: VoiceActivity) -> list[Flag]:
    """Return review flags for songs, missed speech, hallucinations and doubtful phrases."""
    sung_spans = (span for result in results for span in result.screening.singing_spans)
    songs = merge_spans(sung_spans, MAX_SONG_GAP_MS)
    songs = [span for span in songs if get_duration(span) >= MIN_SONG_MS]
    flags = [Flag(*span, "singing", "singing: check the words") for span in songs]
    flags += [
        flag
        for result in results
        for flag in _find_window_flags(result, vad)
        if flag.kind == "missed" or not intersect_spans(songs, (flag.start, flag.end))
    ]
    merged: list[Flag] = []
    for flag in sorted(flags, key=lambda flag: (flag.kind, flag.start)):
        last = merged[-1] if merged else None
        if last and last.kind == flag.kind and flag.start - last.end <= MAX_FLAG_GAP_MS:
            merged[-1] = replace(last, end=max(last.end, flag.end))
        else:
            merged.append(flag)
    return merged


def _find_window_flags(result: WindowResult, vad: VoiceActivity) -> list[Flag]:
    gaps = merge_spans(result.find_missed_spans(vad.probable_spans), SPEECH_PADDING_MS)
    missed_spans = [
        span
        for span in gaps
        if get_duration(span) >= MIN_MISSED_FLAG_MS or result.is_isolated_utterance(span)
    ]
    flags = [Flag(*span, "missed", "speech detected but not transcribed") for span in missed_spans]
    flags += [
        Flag(*phrase.span, "removed", f"removed “{phrase.text.strip()}”: {phrase.rejection_reason}")
        for phrase in result.rejected_phrases
        if intersect_spans(gaps, phrase.span) and not intersect_spans(missed_spans, phrase.span)
    ]
    for phrase in result.accepted_phrases:
        is_long = len(phrase.words) >= MIN_LOW_CONFIDENCE_FLAG_WORDS
        if is_long and phrase.confidence < LOW_CONFIDENCE_THRESHOLD:
            flags.append(Flag(*phrase.span, "unsure", "low transcription confidence"))
        elif phrase.words[0].is_recovered:
            flags.append(Flag(*phrase.span, "unsure", "skipped at first, then transcribed alone"))
    return flags
