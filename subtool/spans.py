"""Set operations on half-open spans. Lists of spans are sorted and disjoint unless noted."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from operator import itemgetter

from subtool.document import Cue, Flag, Span, Word


def merge_spans(spans: Iterable[Span], max_gap: int = 0) -> list[Span]:
    """Return the union of `spans`, which may be unsorted, with gaps up to `max_gap` filled."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= max_gap:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def pad_spans(spans: Iterable[Span], margin: int) -> list[Span]:
    """Return the union of `spans`, which may be unsorted, each extended by `margin` both ways."""
    return merge_spans((start - margin, end + margin) for start, end in spans)


def intersect_spans(spans: Sequence[Span], bounds: Span) -> list[Span]:
    low, high = bounds
    first = bisect_right(spans, low, key=itemgetter(1))
    last = bisect_left(spans, high, key=itemgetter(0))
    return [(max(start, low), min(end, high)) for start, end in spans[first:last]]


def subtract_spans(spans: Iterable[Span], excluded: Iterable[Span]) -> list[Span]:
    """Return the parts of `spans` that are outside `excluded`, which may be unsorted."""
    merged_excluded, difference = merge_spans(excluded), []
    for span in spans:
        edges = [span[0], *chain(*intersect_spans(merged_excluded, span)), span[1]]
        difference += [part for part in list(pairwise(edges))[::2] if part[0] < part[1]]
    return difference


def is_covered(spans: Sequence[Span], time: int) -> bool:
    index = bisect_right(spans, time, key=itemgetter(0))
    return index > 0 and time < spans[index - 1][1]


def has_overlap(first: Span, second: Span) -> bool:
    """Return whether two spans intersect. Equal spans do, even if they are empty."""
    return first == second or (first[0] < second[1] and second[0] < first[1])


def get_hull(spans: Iterable[Span]) -> Span:
    """Return the smallest span that contains all of `spans`, which may be unsorted."""
    starts, ends = zip(*spans, strict=True)
    return min(starts), max(ends)


def divide_span(span: Span, boundaries: Iterable[int]) -> list[Span]:
    """Partition `span` at `boundaries`, each clamped to `span` and to the previous boundary."""
    start, end = span
    edges = accumulate((min(boundary, end) for boundary in boundaries), max, initial=start)
    return list(pairwise([*edges, end]))


def divide_span_by_weights(span: Span, weights: Iterable[int]) -> list[Span]:
    """Partition `span` in proportion to `weights`, rounding each boundary down."""
    totals = list(accumulate(weights, initial=0))
    edges = (span[0] + get_duration(span) * total // (totals[-1] or 1) for total in totals)
    return list(pairwise(edges))


def get_speech_span(cue: Cue) -> Span:
    """Return the span of the cue's words, or of the cue itself if it has no word timestamps."""
    return (cue.words[0].start, cue.words[-1].end) if cue.words else (cue.start, cue.end)


def get_midpoint(item: Word | Cue | Flag) -> int:
    return (item.start + item.end) // 2


def get_duration(span: Span) -> int:
    return span[1] - span[0]


def sum_durations(spans: Iterable[Span]) -> int:
    return sum(map(get_duration, spans))
