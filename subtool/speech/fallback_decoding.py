"""Decoding of one encoded window, with retries for temperature, glossary terms and punctuation."""

import re
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

from rapidfuzz import fuzz

from subtool.preset import Decoding
from subtool.speech import glossary
from subtool.speech.alternatives import add_alternatives
from subtool.speech.text import Segment, UntimedWord, join_texts, normalize_text, parse_segments
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.engine import ModelTask
from subtool.whisper.tokenizer import Tokenizer

MAX_PROMPT_TOKENS = MAX_TEXT_TOKENS // 2 - 1
PUNCTUATION = re.compile(r"[.,?!。，、？！؟،।;:](?!\d)")
MAX_UNPUNCTUATED_BYTES = 200  # about 35 words, or 65 Han characters; guess
UNPUNCTUATED_LANGUAGES = {"th", "lo", "km", "my", "bo"}
MIN_PUNCTUATION_RETRY_SIMILARITY_PERCENT = 90  # to the original text; guess
# Multiplies the compression ratio limit if decoding reached end-of-text. Lists and refrains
# compress well, and the hallucination filter checks them against the audio.
COMPLETE_TEXT_COMPRESSION_FACTOR = 1.5  # guess
# Whisper translates slightly more accurately when it is prompted with formal English.
TRANSLATION_PROMPT = "The following is an accurate and complete English translation."
# Enough for any writing system, and it stops a repetition loop in a short window early.
MAX_TOKENS_PER_SECOND = 30  # guess


class DecodeAttempt(NamedTuple):
    segments: list[Segment]
    mean_logprob: float  # per token
    is_repetitive: bool  # the text exceeds the compression ratio limit

    @property
    def words(self) -> list[UntimedWord]:
        return [word for segment in self.segments for word in segment.words]

    @property
    def text(self) -> str:
        return join_texts(self.words)


@dataclass(frozen=True)
class FallbackDecoder:
    """Decodes one window. The fields are all of the inputs except the encoded audio."""

    tokenizer: Tokenizer
    settings: Decoding
    language: str
    translate: bool
    duration_seconds: float
    terms: tuple[str, ...] = ()  # from the glossary
    previous_text: str = ""

    @property
    def prompt(self) -> str:
        style = self.settings.prompt.strip() or (TRANSLATION_PROMPT if self.translate else "")
        return self.previous_text + f" {style}".rstrip() + glossary.format_terms(self.terms)

    def decode_window(self, no_speech_prob: float) -> ModelTask[DecodeAttempt]:
        """Decode the encoded window with temperature fallback, and return the best attempt.

        If `self.terms` overflow the prompt, decode with no terms, then again with only the terms
        similar to that transcript. If the result lacks punctuation, retry with a punctuated prompt.
        """
        terms_fit = glossary.is_within_prompt_limit(self.terms, self.tokenizer)
        decoder = self if terms_fit else replace(self, terms=())
        attempt = yield from decoder._decode_with_fallback(no_speech_prob)
        if not terms_fit and (
            terms := glossary.select_similar_terms(self.terms, attempt.text, self.tokenizer)
        ):
            decoder = replace(self, terms=tuple(terms))
            attempt = yield from decoder._decode_with_fallback(no_speech_prob)
        if _is_unpunctuated(attempt.text) and self.language not in UNPUNCTUATED_LANGUAGES:
            decoder = replace(decoder, previous_text=_build_punctuation_prompt(attempt))
            retry = yield from decoder._decode_at_temperature(0)
            similarity = fuzz.ratio(normalize_text(retry.text), normalize_text(attempt.text))
            is_similar = similarity >= MIN_PUNCTUATION_RETRY_SIMILARITY_PERCENT
            if is_similar and not retry.is_repetitive and not _is_unpunctuated(retry.text):
                return retry
        return attempt

    def _decode_with_fallback(self, no_speech_prob: float) -> ModelTask[DecodeAttempt]:
        """Try each temperature. Return the first probable, non-repetitive attempt, else the best.

        An attempt below `settings.logprob_limit` is improbable. It is returned at once, with no
        segments, if `no_speech_prob` also exceeds `settings.no_speech_limit`.
        """
        settings, attempts = self.settings, []
        for temperature_index in range(len(settings.temperatures)):
            attempt = yield from self._decode_at_temperature(temperature_index)
            is_improbable = attempt.mean_logprob < settings.logprob_limit
            if is_improbable and no_speech_prob > settings.no_speech_limit:
                return attempt._replace(segments=[])
            if not is_improbable and not attempt.is_repetitive:
                return attempt
            attempts.append(attempt)
        return max(attempts, key=lambda attempt: (not attempt.is_repetitive, attempt.mean_logprob))

    def _decode_at_temperature(self, temperature_index: int) -> ModelTask[DecodeAttempt]:
        settings, tokenizer = self.settings, self.tokenizer
        temperature = settings.temperatures[temperature_index]
        prompt_tokens = tokenizer.encode(self.prompt)[-MAX_PROMPT_TOKENS:]
        prefix = tokenizer.build_prefix(self.language, self.translate, prompt_tokens)
        # The text is more accurate without timestamp tokens. A translation needs them for timing,
        # and a retry uses them to get a different token sequence.
        use_timestamps = self.translate or temperature_index > 0
        decoded = yield DecodeRequest(
            prefix if use_timestamps else [*prefix, tokenizer.no_timestamps],
            temperature,
            width=settings.best_of if temperature else settings.beam_size,
            patience=settings.patience,
            length_penalty=settings.length_penalty,
            seed=settings.seed + temperature_index,
            max_new_tokens=round((self.duration_seconds + 1) * MAX_TOKENS_PER_SECOND),
        )
        text_bytes = tokenizer.decode(decoded.tokens).encode()
        is_complete = decoded.tokens[-1] == tokenizer.end_of_text
        max_ratio = settings.compression_ratio_limit * (
            COMPLETE_TEXT_COMPRESSION_FACTOR if is_complete else 1
        )
        is_repetitive = len(text_bytes) / len(zlib.compress(text_bytes)) > max_ratio
        segments = add_alternatives(parse_segments(decoded, tokenizer), decoded, tokenizer)
        if not is_complete and segments and segments[-1].end is None:
            # The last word may be truncated. The remaining speech counts as missed.
            segments[-1].words.pop()
            segments = [segment for segment in segments if segment.words]
        return DecodeAttempt(segments, decoded.mean_logprob, is_repetitive)


def _is_unpunctuated(text: str) -> bool:
    return max(len(run.encode()) for run in PUNCTUATION.split(text)) > MAX_UNPUNCTUATED_BYTES


def _build_punctuation_prompt(attempt: DecodeAttempt) -> str:
    """Return a prompt of the last 12 words of `attempt`, punctuated as two two-clause sentences.

    Reusing the attempt's words gives a style example in any language.
    """
    words = [word.text for word in attempt.words[-12:]]
    comma, full_stop = ",." if words[-1].startswith(" ") else "，。"
    clauses = ["".join(words[start : start + 3]).rstrip(".,，。") for start in range(0, 12, 3)]
    return "".join(
        f" {(first + comma + second).strip().capitalize()}{full_stop}"
        for first, second in (clauses[:2], clauses[2:])
    )
