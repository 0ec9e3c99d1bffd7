import numpy as np
import pytest

from subtool.speech.speaker_activity import CHUNK_FRAMES, FRAME_MS, STEP_FRAMES, SpeakerActivity
from subtool.speech.speaker_changes import mark_speaker_changes
from tests.speech.builders import make_words


def make_activity(change_times_ms, chunk_count=5, certainty=1.0, skipped_chunks=()):
    """Two speakers who alternate at `change_times_ms`, numbered differently in each chunk."""
    class_probs = np.zeros((chunk_count, CHUNK_FRAMES, 7), np.float32)
    frames = np.arange(CHUNK_FRAMES)
    for chunk in set(range(chunk_count)) - set(skipped_chunks):
        turns = np.searchsorted(change_times_ms, (chunk * STEP_FRAMES + frames) * FRAME_MS)
        class_probs[chunk, frames, 1 + (turns + chunk) % 2] = (1 + certainty) / 2
        class_probs[chunk, frames, 2 - (turns + chunk) % 2] = (1 - certainty) / 2
    return SpeakerActivity(0, class_probs)


def find_turn_starts(words, activity):
    return [word.text for word in mark_speaker_changes(words, activity) if word.is_turn_start]


@pytest.mark.parametrize("start", range(0, 20_000, 1700))
@pytest.mark.parametrize("skipped_chunks", [(), (1, 3)])
def test_change_is_found_at_any_position_in_the_chunks(start, skipped_chunks):
    words = make_words(" Are you there? Yes, I am. And I stay.", start)
    activity = make_activity([start + 1200], skipped_chunks=skipped_chunks)
    assert find_turn_starts(words, activity) == [" Yes,"]


def test_change_that_the_model_places_late_moves_to_the_sentence_start():
    words = make_words(" Are you there? Yes, I am.")
    assert find_turn_starts(words, make_activity([1550])) == [" Yes,"]


@pytest.mark.parametrize(("certainty", "expected"), [(1.0, [" no"]), (0.6, [])])
def test_interruption_in_mid_sentence_needs_strong_evidence(certainty, expected):
    words = make_words(" I was going to no you were not")
    assert find_turn_starts(words, make_activity([1600], certainty=certainty)) == expected


@pytest.mark.parametrize(("pause_ms", "expected"), [(0, []), (600, [" Come"])])
def test_weak_evidence_does_not_split_a_quick_exchange(pause_ms, expected):
    words = make_words(" Yes.") + make_words(" Come in now.", 400 + pause_ms)
    assert find_turn_starts(words, make_activity([400], certainty=0.2)) == expected


def test_words_in_different_chunks_are_not_compared():
    words = make_words(" Hello there.") + make_words(" Good day.", 20_000)
    assert find_turn_starts(words, make_activity([10_000])) == []
    assert find_turn_starts([], make_activity([])) == []


@pytest.mark.parametrize(("change_times_ms", "expected_count"), [([1450], 1), ([1200, 1600], 2)])
def test_one_change_within_a_short_sentence_is_marked_once(change_times_ms, expected_count):
    words = make_words(" Neither did I. Okay. I thought so.")
    assert len(find_turn_starts(words, make_activity(change_times_ms))) == expected_count
