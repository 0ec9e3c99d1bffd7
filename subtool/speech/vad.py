"""Voice activity detection (VAD), by two models.

Silero's has sharp edges and detects single words, but misses speech under music. The segmentation
model detects that speech, but fills short pauses, and has more false positives.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from subtool.document import Span, Word
from subtool.media.audio import SAMPLE_RATE, DecodedAudio
from subtool.spans import get_duration, intersect_spans, merge_spans, pad_spans, subtract_spans
from subtool.speech.loudness import TARGET_RMS, read_normalized_samples
from subtool.speech.silero_vad import CONTEXT_SAMPLES, FRAME_SAMPLES, load_silero_vad
from subtool.speech.speaker_activity import SpeakerActivity, detect_speaker_activity

CPU = torch.device("cpu")
SAMPLES_PER_MS = SAMPLE_RATE // 1000
VAD_FRAME_MS = FRAME_SAMPLES // SAMPLES_PER_MS

# Silero runs on a batch of 64 s chunks (guess). The previous chunk is prepended to each, to warm
# up the hidden state.
CHUNK_FRAMES = 2000
BATCH_FRAMES = 12 * CHUNK_FRAMES  # guess

# Hysteresis thresholds: a span stays above the offset probability and peaks above the onset.
SPEECH_ONSET_PROB = 0.5  # guess
SPEECH_OFFSET_PROB = 0.3  # guess
MIN_SPEECH_MS = 190  # guess
# A lower onset, with no minimum duration, for a word that the other model also detects, or that is
# 20 dB above the quietest frame within 0.5 s.
SHORT_WORD_ONSET_PROB = 0.35  # guess
MIN_PROMINENCE_RATIO = 10  # guess
PROMINENCE_RADIUS_FRAMES = 16  # guess
MASKED_SPEECH_ONSET_PROB = 0.4  # guess
MASKED_SPEECH_OFFSET_PROB = 0.3  # guess
# Speech that only the segmentation model detects must be this long and this far from Silero's.
# Otherwise it is usually a pause or a breath.
MIN_MASKED_SPEECH_MS = 200  # guess
MIN_MASKED_SPEECH_DISTANCE_MS = 300  # guess
# Speech that one model alone detects is probable from this mean probability of the segmentation
# model, or this duration of Silero's.
MIN_PROBABLE_PROB = 0.6  # guess
MIN_UNCONFIRMED_SPEECH_MS = 1000  # guess
MIN_MASKING_RMS = TARGET_RMS / 1.5  # a frame this loud may hide speech from Silero; guess
# Both models lag at a word's edges, so a quieter frame's probability is scaled down by its level.
# This puts 1 (small) to 2 (turbo) percent more word edges within 50 ms.
FULL_PROB_RMS = TARGET_RMS / 15
MIN_AUDIBLE_RMS = TARGET_RMS / 100  # 40 dB below the nearby peaks; guess


@dataclass(frozen=True)
class VoiceActivity:
    """Each array has a probability per VAD frame. Singing counts as speech."""

    speech_probs: np.ndarray  # low in pauses, even short ones
    clear_probs: np.ndarray  # Silero's alone, which are low in speech under music
    voice_probs: np.ndarray  # the segmentation model's alone
    overlap_probs: np.ndarray  # of two speakers at once
    speech_spans: tuple[Span, ...]
    probable_spans: tuple[Span, ...]  # worth a retry or a flag if they give no words
    speakers: SpeakerActivity
    duration_ms: int

    def get_speech_probs(self, times_ms: np.ndarray) -> np.ndarray:
        return self.speech_probs[np.minimum(times_ms // VAD_FRAME_MS, len(self.speech_probs) - 1)]


def slice_frames(probs: np.ndarray, span: Span) -> np.ndarray:
    """Return the view of the per-frame `probs` that covers `span` (ms). It is never empty."""
    first = min(max(span[0], 0) // VAD_FRAME_MS, len(probs) - 1)
    return probs[first : max(-(-span[1] // VAD_FRAME_MS), first + 1)]


def average_by_word(probs: np.ndarray, words: Iterable[Word]) -> np.ndarray:
    """Return the mean of the per-frame `probs` over each of `words`."""
    return np.array([slice_frames(probs, (word.start, word.end)).mean() for word in words], float)


def measure_overlap_ms(vad: VoiceActivity, spans: Iterable[Span]) -> int:
    """Return for how much of `spans` (ms) two people probably speak at once."""
    frames = (slice_frames(vad.overlap_probs, span) > SPEECH_ONSET_PROB for span in spans)
    return VAD_FRAME_MS * sum(int(mask.sum()) for mask in frames)


def detect_speech_spans(audio: DecodedAudio) -> tuple[Span, ...]:
    return detect_voice_activity(audio).probable_spans


def detect_voice_activity(
    audio: DecodedAudio, span: Span | None = None, device: torch.device = CPU
) -> VoiceActivity:
    """Return the speech in `span` (ms; default: all). Other audio counts as silence."""
    duration_ms = audio.sample_count // SAMPLES_PER_MS
    start, end = (min(max(time_ms, 0), duration_ms) for time_ms in span or (0, duration_ms))
    frames = range(start // VAD_FRAME_MS, end // VAD_FRAME_MS)
    clear_probs, rms = np.zeros((2, duration_ms // VAD_FRAME_MS + 1), np.float32)
    for offset in range(0, len(frames), BATCH_FRAMES):
        batch = frames[offset : offset + BATCH_FRAMES]
        warmup = frames[max(offset - CHUNK_FRAMES, 0) : offset]
        indices = slice(batch.start, batch.stop)
        clear_probs[indices], rms[indices] = _run_silero(audio, warmup, batch, device)
    speakers = detect_speaker_activity(audio, (start, end), device)
    times_ms = (np.arange(len(rms)) + 0.5) * VAD_FRAME_MS
    voice_probs = speakers.compute_count_probs(times_ms, 1) * (rms > MIN_AUDIBLE_RMS)
    clear_spans = _find_clear_spans(clear_probs, voice_probs, rms)
    masked_spans = _find_masked_spans(voice_probs, clear_spans)
    is_masked = rms > MIN_MASKING_RMS
    for masked_span in masked_spans:
        slice_frames(is_masked, masked_span)[:] = True
    level_weights = np.minimum(rms / FULL_PROB_RMS, 1)
    return VoiceActivity(
        speech_probs=np.maximum(clear_probs, voice_probs * is_masked) * level_weights,
        clear_probs=clear_probs,
        voice_probs=voice_probs,
        overlap_probs=speakers.compute_count_probs(times_ms, 2),
        speech_spans=tuple(merge_spans(clear_spans + masked_spans)),
        probable_spans=_select_probable_spans(clear_spans, masked_spans, voice_probs),
        speakers=speakers,
        duration_ms=duration_ms,
    )


def _find_clear_spans(
    clear_probs: np.ndarray, voice_probs: np.ndarray, rms: np.ndarray
) -> list[Span]:
    """Return the spans that Silero detects, including short words that other evidence supports."""
    is_sustained = clear_probs > SPEECH_OFFSET_PROB
    spans = _apply_hysteresis(clear_probs > SPEECH_ONSET_PROB, is_sustained)
    radius = PROMINENCE_RADIUS_FRAMES
    min_rms = -F.max_pool1d(-torch.from_numpy(rms)[None], 2 * radius + 1, 1, radius)[0].numpy()
    is_supported = (rms > MIN_PROMINENCE_RATIO * min_rms) | (voice_probs > SPEECH_ONSET_PROB)
    words = _apply_hysteresis(is_supported & (clear_probs > SHORT_WORD_ONSET_PROB), is_sustained)
    return merge_spans(words + [span for span in spans if get_duration(span) >= MIN_SPEECH_MS])


def _find_masked_spans(voice_probs: np.ndarray, clear_spans: list[Span]) -> list[Span]:
    """Return the spans of speech in `voice_probs` that Silero's `clear_spans` lack."""
    is_onset = voice_probs > MASKED_SPEECH_ONSET_PROB
    spans = _apply_hysteresis(is_onset, voice_probs > MASKED_SPEECH_OFFSET_PROB)
    distant = subtract_spans(spans, pad_spans(clear_spans, MIN_MASKED_SPEECH_DISTANCE_MS))
    long_spans = [span for span in distant if get_duration(span) >= MIN_MASKED_SPEECH_MS]
    extended = pad_spans(long_spans, MIN_MASKED_SPEECH_DISTANCE_MS)
    return [part for span in extended for part in intersect_spans(spans, span)]


def _select_probable_spans(
    clear_spans: list[Span], masked_spans: list[Span], voice_probs: np.ndarray
) -> tuple[Span, ...]:
    spans = [
        span for span in masked_spans if slice_frames(voice_probs, span).mean() >= MIN_PROBABLE_PROB
    ]
    spans += [
        span
        for span in clear_spans
        if get_duration(span) >= MIN_UNCONFIRMED_SPEECH_MS
        or slice_frames(voice_probs, span).max() > MASKED_SPEECH_ONSET_PROB
    ]
    return tuple(merge_spans(spans))


def _run_silero(
    audio: DecodedAudio, warmup: range, batch: range, device: torch.device
) -> np.ndarray:
    """Return (speech probabilities, normalised RMS) for the VAD frame indices in `batch`.

    The LSTM's state is initialised on the preceding `warmup` frames.
    """
    vad, frame_count = load_silero_vad(device), len(warmup) + len(batch)
    chunk_features, chunk_rms = [], []
    for first in range(batch.stop - frame_count, batch.stop, CHUNK_FRAMES):
        start, stop = first * FRAME_SAMPLES, min(first + CHUNK_FRAMES, batch.stop) * FRAME_SAMPLES
        samples = read_normalized_samples(audio, start - CONTEXT_SAMPLES, stop, device)
        frames = samples.unfold(0, CONTEXT_SAMPLES + FRAME_SAMPLES, FRAME_SAMPLES)
        chunk_features.append(vad.extract_features(frames))
        chunk_rms.append(frames.norm(dim=1) / frames.shape[1] ** 0.5)
    padding = -frame_count % CHUNK_FRAMES if frame_count > 2 * CHUNK_FRAMES else 0
    features = F.pad(torch.cat(chunk_features), (0, 0, 0, padding))
    chunk_pairs = features.unfold(0, min(2 * CHUNK_FRAMES, len(features)), CHUNK_FRAMES).mT
    pair_probs = vad.predict_speech_probs(chunk_pairs)
    probs = torch.cat([pair_probs[0], pair_probs[1:, CHUNK_FRAMES:].flatten()])[:frame_count]
    return torch.stack([probs, torch.cat(chunk_rms)])[:, len(warmup) :].cpu().numpy()


def _apply_hysteresis(is_onset: np.ndarray, is_sustained: np.ndarray) -> list[Span]:
    """Return the spans (ms) of the runs of `is_sustained` frames that have an `is_onset` frame."""
    return [
        (start * VAD_FRAME_MS, end * VAD_FRAME_MS)
        for start, end in find_true_runs(is_sustained)
        if is_onset[start:end].any()
    ]


def find_true_runs(mask: np.ndarray) -> list[Span]:
    """Return the (start, exclusive end) indices of each run of True in the 1-D `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
