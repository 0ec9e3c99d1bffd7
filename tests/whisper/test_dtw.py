from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch

from subtool.whisper.dtw import CostMatrix, apply_median_filter, compute_dtw_paths


def enumerate_paths(frame_count, is_optional):
    required = {row for row, skippable in enumerate(is_optional) if not skippable}
    paths = combinations_with_replacement(range(len(is_optional)), frame_count)
    return [path for path in paths if required <= set(path)]


@pytest.mark.parametrize("pattern", ["r", "rrr", "oro", "orroro", "rorr", "ororo", "rrrrr"])
def test_dtw_path_has_minimum_cost(pattern):
    is_optional, generator = [kind == "o" for kind in pattern], np.random.default_rng(0)
    for frame_count in range(pattern.count("r"), 8):
        paths = enumerate_paths(frame_count, is_optional)
        for _ in range(5):  # integer costs produce ties
            costs = generator.integers(-3, 4, (len(is_optional), frame_count)).astype(np.float32)
            [actual_path] = compute_dtw_paths(
                [CostMatrix(torch.from_numpy(costs), torch.tensor(is_optional))]
            )
            assert tuple(actual_path) in paths
            min_cost = min(costs[path, range(frame_count)].sum() for path in paths)
            assert costs[actual_path, range(frame_count)].sum() == min_cost


def test_median_filter_matches_numpy():
    values = np.random.default_rng(0).normal(size=(4, 9))
    padded = np.pad(values, ((0, 0), (1, 1)), mode="edge")
    expected = np.median(np.lib.stride_tricks.sliding_window_view(padded, 3, axis=1), axis=2)
    assert np.array_equal(apply_median_filter(torch.from_numpy(values)).numpy(), expected)
