"""Hallucination detection from acoustic evidence, which applies to any model and language."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from statistics import fmean

import numpy as np
from msgspec import Struct

from subtool.document import Span
from subtool.spans import get_duration
from subtool.speech.text import join_texts, normalize_text
from subtool.speech.vad import VoiceActivity, average_by_word
from subtool.speech.word_timestamps import TimedWord
from subtool.text_segmentation import SENTENCE_MARKS, UNSPACED_LETTER

MIN_PHRASE_BREAK_MS = 1000  # a pause this long starts a new phrase; guess

# Thresholds on means over a phrase's words. Below MIN_ the evidence is absent, and below
# MIN_STRONG_ it is weak.
MIN_SPEECH_PROB = 0.25  # guess
MIN_VOICE_PROB = 0.5  # the segmentation model's, which is often above 0.25 in music; guess
MIN_CLEAR_DETECTION_PROB = 0.4  # the mean of both detectors; guess
MIN_STRONG_DETECTION_PROB = 0.75  # likewise; guess
MIN_ATTENTION_SUPPORT = 0.15  # guess
MIN_STRONG_ATTENTION_SUPPORT = 0.5  # guess
LOW_CONFIDENCE_THRESHOLD = 0.45  # guess
MIN_FAST_SPEECH_CONFIDENCE = 0.7  # guess
MIN_LANGUAGE_PROB = 0.5  # no language stands out in music; guess

FAST_CHARACTERS_PER_SECOND = 36  # fast speakers reach this in bursts; guess
MAX_CHARACTERS_PER_SECOND = 45  # DTW allows up to 50; guess
MIN_RATE_CHECK_CHARACTERS = 20  # guess
UNSPACED_CHARACTER_WEIGHT = 2  # a Han character or a kana is a whole syllable; guess

MIN_LOOP_REPETITIONS = 3  # guess
MAX_LOOP_PERIOD_WORDS = 12  # guess
MAX_EXACT_MATCH_CHARACTERS = 10  # a longer stock phrase also matches as a substring; guess


class Phrase(Struct, frozen=True, omit_defaults=True):
    words: tuple[TimedWord, ...]
    rejection_reason: str = ""  # why it is a suspected hallucination; empty if it is accepted
    is_conclusive: bool = False  # if False, matching text from both passes cancels the rejection

    @property
    def text(self) -> str:
        return join_texts(self.words)

    @property
    def span(self) -> Span:
        return self.words[0].start, self.words[-1].end

    @property
    def confidence(self) -> float:
        return fmean(word.probability for word in self.words)

    @property
    def attention_support(self) -> float:
        return fmean(word.attention_support for word in self.words)

    def average_frames(self, frame_probs: np.ndarray) -> float:
        """Return the mean over the words of `frame_probs`, which has a value per VAD frame."""
        return fmean(average_by_word(frame_probs, self.words))


def classify_phrases(
    words: Sequence[TimedWord], vad: VoiceActivity, prompt: str, language_prob: float
) -> list[Phrase]:
    """Return `words` grouped into phrases, with `rejection_reason` set on likely hallucinations.

    `language_prob` is the probability of their window's most probable language.
    """
    phrases: list[Phrase] = []
    prompt_words = _delimit_words(prompt)
    for group in _split_into_phrases(words):
        phrase = Phrase(tuple(group))
        previous = phrases[-1] if phrases else None
        is_in_prompt = bool(prompt) and _delimit_words(phrase.text) in prompt_words
        rejection = _find_rejection(phrase, vad, previous, is_in_prompt, language_prob)
        phrases.append(Phrase(phrase.words, *rejection) if rejection else phrase)
    return phrases


def _find_rejection(
    phrase: Phrase,
    vad: VoiceActivity,
    previous: Phrase | None,
    is_in_prompt: bool,
    language_prob: float,
) -> tuple[str, bool] | None:
    """Return (`rejection_reason`, `is_conclusive`) if `phrase` seems hallucinated, else None.

    `previous` is the phrase before it, already classified.
    """
    voice_prob = phrase.average_frames(vad.voice_probs)
    detection_prob = (phrase.average_frames(vad.clear_probs) + voice_prob) / 2
    is_clear_speech = detection_prob >= MIN_CLEAR_DETECTION_PROB
    support = phrase.attention_support
    rate = _compute_characters_per_second(phrase)
    is_low_confidence = phrase.confidence < LOW_CONFIDENCE_THRESHOLD
    is_unsupported = support < MIN_ATTENTION_SUPPORT
    is_weakly_supported = support < MIN_STRONG_ATTENTION_SUPPORT
    is_too_fast = rate > MAX_CHARACTERS_PER_SECOND
    is_suspiciously_fast = rate > FAST_CHARACTERS_PER_SECOND and is_weakly_supported
    is_unclear = is_low_confidence or not is_clear_speech
    is_weakly_detected = detection_prob < MIN_STRONG_DETECTION_PROB
    has_weak_evidence = is_low_confidence or is_weakly_supported or is_weakly_detected
    if previous and normalize_text(previous.text) == normalize_text(phrase.text):
        is_loop = is_weakly_detected and previous.rejection_reason
        if is_too_fast or is_suspiciously_fast or is_unsupported or is_loop:
            return "repetition with no matching audio", True
    if phrase.average_frames(vad.speech_probs) < MIN_SPEECH_PROB and voice_prob < MIN_VOICE_PROB:
        return "no speech detected", True
    if not is_clear_speech and language_prob < MIN_LANGUAGE_PROB:
        return "no language detected in unclear audio", True
    if is_in_prompt and has_weak_evidence:
        return "repeats the glossary or the prompt", not is_clear_speech
    if has_weak_evidence and _is_known_hallucination(phrase.text):
        return "common hallucination in unclear audio", is_unclear
    is_doubtful = is_unclear or phrase.confidence < MIN_FAST_SPEECH_CONFIDENCE
    is_long = len(phrase.text) >= MIN_RATE_CHECK_CHARACTERS
    if is_suspiciously_fast or (is_too_fast and is_long and is_doubtful):
        return "speech rate too high", is_doubtful
    if is_low_confidence and not is_clear_speech:
        return "low confidence in unclear audio", True
    if is_unsupported and is_unclear:
        return "text does not align with the audio", False
    return None


def _delimit_words(text: str) -> str:
    """Return the case-folded words of `text`, each between spaces, for whole-word search."""
    words = re.findall(r"\w+", UNSPACED_LETTER.sub(r" \g<0> ", text.casefold()))
    return f" {' '.join(words)} "


def _split_into_phrases(words: Sequence[TimedWord]) -> list[list[TimedWord]]:
    """Split `words` at sentence ends, at long pauses and between repetitions of the same words."""
    loop_boundaries = _find_loop_boundaries([normalize_text(word.text) for word in words])
    phrases: list[list[TimedWord]] = []
    for index, word in enumerate(words):
        previous = words[index - 1]
        follows_pause = word.start - previous.end >= MIN_PHRASE_BREAK_MS
        follows_sentence = previous.text.endswith(SENTENCE_MARKS)
        if not index or index in loop_boundaries or follows_pause or follows_sentence:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def _find_loop_boundaries(words: Sequence[str]) -> set[int]:
    """Return the indices that delimit each repetition of a consecutively repeated n-gram."""
    boundaries, start = set[int](), 0
    while start < len(words):
        for period in range(1, MAX_LOOP_PERIOD_WORDS + 1):
            end = start + period
            while words[end : end + period] == words[start : start + period]:
                end += period
            if end - start >= period * MIN_LOOP_REPETITIONS:
                boundaries.update(range(start, end + 1, period))
                start = end - 1
                break
        start += 1
    return boundaries


def _compute_characters_per_second(phrase: Phrase) -> float:
    unspaced_count = len(UNSPACED_LETTER.findall(phrase.text))
    weighted_count = len(phrase.text) + (UNSPACED_CHARACTER_WEIGHT - 1) * unspaced_count
    return 1000 * weighted_count / max(get_duration(phrase.span), 1)


def _is_known_hallucination(text: str) -> bool:
    """Return whether `text` equals a stock_phrases.txt entry, or contains a long one."""
    normalized = normalize_text(text)
    return any(
        normalized == stock or (len(stock) > MAX_EXACT_MATCH_CHARACTERS and stock in normalized)
        for stock in _load_known_hallucinations()
    )


@cache
def _load_known_hallucinations() -> list[str]:
    lines = files(__package__).joinpath("stock_phrases.txt").read_text("utf-8").splitlines()
    return [normalize_text(line) for line in lines if line and not line.startswith("#")]
