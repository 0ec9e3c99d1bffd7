"""Span operations, compared with the same operations on sets of integers."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from subtool.spans import (
    intersect_spans,
    merge_spans,
    subtract_spans,
    sum_durations,
)
from subtool.speech.vad import find_true_runs
from tests.speech.builders import seeded_settings

span = st.builds(lambda start, size: (start, start + size), st.integers(0, 60), st.integers(1, 15))
spans = st.lists(span, max_size=8)


def to_integer_set(spans):
    return {value for start, end in spans for value in range(start, end)}


def is_separated(spans, max_gap=0):
    is_ordered = all(after[0] - before[1] > max_gap for before, after in pairwise(spans))
    return is_ordered and all(start < end for start, end in spans)


@seeded_settings
@given(st.lists(st.booleans()))
def test_find_true_runs_covers_exactly_the_true_indices(mask):
    runs = find_true_runs(np.array(mask, bool))
    assert is_separated(runs) and to_integer_set(runs) == set(np.flatnonzero(mask))


@seeded_settings
@given(spans, st.integers(0, 6))
def test_merge_spans_fills_only_short_gaps(spans, max_gap):
    union = merge_spans(spans)
    assert is_separated(union) and to_integer_set(union) == to_integer_set(spans)
    assert sum_durations(union) == len(to_integer_set(spans))
    short_gaps = [(a[1], b[0]) for a, b in pairwise(union) if b[0] - a[1] <= max_gap]
    merged = merge_spans(spans, max_gap)
    assert is_separated(merged, max_gap) and to_integer_set(merged) == to_integer_set(
        spans + short_gaps
    )


@seeded_settings
@given(spans, span)
def test_intersect_spans_matches_set_intersection(spans, bounds):
    intersection = intersect_spans(merge_spans(spans), bounds)
    assert is_separated(intersection) and to_integer_set(intersection) == to_integer_set(
        spans
    ) & to_integer_set([bounds])


@seeded_settings
@given(spans, spans)
def test_subtract_spans_matches_set_difference(spans, excluded):
    difference = subtract_spans(merge_spans(spans), excluded)
    assert is_separated(difference) and to_integer_set(difference) == to_integer_set(
        spans
    ) - to_integer_set(excluded)
