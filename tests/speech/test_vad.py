from importlib.metadata import distribution
from types import SimpleNamespace

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F

from subtool.spans import intersect_spans, merge_spans, sum_durations
from subtool.speech.segmentation_model import load_segmentation_model
from subtool.speech.silero_vad import CONTEXT_SAMPLES, FRAME_SAMPLES, load_silero_vad
from subtool.speech.vad import (
    BATCH_FRAMES,
    CHUNK_FRAMES,
    CPU,
    SAMPLES_PER_MS,
    VAD_FRAME_MS,
    detect_speech_spans,
    detect_voice_activity,
)
from subtool.whisper.store import ensure_segmentation_weights


def test_batched_vad_matches_silero_onnx_model(ffmpeg, italian_clip):
    samples = torch.from_numpy(read_samples(ffmpeg, "-i", italian_clip, "-ss 2 -t 8"))
    frames = F.pad(samples, (CONTEXT_SAMPLES, 0)).unfold(
        0, CONTEXT_SAMPLES + FRAME_SAMPLES, FRAME_SAMPLES
    )
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    silero = onnxruntime.InferenceSession(str(path))
    state, expected = np.zeros((2, 1, 128), np.float32), torch.empty(len(frames))
    for index, frame in enumerate(frames):
        inputs = {"input": frame[None].numpy(), "state": state, "sr": np.array(16_000)}
        probability, state = silero.run(None, inputs)
        expected[index] = probability.item()

    vad = load_silero_vad(CPU)
    [speech_probs] = vad.predict_speech_probs(vad.extract_features(frames)[None])
    assert expected.min() < 0.1 < 0.9 < expected.max()
    torch.testing.assert_close(speech_probs, expected, atol=1e-3, rtol=0)


def read_samples(ffmpeg, *arguments):
    return np.frombuffer(ffmpeg(*arguments, "-ac 1 -ar 16000 -f f32le -"), np.float32).copy()


def make_audio(samples):
    return SimpleNamespace(
        sample_count=len(samples), read_samples=lambda start, stop: samples[max(start, 0) : stop]
    )


def test_segmentation_model_matches_onnx_runtime(ffmpeg, italian_clip):
    chunks = read_samples(ffmpeg, "-i", italian_clip, "-t 20").reshape(2, -1)
    session = onnxruntime.InferenceSession(ensure_segmentation_weights())
    expected = np.exp(session.run(None, {"input_values": chunks[:, None]})[0])
    assert expected[..., 0].min() < 0.1 < 0.9 < expected[..., 0].max()
    actual = load_segmentation_model(CPU)(torch.from_numpy(chunks))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_speech_that_music_hides_from_silero_is_detected(ffmpeg, english_clip):
    speech = read_samples(ffmpeg, "-i", english_clip, "-t 7.8")
    times = np.arange(20 * 16_000) / 16_000
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 24, (3, 80)).repeat(4000, 1) / 12)
    music = np.sign(np.sin(2 * np.pi * pitches * times)).sum(0) * (1 - times * 4 % 1)
    samples = (2 * music * speech.std() / music.std()).astype(np.float32)
    samples[8 * 16_000 :][: len(speech)] += speech
    vad = detect_voice_activity(make_audio(samples))
    assert sum_durations(intersect_spans(vad.probable_spans, (8800, 15_300))) > 4000
    assert (vad.clear_probs > 0.5).sum() * VAD_FRAME_MS < 3000
    assert not intersect_spans(vad.probable_spans, (0, 8000))


def test_speech_times_are_correct_across_chunk_and_batch_boundaries(ffmpeg, english_clip):
    sentence = read_samples(ffmpeg, "-i", english_clip, "-t 7.8")
    boundaries = [CHUNK_FRAMES, 2 * CHUNK_FRAMES, BATCH_FRAMES]
    starts = [0, *(boundary * VAD_FRAME_MS - 4000 for boundary in boundaries)]
    samples = np.zeros((starts[-1] + 9000) * SAMPLES_PER_MS, np.float32)
    for start in starts:
        samples[start * SAMPLES_PER_MS :][: len(sentence)] = sentence
    speech_spans = merge_spans(detect_speech_spans(make_audio(samples)), 1000)
    assert np.allclose(speech_spans, [(start + 800, start + 7300) for start in starts], 0, 300)
