"""Which speakers are active when, from the segmentation model run on overlapping chunks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch

from subtool.document import Span
from subtool.media.audio import SAMPLE_RATE, DecodedAudio
from subtool.speech.loudness import read_padded_samples
from subtool.speech.segmentation_model import (
    CLASS_SPEAKERS,
    FRAME_SAMPLES,
    RECEPTIVE_FIELD_SAMPLES,
    load_segmentation_model,
)

FRAME_MS = 1000 * FRAME_SAMPLES / SAMPLE_RATE
CHUNK_FRAMES = 592  # 10 s, as in training
CHUNK_SAMPLES = (CHUNK_FRAMES - 1) * FRAME_SAMPLES + RECEPTIVE_FIELD_SAMPLES
STEP_FRAMES = 262  # 4.4 s, so that the even chunks alone overlap by 1.2 s
# An odd chunk is skipped between two that each have one clear speaker at most.
MAX_SECOND_SPEAKER_FRACTION = 0.04  # mean probability over a chunk; guess
MAX_UNCERTAIN_FRACTION = 0.2  # of frames, whose speech probability is from 0.25 to 0.75; guess
BATCH_CHUNKS = 32  # larger batches are no faster on a CPU
# Predictions near a chunk's edges have less context, so they count less.
FRAME_WEIGHTS = np.hamming(CHUNK_FRAMES)
SPEAKER_COUNTS = np.sum(CLASS_SPEAKERS, axis=1)  # per class


@dataclass(frozen=True)
class SpeakerActivity:
    """Speakers are numbered independently in each chunk, so only comparisons within one hold."""

    start_ms: float  # the centre of the first frame
    class_probs: np.ndarray  # shape (chunk, frame, class); 0 for a skipped chunk

    def to_frames(self, times_ms: np.ndarray) -> np.ndarray:
        """Return the indices of the frames nearest to `times_ms`, counted from the first chunk."""
        last_frame = (len(self.class_probs) - 1) * STEP_FRAMES + CHUNK_FRAMES - 1
        return np.rint((times_ms - self.start_ms) / FRAME_MS).clip(0, last_frame).astype(int)

    def compute_count_probs(self, times_ms: np.ndarray, min_speaker_count: int) -> np.ndarray:
        """Return the probability of `min_speaker_count` or more speakers at each of `times_ms`."""
        chunk_probs = self.class_probs[..., min_speaker_count <= SPEAKER_COUNTS].sum(2)
        chunk_starts = np.arange(len(chunk_probs)) * STEP_FRAMES
        frames = (chunk_starts[:, None] + np.arange(CHUNK_FRAMES)).ravel()
        weights = (self.class_probs.sum(2) * FRAME_WEIGHTS).ravel()
        means = np.bincount(frames, weights * chunk_probs.ravel()) / np.bincount(frames, weights)
        return means[self.to_frames(times_ms)].astype(np.float32)

    def compute_change_prob(self, before_ms: np.ndarray, after_ms: np.ndarray) -> float:
        """Return how much the speakers at the sorted times `before_ms` and `after_ms` differ.

        The result is from 0 to 1, and is 0 if no chunk contains times from both.
        """
        weighted = list(self._compare_chunks(self.to_frames(before_ms), self.to_frames(after_ms)))
        distances, weights = zip(*weighted, strict=True) if weighted else ([0], [1])
        return float(np.average(distances, weights=weights))

    def _compare_chunks(
        self, before: np.ndarray, after: np.ndarray
    ) -> Iterator[tuple[float, float]]:
        """Yield (total variation distance, weight) per chunk with frames of both arrays."""
        first_chunk = max((after[0] - CHUNK_FRAMES) // STEP_FRAMES + 1, 0)
        for chunk in range(first_chunk, min(before[-1] // STEP_FRAMES + 1, len(self.class_probs))):
            if not self.class_probs[chunk, 0].any():
                continue
            left, right = before - chunk * STEP_FRAMES, after - chunk * STEP_FRAMES
            sides = left[left >= 0], right[right < CHUNK_FRAMES]
            totals = [
                self.class_probs[chunk].take(side, 0, mode="clip").sum(0) @ CLASS_SPEAKERS + 1e-6
                for side in sides
            ]
            distance = np.abs(totals[0] / totals[0].sum() - totals[1] / totals[1].sum()).sum() / 2
            yield distance, max(min(left[-1], CHUNK_FRAMES - right[0]), 1)


def detect_speaker_activity(
    audio: DecodedAudio, span: Span, device: torch.device
) -> SpeakerActivity:
    """Return the speaker activity of `span` (ms), in at least one chunk."""
    model, step_samples = load_segmentation_model(device), STEP_FRAMES * FRAME_SAMPLES
    start, stop = (time_ms * SAMPLE_RATE // 1000 for time_ms in span)
    pair_count = max(math.ceil((stop - start - CHUNK_SAMPLES) / (2 * step_samples)), 0)
    class_probs = np.zeros((2 * pair_count + 1, CHUNK_FRAMES, len(CLASS_SPEAKERS)), np.float32)

    def predict_chunks(indices: Iterable[int]) -> None:
        for batch in batched(indices, BATCH_CHUNKS):
            starts = (start + index * step_samples for index in batch)
            chunks = [read_padded_samples(audio, low, low + CHUNK_SAMPLES) for low in starts]
            class_probs[list(batch)] = model(torch.stack(chunks).to(device)).cpu().numpy()

    predict_chunks(range(0, len(class_probs), 2))
    is_simple = _has_one_clear_speaker(class_probs[::2])
    predict_chunks(2 * np.flatnonzero(~(is_simple[:-1] & is_simple[1:])) + 1)
    return SpeakerActivity(1000 * (start + RECEPTIVE_FIELD_SAMPLES / 2) / SAMPLE_RATE, class_probs)


def _has_one_clear_speaker(class_probs: np.ndarray) -> np.ndarray:
    """Return whether each chunk has one speaker at most, and little doubt about where speech is."""
    speaker_fractions = np.sort(class_probs.mean(1) @ CLASS_SPEAKERS)
    uncertain_fractions = (np.abs(class_probs[..., 0] - 0.5) < 0.25).mean(1)
    has_second_speaker = speaker_fractions[:, -2] > MAX_SECOND_SPEAKER_FRACTION
    return ~has_second_speaker & (uncertain_fractions <= MAX_UNCERTAIN_FRACTION)
