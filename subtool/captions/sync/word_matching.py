"""Find a run of timed words in the transcript of another recording, by text and relative time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from statistics import median_low
from typing import NamedTuple

from msgspec.structs import replace

from subtool.captions.text_metrics import measure_width
from subtool.captions.words import get_word_span, normalize_token, split_word
from subtool.document import Span, Word
from subtool.spans import get_hull, get_midpoint

CONTEXT_TOKENS = 6  # on each side of a span; guess
MAX_TIME_ERROR_MS = 400  # between two models' times for one word; guess
MIN_MATCHED_LETTERS = 12  # including the context; fewer match by chance; guess
ANCHOR_TOKENS = 3  # the rarest tokens of each part of a query propose the offsets; guess
MAX_ANCHOR_OFFSETS = 20  # per anchor, nearest to the preferred offset first; guess


class Query(NamedTuple):
    """The tokens in a span, and its context."""

    before: Sequence[Word]
    inside: Sequence[Word]
    after: Sequence[Word]


class WordMatch(NamedTuple):
    letter_count: float
    offset: int  # ms from the query's time to the transcript's
    span: Span  # the part of the transcript that corresponds to the query's span


class WordIndex:
    """The normalised tokens of a transcript, by time and by text."""

    def __init__(self, words: Iterable[Word]) -> None:
        tokens = [token for word in words for token in split_word(word)]
        tokens = [replace(token, text=normalize_token(token.text)) for token in tokens]
        self.tokens = sorted((token for token in tokens if token.text), key=get_midpoint)
        self._tokens_by_text = defaultdict[str, list[Word]](list)
        for token in self.tokens:
            self._tokens_by_text[token.text].append(token)

    def build_query(self, span: Span) -> Query:
        start, stop = (bisect_left(self.tokens, time, key=get_midpoint) for time in span)
        before = self.tokens[max(start - CONTEXT_TOKENS, 0) : start]
        return Query(before, self.tokens[start:stop], self.tokens[stop : stop + CONTEXT_TOKENS])

    def find_match(self, query: Query, span: Span, preferred_offset: int) -> WordMatch | None:
        """Return the best match of `query` in this transcript, or None if there is none.

        `span` is the time range of `query.inside` in the other recording. Matches are ranked by
        matched letter count, then by how near their time offset is to `preferred_offset` (ms).
        """

        def count_occurrences(token: Word) -> int:
            return len(self._tokens_by_text[token.text])

        def get_offset_distance(offset: int) -> int:
            return abs(offset - preferred_offset)

        offsets = set[int]()
        for part in query:
            present = filter(count_occurrences, part)
            for anchor in nsmallest(ANCHOR_TOKENS, present, key=count_occurrences):
                times = map(get_midpoint, self._tokens_by_text[anchor.text])
                candidates = (time - get_midpoint(anchor) for time in times)
                offsets.update(nsmallest(MAX_ANCHOR_OFFSETS, candidates, key=get_offset_distance))
        matches = (self._match_query_at_offset(query, span, offset) for offset in sorted(offsets))
        return min(
            filter(None, matches),
            key=lambda match: (-match.letter_count, get_offset_distance(match.offset)),
            default=None,
        )

    def _match_query_at_offset(self, query: Query, span: Span, offset: int) -> WordMatch | None:
        """Return the match of `query` at `span` shifted by `offset` ms, or None if there is none.

        A match needs MIN_MATCHED_LETTERS, and most tokens of `query.inside` or of both contexts. If
        `span` has no tokens in either recording, an empty context counts as matched.
        """
        pairs = [self._pair_tokens(part, offset) for part in query]
        has_before, has_inside, has_after = (
            2 * len(matched) > len(part) for matched, part in zip(pairs, query, strict=True)
        )
        start, end = span[0] + offset, span[1] + offset
        # A side with no context, at an end of the transcript, does not contradict the offset.
        is_start_valid, is_end_valid = has_before or not query.before, has_after or not query.after
        is_silent = not query.inside and not self.build_query((start, end)).inside
        is_gap_match = is_silent and is_start_valid and is_end_valid
        if not (has_inside or (has_before and has_after) or is_gap_match):
            return None
        all_pairs = [pair for part in pairs for pair in part]
        letter_count = sum(measure_width(token.text, "und") for token, _ in all_pairs)
        if letter_count < MIN_MATCHED_LETTERS:
            return None
        offset = median_low(
            get_midpoint(found) - get_midpoint(token)
            for token, found in (pairs[1] if has_inside else all_pairs)
        )
        start, end = span[0] + offset, span[1] + offset
        if pairs[1]:  # where the context differs, unmatched words may be new speech
            low, high = get_hull(get_word_span(found) for _, found in pairs[1])
            start = min(start, low) if is_start_valid else low
            end = max(end, high) if is_end_valid else high
        if has_before:
            start = max(start, get_midpoint(pairs[0][-1][1]) + 1)
        if has_after:
            end = min(end, get_midpoint(pairs[2][0][1]))
        return WordMatch(letter_count, offset, (start, max(start, end)))

    def _pair_tokens(self, tokens: Sequence[Word], offset: int) -> list[tuple[Word, Word]]:
        """Pair each of `tokens` with an equal transcript token about `offset` ms later, if any."""
        pairs = []
        for token in tokens:
            occurrences, time = self._tokens_by_text[token.text], get_midpoint(token) + offset
            index = bisect_left(occurrences, time, key=get_midpoint)
            found = min(
                occurrences[max(index - 1, 0) : index + 1],
                key=lambda other: abs(get_midpoint(other) - time),
                default=None,
            )
            if found and abs(get_midpoint(found) - time) <= MAX_TIME_ERROR_MS:
                pairs.append((token, found))
        return pairs
