import numpy as np
import pytest

from subtool.speech.screening import screen_window
from subtool.speech.windows import Window, WindowAudio
from subtool.whisper.engine import RangeResult

# Four utterances. The longest pause is before the third.
SPEECH_SPANS = [(0, 2000), (2200, 4000), (5000, 7000), (7400, 9000)]
ENGLISH, SPANISH, UNCLEAR = {"en": 0.99}, {"es": 0.95, "en": 0.01}, {"fr": 0.4, "en": 0.1}


def screen_utterances(language_probs=(ENGLISH,) * 4, note_probs=(0,) * 5):
    """Screen an English window. `note_probs` starts with the whole window's."""
    window = Window(((0, 9000),), (0, 9000))
    audio = WindowAudio(None, np.arange(0, 9000, 20), None)
    task = screen_window(window, audio, "en", SPEECH_SPANS, None)
    assert next(task).frame_ranges[1:] == [[0, 105], [105, 225], [225, 360], [360, 450]]
    with pytest.raises(StopIteration) as stop:
        task.send(list(map(RangeResult, [ENGLISH, *language_probs], note_probs)))
    return stop.value.value


@pytest.mark.parametrize(
    ("language_probs", "expected"),
    [
        ([ENGLISH, SPANISH, SPANISH, ENGLISH], (2100, 7200)),
        ([ENGLISH, UNCLEAR, UNCLEAR, SPANISH], (4500,)),
        ([ENGLISH, UNCLEAR, {"cy": 0.9}, ENGLISH], ()),
    ],
)
def test_language_boundary_is_at_the_longest_pause_between_clear_labels(language_probs, expected):
    assert screen_utterances(language_probs).language_boundaries == expected


@pytest.mark.parametrize(
    ("note_probs", "expected"),
    [
        ([0.3, 0.05, 0.001, 0.001, 0.1], ((0, 2100), (7200, 9000))),
        ([0.004, 0.05, 0.001, 0.4, 0.1], ((4500, 7200),)),  # speech over music, then song
    ],
)
def test_song_needs_stronger_evidence_in_a_window_of_speech(note_probs, expected):
    assert screen_utterances(note_probs=note_probs).singing_spans == expected
