"""Estimation of the probability that each word is correct, by logistic regression.

The model's own probability says nothing of the words that it omitted, and depends on its size.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from subtool.document import Word
from subtool.spans import intersect_spans, sum_durations
from subtool.speech.vad import VoiceActivity, average_by_word
from subtool.speech.word_timestamps import TimedWord
from subtool.text_segmentation import is_sentence_end

# On the log odds of an error, as printed by benchmarks/calibration.py.
WEIGHTS = {
    "bias": -1.53,
    "log_improbability": 0.26,
    "log_surprisal": 1.05,
    "later_token_improbability": 1.3,
    "sentence_start_improbability": -0.2,
    "neighbor_improbability": 0.58,
    "log_context_improbability": 0.42,
    "rival_prob": 0.79,
    "has_rival": 0.59,
    "log_token_count": -0.17,
    "log_missed_speech": 0.25,
    "overlap_prob": 1.55,
    "silence_prob": 1.81,
    "misalignment": 0.97,
    "log_slowness": 0.59,
    "is_recovered": 0.85,
}
# A translation has many correct wordings, so an improbable word is less often wrong.
TRANSLATION_LOG_ODDS = -1.5  # guess
# These scales are part of the fitted model.
NEARBY_WORDS = 3  # on each side
CONTEXT_WORDS = 10  # likewise
MISSED_SPEECH_UNIT_MS = 300
NORMAL_CHARACTER_MS = 70


def calibrate_words(
    words: Sequence[TimedWord], vad: VoiceActivity, is_translation: bool
) -> list[Word]:
    """Return `words` as plain words, with a calibrated `probability`."""
    if not words:
        return []
    features = compute_features(words, vad)
    log_odds = sum(weight * features[name] for name, weight in WEIGHTS.items())
    probs = 1 / (1 + np.exp(log_odds + TRANSLATION_LOG_ODDS * is_translation))
    return [
        Word(word.text, word.start, word.end, prob, word.language, alternatives=word.alternatives)
        for word, prob in zip(words, probs.round(4).tolist(), strict=True)
    ]


def compute_features(words: Sequence[TimedWord], vad: VoiceActivity) -> dict[str, np.ndarray]:
    """Return each feature of WEIGHTS, with one value for each of `words`."""

    def map_words(function: Callable[[TimedWord], float]) -> np.ndarray:
        return np.fromiter(map(function, words), float)

    surprisal = map_words(lambda word: -sum(word.logprobs))
    improbability, rival_probs = 1 - np.exp(-surprisal), map_words(lambda word: word.rival_prob)
    is_sentence_start = [True, *(is_sentence_end(word.text) for word in words[:-1])]
    gaps = ((before.end, max(before.end, after.start)) for before, after in pairwise(words))
    missed_ms = [0, *(sum_durations(intersect_spans(vad.probable_spans, gap)) for gap in gaps), 0]
    log_missed = np.log1p(np.divide(missed_ms, MISSED_SPEECH_UNIT_MS))
    character_ms = map_words(lambda word: (word.end - word.start) / len(word.text))
    support = map_words(lambda word: word.attention_support)
    return {
        "bias": np.ones(len(words)),
        "log_improbability": np.log(improbability + 0.001),
        "log_surprisal": np.log1p(surprisal),
        "later_token_improbability": 1 - np.exp(map_words(lambda word: sum(word.logprobs[1:]))),
        "sentence_start_improbability": improbability * is_sentence_start,
        "neighbor_improbability": np.convolve(improbability, [1, 0, 1])[1:-1],
        "log_context_improbability": np.log(_average_nearby(improbability, CONTEXT_WORDS) + 0.01),
        "rival_prob": rival_probs,
        "has_rival": rival_probs > 0,
        "log_token_count": np.log(map_words(lambda word: len(word.logprobs) or 1)),
        "log_missed_speech": log_missed[:-1] + log_missed[1:],
        "overlap_prob": _average_nearby(average_by_word(vad.overlap_probs, words), NEARBY_WORDS),
        "silence_prob": 1 - average_by_word(vad.voice_probs, words),
        "misalignment": 1 - _average_nearby(support, NEARBY_WORDS),
        "log_slowness": np.log(np.maximum(character_ms / NORMAL_CHARACTER_MS, 1)),
        "is_recovered": map_words(lambda word: word.is_recovered),
    }


def _average_nearby(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the mean of the `values` within `radius` indices of each."""
    kernel = np.ones(2 * radius + 1)
    return (np.convolve(values, kernel) / np.convolve(np.ones(len(values)), kernel))[radius:-radius]
