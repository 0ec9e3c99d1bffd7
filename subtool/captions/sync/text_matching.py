"""Find where the text of each cue occurs in a transcript.

Matching uses character n-grams instead of words. That tolerates mistranscribed word endings and
needs no spaces, so it works in any script.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from subtool.document import Cue, Word

NGRAM_ENTROPY_BITS = 36  # sets the n-gram length: 9 letters in English, 4 in Chinese; guess
MIN_NGRAM_LETTERS = 3  # guess
MAX_NGRAM_LETTERS = 10  # guess
MAX_NGRAM_OCCURRENCES = 20  # a more frequent n-gram cannot locate a cue; guess
MAX_OMITTED_LETTERS = 20  # that a cue may omit between two n-grams of one match; guess
# Keeps the onset estimated for a mistranscribed first word from crossing a pause. Guess.
MAX_LETTER_DURATION_MS = 150
SOUND_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）")  # [door slams]


class TextMatch(NamedTuple):
    """One occurrence of part of a cue's text in the transcript. Times are ms in the recording."""

    weight: float  # sum of 1 / occurrence count over the matching n-grams
    onset: int  # estimated time of the cue's first letter
    start: int  # time of the first matching n-gram
    end: int  # time of the last matching n-gram


def normalize_letters(text: str) -> str:
    """Return `text` without case, accents, spaces, punctuation and sound descriptions."""
    decomposed = unicodedata.normalize("NFKD", SOUND_DESCRIPTION.sub("", text))
    return "".join(filter(str.isalnum, decomposed.casefold()))


def find_text_matches(cues: Sequence[Cue], words: Sequence[Word]) -> list[list[TextMatch]]:
    transcript_letters, times = _interpolate_letter_times(words)
    ngram_length = _choose_ngram_length(transcript_letters)
    indices_by_ngram = defaultdict(list)
    for index in range(len(transcript_letters) - ngram_length + 1):
        indices_by_ngram[transcript_letters[index : index + ngram_length]].append(index)
    texts = [normalize_letters(cue.text) for cue in cues]
    cue_letters, start, matches = "".join(texts), 0, []
    for text in texts:
        hits = []
        # N-grams extend into the next cue, so short cues match too.
        for position in range(len(text)):
            ngram = cue_letters[start + position : start + position + ngram_length]
            occurrences = indices_by_ngram.get(ngram, [])
            if len(occurrences) <= MAX_NGRAM_OCCURRENCES:
                hits += [(index - position, index, 1 / len(occurrences)) for index in occurrences]
        matches.append(_group_hits(sorted(hits), times))
        start += len(text)
    return matches


def _interpolate_letter_times(words: Sequence[Word]) -> tuple[str, list[int]]:
    texts, times = [normalize_letters(word.text) for word in words], list[int]()
    for word, text in zip(words, texts, strict=True):
        duration = word.end - word.start
        times += (word.start + duration * index // len(text) for index in range(len(text)))
    return "".join(texts), times


def _choose_ngram_length(letters: str) -> int:
    """Return the n-gram length that has about NGRAM_ENTROPY_BITS of entropy in `letters`."""
    frequencies = [count / len(letters) for count in Counter(letters).values()]
    bits_per_letter = -sum(frequency * math.log2(frequency) for frequency in frequencies)
    length = round(NGRAM_ENTROPY_BITS / max(bits_per_letter, 1))
    return min(max(length, MIN_NGRAM_LETTERS), MAX_NGRAM_LETTERS)


def _group_hits(hits: list[tuple[int, int, float]], times: list[int]) -> list[TextMatch]:
    """Merge sorted `hits` that imply nearly the same cue start into matches.

    A hit is (implied index of the cue's first letter, index of the n-gram, weight). Both indices
    refer to the transcript's letters, whose times are `times`.
    """
    groups: list[list[tuple[int, int, float]]] = []
    for hit in hits:
        if groups and hit[0] - groups[-1][-1][0] <= MAX_OMITTED_LETTERS:
            groups[-1].append(hit)
        else:
            groups.append([hit])
    matches = []
    for group in groups:
        cue_start_index, first_index, _ = min(group, key=lambda hit: hit[1])
        last_index = max(transcript_index for _, transcript_index, _ in group)
        weight = sum(weight for _, _, weight in group)
        max_lead_ms = MAX_LETTER_DURATION_MS * (first_index - cue_start_index)
        onset = max(times[max(cue_start_index, 0)], times[first_index] - max_lead_ms)
        matches.append(TextMatch(weight, onset, times[first_index], times[last_index]))
    return matches
