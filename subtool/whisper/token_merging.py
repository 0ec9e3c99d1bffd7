"""Token merging, which shortens the encoder's sequence on a CPU.

Whisper needs the full 30 s window: without the padding it repeats itself or hallucinates. But
consecutive similar positions can be replaced by their mean, weighted in attention by their count.
This is token merging (Bolya et al., arXiv 2210.09461), restricted to neighbors to preserve time
order.
"""

from typing import NamedTuple

import numba as nb
import numpy as np
import torch
from torch import Tensor

# Padding frames merged into one position. At 8, unclear speech is transcribed less accurately.
PADDING_GROUP_FRAMES = 4
UNMERGED_PADDING_FRAMES = 25  # padding directly after the audio; a guess
# Fraction of the encoder's layers that run before merging. From this depth, similarity reflects
# speech content; merging earlier loses words.
MERGE_DEPTH_FRACTION = 1 / 6
# Encoders up to the size of `small` lose words at a lower merge rate than deeper ones.
MAX_SHALLOW_LAYERS = 12
SHALLOW_FRAMES_PER_MERGE = 8
DEEP_FRAMES_PER_MERGE = 4
INFINITE_COST = np.float32(1e30)  # finite, because fastmath assumes no infinities


class EncoderStates(NamedTuple):
    values: Tensor  # shape (window, position, d_model)
    frame_counts: Tensor | None = None  # frames per position, after merging a single window

    def expand_to_frames(self) -> Tensor:
        """Undo token merging: return `values` with position i repeated `frame_counts[i]` times."""
        if self.frame_counts is None:
            return self.values
        return self.values.repeat_interleave(self.frame_counts, 1)


def merge_padding(values: Tensor, audio_frame_count: int) -> EncoderStates:
    """Return `values` with each group of PADDING_GROUP_FRAMES padding frames averaged into one.

    Padding starts at index `audio_frame_count`. Its first UNMERGED_PADDING_FRAMES are not merged.
    """
    index = torch.arange(values.shape[1])
    padding_offsets = (index - audio_frame_count - UNMERGED_PADDING_FRAMES).clamp(min=0)
    is_group_start = padding_offsets % PADDING_GROUP_FRAMES == 0
    return _average_groups(values, torch.ones_like(index), is_group_start)


def get_merge_count(audio_frame_count: int, layer_count: int) -> int:
    """Return the number of merges: 1/4 of `audio_frame_count` if `layer_count` > 12, else 1/8."""
    is_deep = layer_count > MAX_SHALLOW_LAYERS
    return audio_frame_count // (DEEP_FRAMES_PER_MERGE if is_deep else SHALLOW_FRAMES_PER_MERGE)


def merge_similar_neighbors(
    states: EncoderStates, normalized: Tensor, merge_count: int
) -> EncoderStates:
    """Return `states` shortened by `merge_count` positions, by averaging similar adjacent ones.

    Distances are measured in `normalized`, the layer-normalized states, which is overwritten.
    """
    assert states.frame_counts is not None
    merged_counts = states.frame_counts.numpy().astype(np.float32)
    _cluster_neighbors(normalized[0].numpy(), merged_counts, merge_count)
    return _average_groups(states.values, states.frame_counts, torch.from_numpy(merged_counts > 0))


def _average_groups(values: Tensor, frame_counts: Tensor, is_group_start: Tensor) -> EncoderStates:
    """Average `values`, weighted by `frame_counts`, in groups that start at `is_group_start`."""
    groups, group_count = is_group_start.cumsum(0) - 1, int(is_group_start.sum())
    totals = frame_counts.new_zeros(group_count).index_add_(0, groups, frame_counts)
    weighted_values = values[0] * (frame_counts / totals[groups])[:, None]
    means = values.new_zeros(group_count, values.shape[2]).index_add_(0, groups, weighted_values)
    return EncoderStates(means[None], totals)


@nb.njit(cache=True, fastmath=True, nogil=True)
def _cluster_neighbors(points: np.ndarray, frame_counts: np.ndarray, merge_count: int) -> None:
    """Run `merge_count` steps of Ward's clustering on adjacent `points`, in place.

    Afterwards `frame_counts` holds each group's total at its first position, and 0 elsewhere.
    """
    point_count = len(points)
    previous_groups, next_groups = np.arange(point_count) - 1, np.arange(point_count) + 1
    costs = np.empty(point_count, np.float32)  # cost of merging each group with the next
    for group in range(point_count):
        costs[group] = _compute_merge_cost(points, frame_counts, group, group + 1)
    for _ in range(merge_count):
        group = int(costs.argmin())
        neighbor = next_groups[group]
        frame_counts[group] += frame_counts[neighbor]
        weight = frame_counts[neighbor] / frame_counts[group]
        points[group] += (points[neighbor] - points[group]) * weight
        frame_counts[neighbor] = 0
        costs[neighbor] = INFINITE_COST
        next_groups[group] = next_groups[neighbor]
        costs[group] = _compute_merge_cost(points, frame_counts, group, next_groups[group])
        if next_groups[group] < point_count:
            previous_groups[next_groups[group]] = group
        if group:
            previous = previous_groups[group]
            costs[previous] = _compute_merge_cost(points, frame_counts, previous, group)


@nb.njit(cache=True, fastmath=True, nogil=True)
def _compute_merge_cost(
    points: np.ndarray, frame_counts: np.ndarray, first: int, second: int
) -> np.float32:
    """Return the increase in squared error from merging the groups at `first` and `second`."""
    if second == len(points):
        return INFINITE_COST
    squared_distance = np.float32(0)
    for channel in range(points.shape[1]):
        squared_distance += (points[first, channel] - points[second, channel]) ** 2
    first_count, second_count = frame_counts[first], frame_counts[second]
    return squared_distance * first_count * second_count / (first_count + second_count)
