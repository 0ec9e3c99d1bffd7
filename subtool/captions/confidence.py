"""Which cues and words are likely to be wrong, and how many expected errors have been reviewed.

A word's expected error count is 1 - `Word.probability`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from subtool.captions.grammar import resolve_language
from subtool.captions.hesitations import omit_hesitations
from subtool.captions.words import get_transcript_span
from subtool.document import Cue, Document, Span, Word, clamp_probability
from subtool.spans import get_midpoint, merge_spans, subtract_spans

LOW_CUE_CONFIDENCE = 0.5  # a cue below this needs a look; about 70% of those have an error
LOW_WORD_PROBABILITY = 0.7  # a word below this is underlined; over half of those are wrong
UNRELIABLE_ERROR_RATE = 0.22  # expected errors per word from which a file is unreliable; guess
MIN_UNRELIABLE_WORD_COUNT = 10  # the error rate of fewer words is noise; guess

_LAYOUT_CHARACTERS = re.compile(r"[\s\-–—()\[\]（）]+")
HESITATION_CONTEXT_WORDS = 4  # on each side of a cue; they decide how a hesitation is omitted


class CueAssessment(NamedTuple):
    confidence: float
    is_reviewed: bool  # a person checked the cue or changed its wording
    transcript_span: Span
    expected_error_count: float  # of the transcript's words in `transcript_span`

    @property
    def is_low_confidence(self) -> bool:
        """Whether the cue needs a look."""
        return not self.is_reviewed and self.confidence < LOW_CUE_CONFIDENCE


class TranscriptErrors:
    """The expected errors of a transcript by time. No edit changes them."""

    def __init__(self, document: Document) -> None:
        self._language = resolve_language(document)
        self._is_translation = document.is_translation
        self._words = sorted(document.words, key=get_midpoint)
        self._midpoints = list(map(get_midpoint, self._words))
        error_counts = (1 - clamp_probability(word.probability) for word in self._words)
        self._cumulative_errors = list(accumulate(error_counts, initial=0.0))

    @property
    def has_probabilities(self) -> bool:
        """False for an aligned script, and for a subtitle file without word probabilities."""
        return self._cumulative_errors[-1] > 0

    @property
    def error_rate(self) -> float:
        """The expected errors per word."""
        return self._cumulative_errors[-1] / max(len(self._words), 1)

    def is_unreliable(self, low_confidence_count: int) -> bool:
        """Return whether the whole text is unreliable, with `low_confidence_count` cues left."""
        has_enough_words = len(self._words) >= MIN_UNRELIABLE_WORD_COUNT
        is_error_rate_high = has_enough_words and self.error_rate >= UNRELIABLE_ERROR_RATE
        return is_error_rate_high and low_confidence_count > 0

    def assess_cue(self, cue: Cue) -> CueAssessment:
        """Return the confidence and review state of `cue`.

        `Cue.edited` alone does not make it reviewed, because one shift sets that on every cue.
        """
        if not self.has_probabilities:
            return CueAssessment(1.0, cue.checked, (cue.start, cue.end), 0.0)
        if cue.is_sign:
            return CueAssessment(1.0, True, (cue.start, cue.start), 0.0)
        span = get_transcript_span(cue)
        is_reviewed = cue.checked or (cue.edited and self._is_reworded(cue.text, span))
        confidence = clamp_probability(cue.confidence)
        return CueAssessment(confidence, is_reviewed, span, self._sum_errors(span))

    def compute_reviewed_fraction(
        self, assessments: Sequence[CueAssessment], deleted_spans: Iterable[Span]
    ) -> float:
        """Return the fraction of the expected errors that is in reviewed or deleted cues.

        Words that are in no cue and were not deleted, such as hesitations, are not counted.
        """
        reviewed = sum(item.expected_error_count for item in assessments if item.is_reviewed)
        pending = sum(item.expected_error_count for item in assessments if not item.is_reviewed)
        if deleted := merge_spans(deleted_spans):
            cue_spans = (item.transcript_span for item in assessments)
            reviewed += sum(map(self._sum_errors, subtract_spans(deleted, cue_spans)))
        return reviewed / (reviewed + pending) if pending else 1.0

    def _find_word_range(self, span: Span) -> tuple[int, int]:
        start = bisect_left(self._midpoints, span[0])
        return start, bisect_left(self._midpoints, span[1], start)

    def _sum_errors(self, span: Span) -> float:
        start, stop = self._find_word_range(span)
        return self._cumulative_errors[stop] - self._cumulative_errors[start]

    def _is_reworded(self, text: str, span: Span) -> bool:
        """Return whether `text` differs from the words in `span` by more than layout's changes.

        Layout changes spaces, dashes and unmatched brackets, and may omit hesitations.
        """
        start, stop = self._find_word_range(span)
        if _has_same_wording(text, self._words[start:stop]):
            return False
        margin = HESITATION_CONTEXT_WORDS
        context = self._words[max(start - margin, 0) : stop + margin]
        words = omit_hesitations(context, self._language, self._is_translation)
        return not _has_same_wording(
            text, (w for w in words if span[0] <= get_midpoint(w) < span[1])
        )


def _has_same_wording(text: str, words: Iterable[Word]) -> bool:
    word_text = "".join(word.text for word in words)
    return _LAYOUT_CHARACTERS.sub("", text) == _LAYOUT_CHARACTERS.sub("", word_text)


class ConfidenceSummary(NamedTuple):
    low_confidence_count: int | None = None  # None if the words have no probabilities
    error_rate: float | None = None
    is_unreliable: bool = False


def summarize_confidence(document: Document) -> ConfidenceSummary:
    errors = TranscriptErrors(document)
    if not errors.has_probabilities:
        return ConfidenceSummary()
    count = sum(errors.assess_cue(cue).is_low_confidence for cue in document.cues)
    return ConfidenceSummary(count, round(errors.error_rate, 4), errors.is_unreliable(count))


def find_low_confidence_words(cue: Cue) -> list[int]:
    """Return the indices of the likely wrong words of `cue`, least probable first.

    A low-confidence cue has at least one, and a checked cue has none.
    """
    if cue.checked:
        return []
    ranked = sorted(range(len(cue.words)), key=lambda index: cue.words[index].probability)
    indices = [index for index in ranked if cue.words[index].probability < LOW_WORD_PROBABILITY]
    return indices or (ranked[:1] if cue.confidence < LOW_CUE_CONFIDENCE else [])


def format_percentage(fraction: float) -> str:
    """Format `fraction`, rounded down so that only 1 gives "100%"."""
    return f"{int(round(clamp_probability(fraction) * 100, 6))}%"


def describe_low_confidence_count(count: int) -> str:
    return f"{count:,} {'needs' if count == 1 else 'need'} a look"
