"""Transcription of one window: decoding, word alignment and hallucination filtering."""

import dataclasses
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from subtool.document import Span
from subtool.spans import get_duration, get_midpoint, intersect_spans, pad_spans, subtract_spans
from subtool.speech.fallback_decoding import FallbackDecoder
from subtool.speech.hallucination_filter import Phrase, classify_phrases
from subtool.speech.request import TranscriptionRequest
from subtool.speech.screening import Screening, screen_window
from subtool.speech.translation import align_translation
from subtool.speech.vad import VoiceActivity, measure_overlap_ms
from subtool.speech.windows import Window, WindowAudio, read_window_audio
from subtool.speech.word_timestamps import TimedWord, align_words
from subtool.whisper.engine import EncodeRequest, EncoderResult, Engine, ModelTask
from subtool.whisper.tokenizer import Tokenizer

TOP_LANGUAGE_COUNT = 5  # guess
MIN_ALTERNATIVE_LANGUAGE_PROB = 0.9  # guess
WORD_COVERAGE_MARGIN_MS = 200  # speech this close to a word counts as transcribed; guess
# Token merging loses words where people talk at once: with small, 1.7 points of word error rate in
# two meetings. Under music it made no consistent difference.
MIN_UNMERGED_OVERLAP_MS = 200  # guess
MIN_ISOLATED_SPEECH_MS = 150  # a one-word reply; guess
MIN_ISOLATION_MS = 500  # guess


class WindowRequest(Struct, frozen=True, omit_defaults=True):
    """A window and its decoding options. It determines the result, so it is the journal's key."""

    window: Window
    language: str | None = None  # a Whisper code, or None for the most probable language
    is_retry: bool = False  # omits the user's prompt, the glossary and screening
    # One of these overrides `language` if it reaches MIN_ALTERNATIVE_LANGUAGE_PROB.
    alternative_languages: tuple[str, ...] = ()
    previous_text: str = ""


class WindowResult(Struct, frozen=True, omit_defaults=True):
    window: Window
    language: str  # the Whisper code used for decoding
    language_probs: dict[str, float]  # the most probable languages, in descending order
    phrases: tuple[Phrase, ...]
    screening: Screening = Screening()

    @property
    def accepted_phrases(self) -> list[Phrase]:
        return [phrase for phrase in self.phrases if not phrase.rejection_reason]

    @property
    def rejected_phrases(self) -> list[Phrase]:
        return [phrase for phrase in self.phrases if phrase.rejection_reason]

    @property
    def accepted_words(self) -> list[TimedWord]:
        return [word for phrase in self.accepted_phrases for word in phrase.words]

    def find_missed_spans(self, speech_spans: Sequence[Span]) -> list[Span]:
        """Return the parts of `speech_spans` (ms) in this window that have no transcribed word."""
        margin_ms = WORD_COVERAGE_MARGIN_MS
        covered = [(word.start - margin_ms, word.end + margin_ms) for word in self.accepted_words]
        missed = subtract_spans(intersect_spans(speech_spans, self.window.owned_span), covered)
        return [
            span for source in self.window.source_spans for span in intersect_spans(missed, source)
        ]

    def is_isolated_utterance(self, missed_span: Span) -> bool:
        """Return whether `missed_span` is long enough for a word, and apart from all the words."""
        padded = pad_spans([missed_span], MIN_ISOLATION_MS)
        is_near = any(intersect_spans(padded, (w.start, w.end)) for w in self.accepted_words)
        return get_duration(missed_span) >= MIN_ISOLATED_SPEECH_MS and not is_near


@dataclasses.dataclass(frozen=True)
class WindowTranscriber:
    """Creates the model tasks for single windows of one recording."""

    request: TranscriptionRequest
    vad: VoiceActivity
    tokenizer: Tokenizer
    screening_engine: Engine | None = None  # used if the main model cannot screen windows

    def encode_window(self, window: Window) -> ModelTask[tuple[WindowAudio, EncoderResult]]:
        audio = read_window_audio(self.request.audio, window, self.vad)
        may_merge_audio = (
            measure_overlap_ms(self.vad, window.source_spans) < MIN_UNMERGED_OVERLAP_MS
        )
        return audio, (yield EncodeRequest(audio.samples, may_merge_audio))

    def detect_language(self, window: Window, is_screened: bool) -> ModelTask[WindowResult]:
        """Return a result without phrases, with its `screening` if `is_screened`."""
        audio, encoded = yield from self.encode_window(window)
        return (yield from self._build_empty_result(window, audio, encoded, is_screened))

    def transcribe_window(self, window_request: WindowRequest) -> ModelTask[WindowResult]:
        result, words, prompt = yield from self._decode_window(window_request)
        start, end = window_request.window.owned_span
        owned_words = [
            replace(word, language=result.language, is_recovered=window_request.is_retry)
            for word in words
            if start <= get_midpoint(word) < end
        ]
        language_prob = max(result.language_probs.values())
        phrases = classify_phrases(owned_words, self.vad, prompt, language_prob)
        if not self.request.guards.remove_invented:
            phrases = [Phrase(phrase.words) for phrase in phrases]
        return replace(result, phrases=tuple(phrases))

    def _build_empty_result(
        self, window: Window, audio: WindowAudio, encoded: EncoderResult, is_screened: bool
    ) -> ModelTask[WindowResult]:
        ranked = sorted(encoded.language_probs.items(), key=lambda entry: -entry[1])
        probs = {language: round(prob, 4) for language, prob in ranked[:TOP_LANGUAGE_COUNT]}
        result = WindowResult(window, ranked[0][0], probs, phrases=())
        if not is_screened:
            return result
        screening = yield from screen_window(
            window, audio, result.language, self.vad.speech_spans, self.screening_engine
        )
        return replace(result, screening=screening)

    def _decode_window(
        self, window_request: WindowRequest
    ) -> ModelTask[tuple[WindowResult, list[TimedWord], str]]:
        """Return (a result without phrases, all of the window's words, the prompt)."""
        request, window = self.request, window_request.window
        audio, encoded = yield from self.encode_window(window)
        is_screened = not window_request.is_retry
        result = yield from self._build_empty_result(window, audio, encoded, is_screened)
        overrides = [
            alternative
            for alternative in window_request.alternative_languages
            if result.language_probs.get(alternative, 0) >= MIN_ALTERNATIVE_LANGUAGE_PROB
        ]
        language = next(iter(overrides), window_request.language) or result.language
        decoder = FallbackDecoder(
            self.tokenizer,
            replace(request.decoding, prompt="") if window_request.is_retry else request.decoding,
            language,
            translate=request.translate and language != "en",
            duration_seconds=audio.duration_seconds,
            terms=() if window_request.is_retry else request.glossary,
            previous_text=window_request.previous_text,
        )
        attempt = yield from decoder.decode_window(encoded.no_speech_prob)
        if decoder.translate:
            timed_words = align_translation(attempt.segments, audio)
        else:
            timed_words = yield from align_words(attempt.words, audio, self.tokenizer, language)
        return replace(result, language=language), timed_words, decoder.prompt
