"""Forced alignment of a script to a recording, giving a document in the script's exact words."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from statistics import fmean

from subtool.document import Document, Word
from subtool.languages import to_whisper_code
from subtool.spans import get_midpoint
from subtool.speech.script.anchors import Anchor, count_normalized_bytes, find_anchors
from subtool.speech.script.interpolation import ScriptInterpolator, ScriptTiming
from subtool.speech.script.mismatches import build_script_document, find_ad_libs
from subtool.speech.script_parser import ScriptWord
from subtool.speech.text import UntimedWord
from subtool.speech.transcriber import TaskRounds, Transcriber
from subtool.speech.window_transcriber import WindowTranscriber
from subtool.speech.windows import Window, plan_windows
from subtool.speech.word_timestamps import TimedWord, align_words
from subtool.whisper.engine import ModelTask

MIN_MATCHED_FRACTION = 0.15  # of the shorter of script and transcript; guess
MAX_REALIGNMENT_SHIFT_MS = 400  # beyond a word's bounds from the transcript; guess
# Attention support relative to the mean for anchored words. It is mostly above 0.8 for a line
# that was spoken, and below 0.7 for a substituted line (model: small).
MIN_RELATIVE_ATTENTION_SUPPORT = 0.75

IndexedWord = tuple[int | None, Word]  # the index in the script, or None for an ad-lib


def align_script(
    window_transcriber: WindowTranscriber,
    script: Sequence[ScriptWord],
    on_timing: Callable[[float], None],
) -> TaskRounds[Document]:
    """Transcribe the audio, and return a document of `script`'s spoken words with timestamps.

    The document has no words if too little of `script` matches the transcript. `on_timing` receives
    the progress, from 0 to 1, of the word alignment that follows transcription.
    """
    transcript = yield from Transcriber(window_transcriber).transcribe_audio()
    anchors = find_anchors(script, transcript.words)
    if not _has_enough_matches(script, anchors, transcript.words):
        return Document(spoken_language=transcript.spoken_language, speech=transcript.speech)
    timing = ScriptInterpolator(script, anchors, transcript).interpolate_times()
    realigner = _Realigner(window_transcriber, script, transcript, on_timing)
    inexact_indices = {index for index, each in enumerate(anchors) if not (each and each.is_exact)}
    timed_words = yield from realigner.realign_windows(timing, inexact_indices)
    unspoken_indices = _find_unspoken_indices(timing, anchors, timed_words)
    # Unspoken words distort the times of the other words in their window, so realign those.
    affected_indices = realigner.find_same_window_indices(timing, unspoken_indices)
    for index in unspoken_indices:
        timing.spans[index] = None
    timed_words |= yield from realigner.realign_windows(timing, affected_indices)
    for index, word in timed_words.items():
        low, high = timing.bounds[index]
        shift_ms = max(low - word.start, word.end - high)
        if timing.spans[index] and shift_ms <= MAX_REALIGNMENT_SHIFT_MS:
            timing.spans[index] = word.start, word.end
    return build_script_document(transcript, script, anchors, timing)


def _has_enough_matches(
    script: Sequence[ScriptWord], anchors: Sequence[Anchor | None], transcript: Sequence[Word]
) -> bool:
    matched_length = sum(count_normalized_bytes(word.text) for word in compress(script, anchors))
    shorter_length = min(
        sum(count_normalized_bytes(word.text) for word in words) for words in (script, transcript)
    )
    return matched_length > MIN_MATCHED_FRACTION * shorter_length


def _find_unspoken_indices(
    timing: ScriptTiming, anchors: Sequence[Anchor | None], timed_words: dict[int, TimedWord]
) -> set[int]:
    """Return the script indices of the words in `timing.unverified_runs` that seem unspoken.

    A run seems unspoken if its mean `attention_support` in `timed_words` is well below that of the
    words with `anchors`. The other runs are appended to `timing.low_confidence_runs`.
    """
    anchored_support = fmean(
        [timed.attention_support for index, timed in timed_words.items() if anchors[index]] or [1]
    )
    unspoken_indices = set[int]()
    for run in timing.unverified_runs:
        support = fmean(
            timed_words[index].attention_support if index in timed_words else 0 for index in run
        )
        if support >= MIN_RELATIVE_ATTENTION_SUPPORT * anchored_support:
            timing.low_confidence_runs.append(run)
        else:
            unspoken_indices.update(run)
    return unspoken_indices


class _Realigner:
    """Computes timestamps for script words from cross-attention, with one task per window."""

    def __init__(
        self,
        window_transcriber: WindowTranscriber,
        script: Sequence[ScriptWord],
        transcript: Document,
        on_progress: Callable[[float], None],
    ) -> None:
        self.window_transcriber, self.on_progress = window_transcriber, on_progress
        self.script, self.transcript = script, transcript
        self.windows = plan_windows(window_transcriber.vad)
        self.task_count = self.completed_count = 0

    def realign_windows(
        self, timing: ScriptTiming, indices: set[int]
    ) -> TaskRounds[dict[int, TimedWord]]:
        """Align each window with a script word in `indices`. Return its words by script index."""
        groups = self._group_by_window(timing, indices)
        tasks = [self._realign_window(window, entries) for window, entries in groups.items()]
        self.task_count += len(tasks)
        return {index: timed for result in (yield tasks) for index, timed in result.items()}

    def find_same_window_indices(self, timing: ScriptTiming, indices: set[int]) -> set[int]:
        """Return the indices of all script words that share an audio window with `indices`."""
        groups = self._group_by_window(timing, indices).values()
        return {index for entries in groups for index, _ in entries if index is not None}

    def _group_by_window(
        self, timing: ScriptTiming, indices: set[int]
    ) -> dict[Window, list[IndexedWord]]:
        """Map each audio window with a script word in `indices` to its (script index, word) pairs.

        Unscripted words have index None. They keep DTW from giving their audio to script words.
        """
        spans = {index: span for index, span in enumerate(timing.spans) if span}
        entries: list[IndexedWord] = [
            (index, Word(self.script[index].text, *spans[index])) for index in spans
        ]
        ad_libs = find_ad_libs(self.transcript.words, list(spans.values()))
        entries += [(None, word) for words in ad_libs for word in words]
        window_starts, groups = [window.owned_span[0] for window in self.windows], defaultdict(list)
        for entry in sorted(entries, key=lambda entry: get_midpoint(entry[1])):
            window_index = max(bisect_right(window_starts, get_midpoint(entry[1])) - 1, 0)
            groups[self.windows[window_index]].append(entry)
        return {
            window: group
            for window, group in groups.items()
            if any(index in indices for index, _ in group)
        }

    def _realign_window(
        self, window: Window, entries: list[IndexedWord]
    ) -> ModelTask[dict[int, TimedWord]]:
        audio, _ = yield from self.window_transcriber.encode_window(window)
        midpoint = sum(window.extent) // 2
        passages = self.transcript.passages
        tags = (passage.language for passage in passages if passage.start <= midpoint < passage.end)
        language = to_whisper_code(next(tags, self.transcript.spoken_language))
        words = [UntimedWord(word.text) for _, word in entries]
        tokenizer = self.window_transcriber.tokenizer
        timed_words = yield from align_words(words, audio, tokenizer, language)
        self.completed_count += 1
        self.on_progress(self.completed_count / self.task_count)
        pairs = zip(entries, timed_words, strict=False)
        return {index: timed for (index, _), timed in pairs if index is not None}
