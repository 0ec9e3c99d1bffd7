"""Sync tests on synthetic transcripts: seeded random sentences, pauses and matching cues."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.captions.sync.fit import count_out_of_range_cues, find_sync_fit, retime_cues
from subtool.document import Cue, Document, Word

HAN_CHARACTERS = "".join(map(chr, range(0x4E00, 0x5000)))
TOLERANCE_MS = 120


def generate_transcript(seed, cue_count=60, alphabet=string.ascii_lowercase, spaced=True):
    """Return a random transcript and the cues that are in sync with it."""
    rng, words, cues, time = random.Random(seed), [], [], 5000
    for _ in range(cue_count):
        line = []
        for _ in range(rng.randint(3, 9)):
            text = "".join(rng.choices(alphabet, k=rng.randint(2, 7) if spaced else 2))
            line.append(Word(" " * spaced + text, time, time := time + rng.randint(180, 420)))
        pause = rng.choice([200, 400, 700, 1200, 2500, 6000]) + rng.randint(0, 300)
        text = "".join(word.text for word in line).strip()
        cues.append(Cue(line[0].start - rng.randint(0, 80), time + min(pause - 170, 500), text))
        words += line
        time += pause
    speech = tuple(
        (cue.start + 40, max(word.end for word in words if word.start < cue.end)) for cue in cues
    )
    return Document(duration=time + 5000, words=tuple(words), speech=speech), cues


def shift_cues(cues, speed_factor=1.0, offsets=None):
    """Shift and then scale `cues`. `offsets` maps a cue index to the shift (ms) from there on."""
    shifted, offset = [], 0
    for index, cue in enumerate(cues):
        offset = (offsets or {}).get(index, offset)
        start, end = (round((time + offset) * speed_factor) for time in (cue.start, cue.end))
        shifted.append(replace(cue, start=start, end=end))
    return shifted


def translate_cues(cues):
    return [replace(cue, text=f"реплика {index}") for index, cue in enumerate(cues)]


def measure_synced_fraction(cues, transcript, expected_cues):
    """Sync `cues`, and return the fraction of `expected_cues` matched within TOLERANCE_MS."""
    starts = {cue.text: cue.start for cue in retime_cues(cues, find_sync_fit(cues, transcript))}
    return sum(abs(starts[cue.text] - cue.start) <= TOLERANCE_MS for cue in expected_cues) / len(
        expected_cues
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=10)
@given(
    seed=st.integers(0, 99),
    speed_factor=st.sampled_from([1, 25 / 24, 24 / 25, 25 * 1001 / 24000, 24000 / 1001 / 25]),
    offset=st.integers(-4000, 3_600_000),
    ad_break_ms=st.integers(2000, 240_000),
    is_translated=st.booleans(),
)
def test_sync_corrects_offset_speed_and_ad_break(
    seed, speed_factor, offset, ad_break_ms, is_translated
):
    transcript, cues = generate_transcript(seed)
    cues = translate_cues(cues) if is_translated else cues
    shifted = shift_cues(cues, speed_factor, {0: offset, 30: offset + ad_break_ms})
    assert measure_synced_fraction(shifted, transcript, cues) >= (0.95 if is_translated else 1)
    assert find_sync_fit(shifted, transcript).is_text_match != is_translated


def test_sync_detects_23_976_to_24_fps_conversion():
    transcript, cues = generate_transcript(1, 200)
    fit = find_sync_fit(shift_cues(cues, 1.001), transcript)
    assert (fit.frame_rates, len(fit.segments)) == (("23.976", "24"), 1)


def test_sync_skips_ad_break_in_recording():
    transcript, cues = generate_transcript(2)
    ad_break_ms = cues[35].start - cues[25].start
    programme = cues[:25] + cues[35:]
    assert (
        measure_synced_fraction(
            shift_cues(programme, offsets={25: -ad_break_ms}), transcript, programme
        )
        == 1
    )


def test_sync_counts_deleted_scene_cues_and_aligns_others():
    transcript, cues = generate_transcript(3)
    scene = shift_cues(generate_transcript(4, 8)[1], offsets={0: cues[29].end})
    extended_cues = (
        cues[:30] + scene + shift_cues(cues[30:], offsets={0: scene[-1].end - cues[29].end})
    )
    assert measure_synced_fraction(extended_cues, transcript, cues) == 1
    assert count_out_of_range_cues(
        extended_cues, find_sync_fit(extended_cues, transcript), transcript.duration
    ) in (7, 8, 9)


def test_unspaced_script_is_matched_by_text():
    transcript, cues = generate_transcript(5, 12, HAN_CHARACTERS, spaced=False)
    shifted = shift_cues(cues, offsets={0: 7000})
    assert find_sync_fit(shifted, transcript).is_text_match
    assert measure_synced_fraction(shifted, transcript, cues) == 1


@pytest.mark.parametrize("offset", [0, -120, 150])
@pytest.mark.parametrize("transform_text", [list, translate_cues])
def test_synced_subtitles_are_unchanged(offset, transform_text):
    transcript, cues = generate_transcript(6)
    cues = shift_cues(transform_text(cues), offsets={0: offset})
    fit = find_sync_fit(cues, transcript)
    assert fit.is_identity
    assert retime_cues(cues, fit) == tuple(cues)


@pytest.mark.parametrize("offset", [-400, 400])
def test_400_ms_offset_is_corrected(offset):
    transcript, cues = generate_transcript(6)
    assert measure_synced_fraction(shift_cues(cues, offsets={0: offset}), transcript, cues) == 1


@pytest.mark.parametrize("seed", range(4))
def test_subtitles_of_another_recording_return_no_fit(seed):
    transcript, _ = generate_transcript(seed)
    assert find_sync_fit(generate_transcript(seed + 50)[1], transcript) is None


def test_another_episode_with_same_intro_returns_no_fit():
    transcript, cues = generate_transcript(7)
    episode = shift_cues(generate_transcript(8)[1], offsets={0: cues[7].end})
    assert find_sync_fit(cues[:8] + episode, transcript) is None


def test_non_dialogue_cues_shift_with_dialogue_and_keep_other_fields():
    transcript, cues = generate_transcript(9)
    non_dialogue_cues = [
        Cue(1000, 2000, "[door slams]", italic=True),
        Cue(2500, 2540, "", top=True),
    ]
    shifted = shift_cues(non_dialogue_cues + cues, offsets={0: 9000})
    result = retime_cues(shifted, find_sync_fit(shifted, transcript))
    assert shift_cues(result, offsets={0: 1000 - result[0].start}) == non_dialogue_cues + cues
    assert result[0].start == pytest.approx(1000, abs=TOLERANCE_MS)


def test_signs_do_not_affect_the_fit_and_keep_their_duration():
    transcript, cues = generate_transcript(9)
    signs = [Cue(cue.start - 600, cue.end, "EXIT", top=True, is_sign=True) for cue in cues[1::3]]
    shifted = shift_cues(sorted(signs + cues, key=lambda cue: cue.start), offsets={0: 9000})
    dialogue = [cue for cue in shifted if not cue.is_sign]
    result = retime_cues(shifted, find_sync_fit(shifted, transcript))
    expected = retime_cues(dialogue, find_sync_fit(dialogue, transcript))
    assert tuple(cue for cue in result if not cue.is_sign) == expected
    assert [c.end - c.start for c in result if c.is_sign] == [c.end - c.start for c in signs]


def test_subtitles_far_longer_than_recording_return_no_fit():
    multi_day_cues = [Cue(time, time + 2000, "Hello") for time in range(0, 300_000_000, 10_000)]
    assert find_sync_fit(multi_day_cues, generate_transcript(11, 5)[0]) is None


def test_no_speech_or_no_dialogue_returns_no_fit():
    transcript, cues = generate_transcript(10, 5)
    assert find_sync_fit(cues, Document(duration=60_000)) is None
    assert find_sync_fit([Cue(0, 1000, "♪")], transcript) is None
