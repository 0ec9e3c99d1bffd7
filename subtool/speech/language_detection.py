"""Assignment of a language to each window, from the windows' language probabilities."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

MIN_LANGUAGE_PROB = 0.0005  # lower bound, so that one window cannot exclude a language; guess
UNLISTED_PROB_FRACTION = 0.2  # for a language that is not listed, of the remaining mass; guess
# In log probability times seconds of speech. A passage needs two switches, which takes about 3 s
# of speech at a probability near 1.
SWITCH_COST = 9.0  # guess
# Between languages that each have this much confident speech, a turn of 1 s is enough.
ESTABLISHED_SWITCH_COST = 2.0  # guess
MIN_ESTABLISHED_SECONDS = 5  # guess
MIN_CONFIDENT_PROB = 0.9  # guess
MAIN_LANGUAGE_PRIOR_RATIO = 5  # so that an accent is not detected as another language; guess
# Whisper often predicts these for noise or accented speech.
FALSE_POSITIVE_LANGUAGES = {"cy", "la", "nn", "jw", "haw"}
# Whisper confuses these even at high probability, and films seldom switch between them.
CONFUSABLE_LANGUAGES = [
    {"cs", "sk"},
    {"no", "nn", "da", "sv"},
    {"hr", "bs", "sr", "sl"},
    {"ms", "id"},
    {"hi", "ur"},
    {"es", "gl"},
    {"pt", "gl"},
    {"zh", "yue"},
    {"nl", "af"},
]
CONFUSABLE_SWITCH_COST_FACTOR = 15  # guess


class LanguageScores(NamedTuple):
    """The language probabilities of one window, weighted by `speech_seconds`."""

    speech_seconds: float
    language_probs: dict[str, float]  # in descending order

    def compute_log_likelihood(self, language: str) -> float:
        """Return the log probability of `language`, multiplied by `speech_seconds`."""
        unlisted_prob = UNLISTED_PROB_FRACTION * (1 - sum(self.language_probs.values()))
        prob = max(self.language_probs.get(language, unlisted_prob), MIN_LANGUAGE_PROB)
        return self.speech_seconds * math.log(prob)


def select_main_language(window_scores: Iterable[LanguageScores]) -> str:
    """Return the language with the highest sum of probability times speech duration."""
    totals = defaultdict[str, float](float)
    for scores in window_scores:
        for language, prob in scores.language_probs.items():
            totals[language] += prob * scores.speech_seconds
    return max(totals, key=totals.__getitem__)


def assign_languages(window_scores: Sequence[LanguageScores]) -> list[str]:
    """Return a language for each window, by Viterbi search with a cost for each switch."""
    main_language = select_main_language(window_scores)
    top_languages = {next(iter(scores.language_probs)) for scores in window_scores}
    candidates = sorted({main_language, *top_languages})
    established = {each for each in candidates if _is_established(each, window_scores)}
    get_switch_cost = partial(_get_switch_cost, established | {main_language})
    path_scores = {language: -get_switch_cost(main_language, language) for language in candidates}
    backpointers = []
    for scores in window_scores:
        best_transitions = {
            target: max(
                (path_scores[source] - get_switch_cost(source, target), source)
                for source in candidates
            )
            for target in candidates
        }
        path_scores = {
            target: score + scores.compute_log_likelihood(target)
            for target, (score, _) in best_transitions.items()
        }
        path_scores[main_language] += scores.speech_seconds * math.log(MAIN_LANGUAGE_PRIOR_RATIO)
        backpointers.append(best_transitions)
    language = max(
        candidates, key=lambda last: path_scores[last] - get_switch_cost(last, main_language)
    )
    assigned = []
    for best_transitions in reversed(backpointers):
        assigned.append(language)
        language = best_transitions[language][1]
    return assigned[::-1]


def _is_established(language: str, window_scores: Sequence[LanguageScores]) -> bool:
    confident_seconds = sum(
        scores.speech_seconds
        for scores in window_scores
        if scores.language_probs.get(language, 0) >= MIN_CONFIDENT_PROB
    )
    return confident_seconds >= MIN_ESTABLISHED_SECONDS


def _get_switch_cost(established: set[str], source: str, target: str) -> float:
    if is_confusable(source, target):
        return 0 if source == target else SWITCH_COST * CONFUSABLE_SWITCH_COST_FACTOR
    return ESTABLISHED_SWITCH_COST if {source, target} <= established else SWITCH_COST


def is_confusable(first: str, second: str) -> bool:
    return first == second or any({first, second} <= group for group in CONFUSABLE_LANGUAGES)
