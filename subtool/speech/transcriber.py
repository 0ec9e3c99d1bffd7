"""Transcription of a whole recording, as sequential rounds of concurrent model tasks."""

from collections.abc import Generator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from subtool.document import Document, Passage
from subtool.errors import SubtoolError
from subtool.languages import from_whisper_code, get_language_name, to_whisper_code
from subtool.spans import intersect_spans, merge_spans, sum_durations
from subtool.speech import second_pass
from subtool.speech.assembly import assemble_document
from subtool.speech.journal import Journal
from subtool.speech.language_check import find_contradicting_language
from subtool.speech.language_detection import LanguageScores, assign_languages
from subtool.speech.text import join_texts
from subtool.speech.window_transcriber import WindowRequest, WindowResult, WindowTranscriber
from subtool.speech.windows import Window, crop_window, plan_windows, split_window
from subtool.whisper.engine import ModelTask

# Yields each round as a list of independent tasks, and is sent their results in the same order.
type TaskRounds[Result] = Generator[list[ModelTask[Any]], list[Any], Result]

MIN_LANGUAGE_WEIGHT_MS = 100  # lower bound on a window's speech duration; guess
EMPTY_WINDOW_WEIGHT_DIVISOR = 100  # a window with no accepted words is noise; guess
LANGUAGE_CHECK_WINDOW_COUNT = 12  # spread over the recording, and transcribed first; guess
EXTRA_TASK_FRACTION = 0.05  # of the window count, reserved in progress for later rounds; guess


class Transcriber:
    def __init__(self, window_transcriber: WindowTranscriber) -> None:
        self.window_transcriber = window_transcriber
        self.request, self.vad = window_transcriber.request, window_transcriber.vad
        self.journal = Journal(self.request.journal_path)
        self.windows = plan_windows(self.vad)
        self.completed_count = min(len(self.journal.entries), len(self.windows))

    def transcribe_audio(self) -> TaskRounds[Document]:
        """Return the transcript of the recording.

        Transcribe each window in the requested or most probable language. Redo a window if adjacent
        windows imply another language. Then retry missed speech and suspected hallucinations.
        """
        request = self.request
        tag = None if request.is_multilingual else request.language
        forced_language = to_whisper_code(tag) if tag else None
        results = yield from self._run_first_pass(forced_language)
        if results and not forced_language:
            assignments = yield from self._assign_window_languages(results)
            for result in results:
                self.journal.entries[WindowRequest(result.window, result.language)] = result
            requests = [WindowRequest(window, language) for window, language in assignments]
            results = yield from self._transcribe_windows(requests)
        speech_spans = self.vad.probable_spans if request.guards.recover_missed else ()
        languages = tuple(sorted({result.language for result in results}))

        def run_retries(requests: list[WindowRequest]) -> TaskRounds[list[WindowResult]]:
            requests = [replace(retry, alternative_languages=languages) for retry in requests]
            return self._transcribe_windows(requests)

        retries = yield from run_retries(second_pass.plan_utterance_retries(results, speech_spans))
        results = second_pass.merge_utterance_retries(results, retries, self.vad)
        retries = yield from run_retries(second_pass.plan_gap_retries(results, speech_spans))
        results = second_pass.merge_gap_retries(results, retries, self.vad)
        return assemble_document(results, self.window_transcriber)

    def detect_languages(self) -> TaskRounds[Document]:
        """Return a document with no words, only speech spans and each language's time ranges."""
        results = yield from self._detect_window_languages(self.windows, is_screened=True)
        assignments = (yield from self._assign_window_languages(results)) if results else []
        passages = []
        for language, group in groupby(assignments, key=lambda assignment: assignment[1]):
            spans = [span for window, _ in group for span in window.source_spans]
            passages.append(Passage(spans[0][0], spans[-1][1], from_whisper_code(language)))
        return Document(
            duration=self.vad.duration_ms, speech=self.vad.probable_spans, passages=tuple(passages)
        )

    def _run_first_pass(self, language: str | None) -> TaskRounds[list[WindowResult]]:
        """Return each window's transcript, decoded concurrently unless `condition_on_previous`."""
        requests = [WindowRequest(window, language) for window in self.windows]
        step = len(requests) // LANGUAGE_CHECK_WINDOW_COUNT
        if self.request.decoding.condition_on_previous:
            results = yield from self._transcribe_sequentially(requests)
        elif self.request.language and step > 1:  # so that a long recording is refused early
            self._check_language((yield from self._transcribe_windows(requests[step // 2 :: step])))
            return (yield from self._transcribe_windows(requests))
        else:
            results = yield from self._transcribe_windows(requests)
        self._check_language(results)
        return results

    def _transcribe_sequentially(
        self, requests: list[WindowRequest]
    ) -> TaskRounds[list[WindowResult]]:
        """Transcribe `requests` in order, each prompted with the text of the two before it."""
        results: list[WindowResult] = []
        for request in requests:
            text = "".join(join_texts(result.accepted_words) for result in results[-2:])
            results += yield from self._transcribe_windows([replace(request, previous_text=text)])
        return results

    def _check_language(self, results: Sequence[WindowResult]) -> None:
        """Raise SubtoolError if the speech of `results` contradicts the requested language."""
        request = self.request
        if not request.language or not request.guards.check_language or request.span:
            return
        scores = [self._compute_language_scores(result) for result in results if result.phrases]
        if detected := find_contradicting_language(scores, to_whisper_code(request.language)):
            tag, named = from_whisper_code(detected), get_language_name(request.language)
            raise SubtoolError(
                f"{request.audio.path}: the speech is {get_language_name(tag)}, not {named}; use "
                f"--lang {tag}, or --set guards.check_language=false to transcribe it as {named}"
            )

    def _transcribe_windows(self, requests: list[WindowRequest]) -> TaskRounds[list[WindowResult]]:
        """Return a transcript for each of `requests`, reusing those in the resume cache."""

        def transcribe_request(request: WindowRequest) -> ModelTask[None]:
            result = yield from self.window_transcriber.transcribe_window(request)
            self.journal.append_result(request, result)
            self._advance_progress()

        uncached = [request for request in requests if request not in self.journal.entries]
        yield [transcribe_request(request) for request in uncached]
        return [self.journal.entries[request] for request in requests]

    def _detect_window_languages(
        self, windows: Sequence[Window], is_screened: bool
    ) -> TaskRounds[list[WindowResult]]:
        def detect_language(window: Window) -> ModelTask[WindowResult]:
            result = yield from self.window_transcriber.detect_language(window, is_screened)
            self._advance_progress()
            return result

        return (yield [detect_language(window) for window in windows])

    def _assign_window_languages(
        self, results: list[WindowResult]
    ) -> TaskRounds[list[tuple[Window, str]]]:
        """Return (window, language) pairs, with windows split where the language changes.

        A window that may contain a change is scored again, one part at a time.
        """
        parts_by_window = [
            split_window(each.window, each.screening.language_boundaries) for each in results
        ]
        split_parts = [part for parts in parts_by_window if len(parts) > 1 for part in parts]
        rescored = iter((yield from self._detect_window_languages(split_parts, is_screened=False)))
        part_scores = []
        for result, parts in zip(results, parts_by_window, strict=True):
            has_speech = bool(result.accepted_phrases) or self.request.is_detection_only
            for _ in parts:
                scores = self._compute_language_scores(next(rescored) if len(parts) > 1 else result)
                divisor = 1 if has_speech or len(parts) > 1 else EMPTY_WINDOW_WEIGHT_DIVISOR
                part_scores.append(scores._replace(speech_seconds=scores.speech_seconds / divisor))
        part_languages, assignments = iter(assign_languages(part_scores)), []
        for window, parts in zip(self.windows, parts_by_window, strict=True):
            labelled = [(part.owned_span, next(part_languages)) for part in parts]
            for language, group in groupby(labelled, key=lambda entry: entry[1]):
                [span] = merge_spans(owned_span for owned_span, _ in group)
                part = window if span == window.owned_span else crop_window(window, span)
                assignments.append((part, language))
        return assignments

    def _compute_language_scores(self, result: WindowResult) -> LanguageScores:
        speech_ms = sum_durations(intersect_spans(self.vad.speech_spans, result.window.owned_span))
        return LanguageScores(max(speech_ms, MIN_LANGUAGE_WEIGHT_MS) / 1000, result.language_probs)

    def _advance_progress(self) -> None:
        """Count one completed task, and pass the fraction done to `request.on_progress`.

        The number of retries is not known in advance, so the fraction approaches 1 asymptotically.
        """
        self.completed_count += 1
        total = max(len(self.windows) * (1 + EXTRA_TASK_FRACTION), self.completed_count + 0.5)
        self.request.on_progress(self.completed_count / total)
