"""The median filter and dynamic time warping (DTW) on the CPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numba as nb
import numpy as np
import torch
from torch import Tensor

# Serial, because numba's parallel runtime crashes on macOS when torch is loaded.
compile_kernel = nb.njit(cache=True, nogil=True)


class CostMatrix(NamedTuple):
    """DTW input. A path assigns frames to rows monotonically, and skips only optional rows."""

    costs: Tensor  # shape (row, frame)
    is_optional: Tensor  # shape (row,); no two consecutive rows are optional


def apply_median_filter(values: Tensor) -> Tensor:
    """Apply a median filter of width 3 along the last axis, repeating the edge values."""
    left = torch.cat([values[..., :1], values[..., :-1]], -1)
    right = torch.cat([values[..., 1:], values[..., -1:]], -1)
    return values.clamp(torch.minimum(left, right), torch.maximum(left, right))


def compute_dtw_paths(matrices: Sequence[CostMatrix]) -> list[np.ndarray]:
    """Return each matrix's minimum-cost DTW path, as an array with a row index per audio frame."""
    return [
        _compute_dtw_path(costs.T.contiguous().cpu().numpy(), is_optional.cpu().numpy())
        for costs, is_optional in matrices
    ]


@compile_kernel
def _compute_dtw_path(costs: np.ndarray, is_optional: np.ndarray) -> np.ndarray:
    frame_count, row_count = costs.shape
    backpointers = np.zeros((frame_count, row_count), np.uint8)
    path_costs = np.full(row_count + 1, np.inf, np.float32)  # index 0 is the start state
    path_costs[0] = 0
    for frame in range(frame_count):
        for row in range(row_count - 1, -1, -1):
            min_cost, row_step = path_costs[row + 1], 0
            if path_costs[row] < min_cost:
                min_cost, row_step = path_costs[row], 1
            if row > 0 and is_optional[row - 1] and path_costs[row - 1] < min_cost:
                min_cost, row_step = path_costs[row - 1], 2
            path_costs[row + 1], backpointers[frame, row] = min_cost + costs[frame, row], row_step
        path_costs[0] = np.inf
    row = row_count - 1
    if is_optional[row] and path_costs[row] < path_costs[row + 1]:
        row -= 1
    path = np.empty(frame_count, np.int64)
    for frame in range(frame_count - 1, -1, -1):
        path[frame] = row
        row -= backpointers[frame, row]
    return path
