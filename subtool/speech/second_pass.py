"""The second pass: transcription of missed speech and rejected phrases in isolation.

Whisper skips sentences and stops early, depending on the surrounding audio. Without that context,
it usually transcribes them.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby, repeat

from msgspec.structs import replace
from rapidfuzz import fuzz

from subtool.document import Span, Word
from subtool.spans import (
    get_duration,
    get_midpoint,
    intersect_spans,
    merge_spans,
    subtract_spans,
    sum_durations,
)
from subtool.speech.hallucination_filter import MIN_STRONG_ATTENTION_SUPPORT, Phrase
from subtool.speech.text import normalize_text
from subtool.speech.vad import VoiceActivity
from subtool.speech.window_transcriber import WindowRequest, WindowResult
from subtool.speech.windows import SPEECH_PADDING_MS, Window, crop_window, split_into_utterances
from subtool.speech.word_timestamps import TimedWord
from subtool.text_segmentation import is_sentence_end

MIN_GAP_RETRY_MISSED_MS = 500  # per gap between accepted words; guess
# If a window missed this much speech, its words may be aligned to the wrong utterances.
MIN_UTTERANCE_RETRY_MISSED_MS = 1500  # guess
MAX_RETRY_UTTERANCE_PAUSE_MS = 300  # guess
MIN_RETRY_UTTERANCE_MS = 1000  # guess
MIN_COVERAGE_GAIN_MS = 250  # extra speech that new words must cover to replace old ones; guess
MAX_PACKED_WINDOW_MS = 20_000  # gaps share windows, because each costs an encoder pass; guess
MAX_PACKED_GAP_MS = 3000  # with its padding; guess
GAP_SEPARATOR_MS = 1000  # guess
MIN_CONFIRMATION_SIMILARITY_PERCENT = 80  # between the texts of the two passes; guess
MIN_RETRY_CONFIDENCE = 0.55  # stricter than the first pass, as a fragment has no context; guess
# Where there is certainly a voice, a doubtful line that is flagged is better than no line.
MIN_VOICED_RETRY_CONFIDENCE = 0.25  # guess
MIN_CERTAIN_VOICE_PROB = 0.75  # guess
# A fragment that interrupts a sentence is usually a mishearing of the words around it.
MIN_INTERRUPTION_CONFIDENCE = 0.8  # guess
MAX_FRAGMENT_WORDS = 5  # guess
MAX_DUPLICATE_GAP_MS = 100  # between a word and the remainder of it that was decoded again; guess
VOCALIZATION = re.compile(r"([a-z])\1*")  # "a a a", for a scream or a groan
FINAL_FULL_STOP = re.compile(r"(\.+|…|。)$")


def plan_utterance_retries(
    results: Sequence[WindowResult], speech_spans: Sequence[Span]
) -> list[WindowRequest]:
    """Return a request to transcribe again each pause-delimited utterance that lacks words.

    Only windows with MIN_UTTERANCE_RETRY_MISSED_MS of untranscribed speech qualify. Utterances are
    retried whole because a sentence spoken twice is often decoded once, and aligned across both.
    """
    requests = []
    for result in results:
        missed_spans = result.find_missed_spans(speech_spans)
        if sum_durations(missed_spans) >= MIN_UTTERANCE_RETRY_MISSED_MS:
            utterances = split_into_utterances(
                result.window, speech_spans, MAX_RETRY_UTTERANCE_PAUSE_MS, MIN_RETRY_UTTERANCE_MS
            )
            requests += [
                WindowRequest(utterance, result.language, is_retry=True)
                for utterance in utterances
                if utterance.owned_span != result.window.owned_span
                and sum_durations(intersect_spans(missed_spans, utterance.owned_span))
                >= MIN_COVERAGE_GAIN_MS
            ]
    return requests


def merge_utterance_retries(
    results: Sequence[WindowResult], retries: Sequence[WindowResult], vad: VoiceActivity
) -> list[WindowResult]:
    """Return `results` with the words of each retried utterance replaced by those of its retry.

    Only credible phrases are used, and only if they cover more speech than before.
    """
    speech_spans = vad.probable_spans
    window_starts, merged = [result.window.owned_span[0] for result in results], list(results)
    for retry in retries:
        span = retry.window.owned_span
        original = merged[index := bisect_right(window_starts, span[0]) - 1]
        kept = [phrase for phrase in retry.phrases if _is_credible(phrase, vad)]
        retry = replace(retry, phrases=tuple(kept))
        missed_ms = sum_durations(intersect_spans(original.find_missed_spans(speech_spans), span))
        if missed_ms - sum_durations(retry.find_missed_spans(speech_spans)) >= MIN_COVERAGE_GAIN_MS:
            kept = [part for phrase in original.phrases for part in _exclude_span(phrase, span)]
            phrases = sorted([*kept, *retry.phrases], key=lambda phrase: phrase.span)
            merged[index] = replace(original, phrases=tuple(phrases))
    return merged


def _is_credible(phrase: Phrase, vad: VoiceActivity) -> bool:
    """Return whether a retry's `phrase` may be added to the transcript."""
    if VOCALIZATION.fullmatch(normalize_text(phrase.text)):
        return False
    is_voiced = phrase.average_frames(vad.voice_probs) >= MIN_CERTAIN_VOICE_PROB and (
        phrase.average_frames(vad.clear_probs) >= MIN_CERTAIN_VOICE_PROB
        or phrase.attention_support >= MIN_STRONG_ATTENTION_SUPPORT
    )
    min_confidence = MIN_VOICED_RETRY_CONFIDENCE if is_voiced else MIN_RETRY_CONFIDENCE
    return not phrase.rejection_reason and phrase.confidence >= min_confidence


def _exclude_span(phrase: Phrase, span: Span) -> list[Phrase]:
    """Remove the words of `phrase` that are mostly inside `span`. Return the remaining parts."""
    runs = groupby(phrase.words, lambda word: _is_mostly_inside(word, [span]))
    return [replace(phrase, words=tuple(words)) for is_inside, words in runs if not is_inside]


def plan_gap_retries(
    results: Sequence[WindowResult], speech_spans: Sequence[Span]
) -> list[WindowRequest]:
    """Return requests to transcribe again the missed speech and suspected hallucinations.

    Consecutive short spans in one language are packed into one window, separated by silence. A long
    one is retried alone, because one unintelligible span can spoil the whole window.
    """
    groups: list[tuple[str, list[Window]]] = []
    packed_language, packed_windows = "", list[Window]()
    for result in results:
        for gap_window in _find_gap_windows(result, speech_spans):
            packed_ms = _concatenate_windows([*packed_windows, gap_window]).duration_ms
            if gap_window.duration_ms > MAX_PACKED_GAP_MS:
                groups.append((result.language, [gap_window]))
            elif packed_language == result.language and packed_ms <= MAX_PACKED_WINDOW_MS:
                packed_windows.append(gap_window)
            else:
                packed_language, packed_windows = result.language, [gap_window]
                groups.append((packed_language, packed_windows))
    return [
        WindowRequest(_concatenate_windows(windows), language, is_retry=True)
        for language, windows in groups
    ]


def _find_gap_windows(result: WindowResult, speech_spans: Sequence[Span]) -> list[Window]:
    """Return windows to retry the missed speech and rejected phrases of `result`.

    Each window lies within one gap between accepted words.
    """
    rejected_spans = merge_spans(phrase.span for phrase in result.rejected_phrases)
    window, missed_spans = result.window, result.find_missed_spans(speech_spans)
    gap_windows = []
    for gap in subtract_spans([window.extent], _get_accepted_word_spans(result)):
        missed_in_gap = intersect_spans(missed_spans, gap)
        if sum_durations(missed_in_gap) < MIN_GAP_RETRY_MISSED_MS:
            missed_in_gap = list(filter(result.is_isolated_utterance, missed_in_gap))
        if retry_spans := merge_spans(intersect_spans(rejected_spans, gap) + missed_in_gap):
            padded = (retry_spans[0][0] - SPEECH_PADDING_MS, retry_spans[-1][1] + SPEECH_PADDING_MS)
            [span] = intersect_spans([padded], gap)
            gap_windows.append(crop_window(window, span))
    return [part for part in gap_windows if part.source_spans and get_duration(part.owned_span) > 0]


def _get_accepted_word_spans(result: WindowResult) -> list[Span]:
    return [(word.start, word.end) for word in result.accepted_words]


def _is_mostly_inside(word: Word, spans: Sequence[Span]) -> bool:
    return 2 * sum_durations(intersect_spans(spans, (word.start, word.end))) > word.end - word.start


def _concatenate_windows(windows: Sequence[Window]) -> Window:
    if len(windows) == 1:
        return windows[0]
    source_spans = merge_spans(span for window in windows for span in window.source_spans)
    owned_span = (windows[0].owned_span[0], windows[-1].owned_span[1])
    return Window(tuple(source_spans), owned_span, GAP_SEPARATOR_MS)


def merge_gap_retries(
    results: Sequence[WindowResult], retries: Sequence[WindowResult], vad: VoiceActivity
) -> list[WindowResult]:
    """Return `results` with each phrase of `retries` merged into the window at its midpoint."""
    window_starts = [result.window.owned_span[0] for result in results]
    phrases_by_window: list[list[Phrase]] = [[] for _ in results]
    covered = merge_spans(span for result in results for span in _get_accepted_word_spans(result))
    for phrase in (phrase for retry in retries for phrase in retry.phrases):
        # Where windows overlap, a gap includes words that the next window already has.
        if words := tuple(word for word in phrase.words if not _is_mostly_inside(word, covered)):
            phrase = replace(phrase, words=words)
            index = max(bisect_right(window_starts, sum(phrase.span) // 2) - 1, 0)
            phrases_by_window[index].append(phrase)
    return list(map(_merge_phrases, results, phrases_by_window, repeat(vad)))


def _merge_phrases(
    result: WindowResult, retry_phrases: list[Phrase], vad: VoiceActivity
) -> WindowResult:
    """Return `result` plus the `retry_phrases` that are credible or confirm a rejected phrase.

    A retry phrase confirms, and replaces, a rejected phrase with similar text at the same time,
    unless the retry phrase is itself rejected with `is_conclusive`.
    """
    rejected, recovered = result.rejected_phrases, []
    for phrase in retry_phrases:
        padded = phrase.span[0] - SPEECH_PADDING_MS, phrase.span[1] + SPEECH_PADDING_MS
        matches = [
            original
            for original in rejected
            if intersect_spans([original.span], padded)
            and fuzz.partial_ratio(normalize_text(original.text), normalize_text(phrase.text))
            >= MIN_CONFIRMATION_SIMILARITY_PERCENT
        ]
        is_confirmed = matches and not phrase.is_conclusive
        if (is_confirmed or _is_credible(phrase, vad)) and (words := _fit_between(phrase, result)):
            recovered.append(Phrase(words))
            rejected = [original for original in rejected if original not in matches]
    phrases = sorted(result.accepted_phrases + rejected + recovered, key=lambda phrase: phrase.span)
    return replace(result, phrases=tuple(phrases))


def _fit_between(phrase: Phrase, result: WindowResult) -> tuple[TimedWord, ...]:
    """Return the words of `phrase` as they fit between the words of `result`, or none.

    An edge word that doubles its neighbour is dropped, and a sentence around them stays whole.
    """
    neighbors, words = result.accepted_words, list(phrase.words)
    index = bisect_right(neighbors, phrase.span[0], key=get_midpoint)
    before, after = neighbors[max(index - 1, 0) : index], neighbors[index : index + 1]
    if before and _is_duplicate(before[0], words[0]):
        del words[0]
    if words and after and _is_duplicate(words[-1], after[0]):
        del words[-1]
    is_continued = after and after[0].text.strip()[:1].islower()
    if words and before and is_continued and not is_sentence_end(before[0].text):
        if len(words) <= MAX_FRAGMENT_WORDS and phrase.confidence < MIN_INTERRUPTION_CONFIDENCE:
            return ()
        words[-1] = replace(words[-1], text=FINAL_FULL_STOP.sub("", words[-1].text))
    return tuple(words)


def _is_duplicate(first: Word, second: Word) -> bool:
    is_adjacent = second.start - first.end <= MAX_DUPLICATE_GAP_MS
    return is_adjacent and normalize_text(first.text) == normalize_text(second.text)
