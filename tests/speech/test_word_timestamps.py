import numpy as np
import pytest
import torch

from subtool.speech.text import UntimedWord
from subtool.speech.windows import ENCODER_FRAME_MS, WindowAudio
from subtool.speech.word_timestamps import align_words
from subtool.whisper.dtw import CostMatrix, compute_dtw_paths

FRAME_COUNT = 300


def find_word_starts(tokenizer, monkeypatch, attended_frames, speech_ranges):
    """Return the start frame of each word of `attended_frames`, {text: [(start, stop, weight)]}."""
    rows = []
    for text, ranges in attended_frames.items():
        rows.append(attention := torch.zeros(len(text), FRAME_COUNT))
        for start, stop, weight in ranges:
            for row, frames in zip(
                attention, torch.arange(start, stop).tensor_split(len(text)), strict=True
            ):
                row[frames] = weight

    def compute_attention(*_):
        yield from ()
        return torch.cat(rows)

    monkeypatch.setattr("subtool.speech.word_timestamps._compute_attention", compute_attention)
    speech_probs = np.zeros(FRAME_COUNT, np.float32)
    for start, stop in speech_ranges:
        speech_probs[start:stop] = 1
    audio = WindowAudio(None, np.arange(FRAME_COUNT) * ENCODER_FRAME_MS, speech_probs)
    task = align_words(list(map(UntimedWord, attended_frames)), audio, tokenizer, "en")
    try:
        request = next(task)
        while isinstance(request, CostMatrix):
            request = task.send(compute_dtw_paths([request])[0])
    except StopIteration as stop:
        return [word.start / ENCODER_FRAME_MS for word in stop.value]


def test_first_word_after_skipped_speech_stays_with_its_sentence(tokenizer, monkeypatch):
    attended_frames = {
        " Stop.": [(0, 20, 0.3)],
        " It": [(30, 39, 0.3), (200, 209, 0.02)],  # mostly the onset of the skipped speech
        " was": [(210, 230, 0.3)],
    }
    starts = find_word_starts(tokenizer, monkeypatch, attended_frames, [(0, 20), (30, 230)])
    assert starts == pytest.approx([0, 200, 210], abs=6)


@pytest.mark.parametrize(("text", "expected"), [(" fly.", 20), (" the", 200)])
def test_only_a_word_within_a_clause_follows_its_attention_across_a_pause(
    text, expected, tokenizer, monkeypatch
):
    attended_frames = {
        " Can": [(0, 20, 0.3)],
        text: [(20, 40, 0.2), (200, 205, 0.3)],
        " Then": [(200, 230, 0.9)],
    }
    starts = find_word_starts(tokenizer, monkeypatch, attended_frames, [(0, 40), (200, 230)])
    assert starts[1] == pytest.approx(expected, abs=3)
