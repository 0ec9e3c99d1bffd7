"""Which encoder positions are merged, and the effect on attention."""

import pytest
import torch

from subtool.whisper.backends.reference import WINDOW_FRAMES, Backend
from subtool.whisper.token_merging import EncoderStates, merge_padding, merge_similar_neighbors


def sample_normal(*size):
    return torch.randn(*size, generator=torch.Generator().manual_seed(size[1]))


@pytest.mark.parametrize("audio_frame_count", [0, 1, 150, 1489, 1495, WINDOW_FRAMES])
def test_merged_positions_are_means_of_disjoint_frame_groups(audio_frame_count):
    values = sample_normal(1, WINDOW_FRAMES, 8)
    padding_merged = merge_padding(values, audio_frame_count)
    assert torch.equal(padding_merged.values[:, :audio_frame_count], values[:, :audio_frame_count])
    merged = merge_similar_neighbors(
        padding_merged, padding_merged.values.clone(), audio_frame_count // 4
    )
    assert len(merged.frame_counts) == len(padding_merged.frame_counts) - audio_frame_count // 4
    means = [group.mean(0) for group in values[0].split(merged.frame_counts.tolist())]
    torch.testing.assert_close(merged.values[0], torch.stack(means))


def test_merging_duplicates_preserves_attention_output():
    frame_counts = torch.tensor([3, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 2])
    values = sample_normal(1, len(frame_counts), 192).repeat_interleave(frame_counts, 1)
    merged = merge_similar_neighbors(merge_padding(values, 16), values.clone(), 4)
    assert torch.equal(merged.frame_counts, frame_counts)
    compute_attention = Backend(torch.device("cpu")).compute_attention
    torch.testing.assert_close(
        EncoderStates(compute_attention(*merged), frame_counts).expand_to_frames(),
        compute_attention(values, None),
    )
