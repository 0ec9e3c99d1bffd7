"""Edits through reflows, new transcripts and changed recordings."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from subtool.captions.edits import cues, insertion, text, timing
from subtool.captions.layout import lay_out_cues
from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.captions.words import shift_item
from subtool.document import Document, Flag, Removal, Word
from subtool.preset import load_preset
from tests.captions.edits.builders import toggle_cue_italics

PRESET, SHORTS_PRESET = load_preset(), load_preset("shorts")
RULES = PRESET.layout.resolve_for_language("en")


def make_words(prefix, word_count=60, seed=0):
    """Return unique words with random durations, and a pause after some sentences."""
    random, words, time = Random(seed), [], 1000
    for index in range(word_count):
        is_sentence_end = index % 6 == 5
        end = time + random.choice([80, 200, 320, 480])
        words.append(Word(f" {prefix}{index}" + "." * is_sentence_end, time, end))
        time = end + is_sentence_end * random.choice([0, 200, 2000])
    return words


def make_transcript(words):
    return Document("en", "en", frame_rate=(25, 1), words=tuple(words))


def shift_words(words, offset_ms):
    return [shift_item(word, offset_ms) for word in words]


def list_words(cue_list):
    return [word.strip("-.") for cue in cue_list for word in cue.text.split()]


def conform_edits(source, words, is_same_audio=False):
    return lay_out_cues(transfer_edits(source, make_transcript(words), is_same_audio), PRESET)


def correct_first_word(document, index, word="Typed"):
    old_text = document.cues[index].text
    return text.set_text(document, index, old_text.replace(old_text.split()[0], word, 1))


WORDS = make_words("word")
DOCUMENT = lay_out_cues(make_transcript(WORDS), PRESET)
EDITED = cues.delete_cue(correct_first_word(DOCUMENT, 2), 4)


def test_corrected_cue_is_laid_out_as_if_transcript_had_its_words():
    edited = correct_first_word(DOCUMENT, 2)
    result = lay_out_cues(edited, SHORTS_PRESET, "manual")
    corrected = make_transcript(word for cue in edited.cues for word in cue.words)
    assert [(cue.start, cue.end, cue.text) for cue in result.cues] == [
        (cue.start, cue.end, cue.text) for cue in lay_out_cues(corrected, SHORTS_PRESET).cues
    ]
    assert edited.cues[2] in lay_out_cues(edited, SHORTS_PRESET).cues


def test_reflow_keeps_italics_and_check_with_their_words():
    edited = cues.set_cue_checked(toggle_cue_italics(DOCUMENT, 2), 2, True)
    result = lay_out_cues(edited, SHORTS_PRESET, "manual")
    italic_cues = [cue for cue in result.cues if cue.italic]
    assert list_words(italic_cues) == list_words([edited.cues[2]])
    assert italic_cues == [cue for cue in result.cues if cue.checked]


def test_unlocking_returns_shifted_cues_to_speech_and_keeps_sign():
    shifted = timing.shift_cues(DOCUMENT, 0, 1500)
    signed = text.set_text(*insertion.insert_cue(shifted, (90_000, 93_000), RULES), "THE END")
    assert lay_out_cues(signed, SHORTS_PRESET, "manual").cues == signed.cues
    *spoken, sign = lay_out_cues(signed, PRESET, "none").cues
    assert [replace(cue, edited=False) for cue in spoken] == list(DOCUMENT.cues)
    assert sign == signed.cues[-1]


def test_unlocking_keeps_one_line_per_speaker():
    dashed = text.set_text(DOCUMENT, 2, "-Who is there\n-Nobody at all")
    result = lay_out_cues(dashed, PRESET, "none")
    lines = [line for cue in result.cues if cue.edited for line in cue.text.split("\n")]
    assert lines == ["-Who is there", "-Nobody at all"]


def test_edits_follow_shifted_audio():
    result = conform_edits(EDITED, shift_words(WORDS, 6000))
    assert list_words(result.cues) == list_words(EDITED.cues)
    assert [(cue.start, cue.text) for cue in result.cues if cue.edited] == [
        (EDITED.cues[2].start + 6000, EDITED.cues[2].text)
    ]


def test_edit_is_unmatched_in_unrelated_recording_and_returns_with_its_speech():
    unrelated_words = make_words("other")
    result = conform_edits(EDITED, unrelated_words)
    assert list_words(result.cues) == list_words(unrelated_words)
    assert (result.unmatched_cues, result.deleted_spans) == ((EDITED.cues[2],), ())
    restored = conform_edits(result, WORDS)
    assert list_words(restored.cues) == list_words(correct_first_word(DOCUMENT, 2).cues)
    assert restored.unmatched_cues == ()


def test_context_locates_cue_that_another_model_transcribes_differently():
    changed = set(DOCUMENT.cues[2].words)
    words = [replace(word, text=" other") if word in changed else word for word in WORDS]
    assert list_words(conform_edits(EDITED, shift_words(words, 3000)).cues) == list_words(
        EDITED.cues
    )


def test_deletion_does_not_move_to_repetition_of_removed_sentence():
    sentence = make_words("again", 6)
    remainder = [*shift_words(WORDS, 10_000), *shift_words(sentence, 60_000)]
    source = lay_out_cues(make_transcript([*sentence, *remainder]), PRESET)
    assert list_words(conform_edits(cues.delete_cue(source, 0), remainder).cues) == list_words(
        remainder
    )


def test_source_wins_conflict_and_other_target_edits_stay():
    target = correct_first_word(correct_first_word(DOCUMENT, 2, "Displaced"), 0, "Retained")
    result = lay_out_cues(transfer_edits(EDITED, target, True), PRESET)
    assert list_words(result.cues) == ["Retained", *list_words(EDITED.cues)[1:]]
    assert result.unmatched_cues == (target.cues[2],)
    assert transfer_edits(EDITED, EDITED, True).unmatched_cues == ()


def test_flags_and_removals_under_edited_cue_are_dropped():
    words = DOCUMENT.cues[0].words[0], DOCUMENT.cues[2].words[0]
    target = replace(
        remove_edits(DOCUMENT),
        flags=tuple(Flag(word.start, word.end, "unsure", "") for word in words),
        removals=tuple(Removal((word,), "") for word in words),
    )
    result = transfer_edits(EDITED, target, True)
    assert (result.flags, result.removals) == (target.flags[:1], target.removals[:1])


def apply_random_edit(document, random):
    index = random.randrange(len(document.cues))
    edit, *arguments = random.choice(
        [
            (correct_first_word, f"typed{random.getrandbits(24)}"),
            (text.set_text, document.cues[index].text + f" added{random.getrandbits(24)}"),
            (text.split_cue, random.randrange(40), RULES),
            (text.merge_cues, RULES),
            (text.move_word_to_next_cue, RULES),
            (text.move_word_from_next_cue, RULES),
            (toggle_cue_italics,),
            (
                timing.shift_edge_by_frames,
                random.choice(["start", "end"]),
                random.randint(-9, 9),
                RULES,
            ),
            (timing.shift_cues, random.randint(-500, 1500)),
            (cues.set_cue_checked, True),
            (cues.delete_cue,),
        ]
    )
    with suppress(cues.EditError):
        return edit(document, index, *arguments)
    return document


@pytest.mark.parametrize("seed", range(40))
def test_reflows_and_new_transcripts_preserve_word_sequence(seed):
    random, words = Random(seed), make_words("word", seed=seed)
    document = lay_out_cues(make_transcript(words), PRESET)
    for _ in range(5):
        for _ in range(3):
            document = apply_random_edit(document, random)
        expected = list_words(document.cues)
        if random.random() < 0.4:
            retimed = [shift_item(word, random.randint(0, 10)) for word in words]
            document = transfer_edits(document, make_transcript(retimed), True)
        preset = random.choice([PRESET, SHORTS_PRESET])
        document = lay_out_cues(document, preset, random.choice(["edited", "manual", "none"]))
        assert list_words(document.cues) == expected
        assert all(first.start <= second.start for first, second in pairwise(document.cues))


@pytest.mark.parametrize("seed", range(40))
def test_changed_recording_loses_no_typed_word_and_no_speech(seed):
    random, words = Random(seed), make_words("word", seed=seed)
    source = lay_out_cues(make_transcript(words), PRESET)
    for _ in range(6):
        source = apply_random_edit(source, random)
    scenes = [words[:18], words[18:30], words[30:48], words[48:], make_words("new", 12)]
    target_words, time = [], random.randrange(6000)
    for scene in random.sample(scenes, random.randint(3, 5)):
        target_words += shift_words(scene, time - scene[0].start)
        time = target_words[-1].end + random.choice([0, 300, 3000])
    result = conform_edits(source, target_words)
    counts, source_words = Counter(list_words(result.cues)), set(list_words(source.cues))
    # A cue that spans two scenes moves with one, so its words from the other may occur twice.
    scene_starts = [scene[0].start for scene in scenes[1:4]]
    divided_words = list_words(
        cue
        for cue in source.cues
        if any(cue.transcript_span[0] < start < cue.transcript_span[1] for start in scene_starts)
    )
    assert {word for word, count in counts.items() if count > 1} <= set(divided_words)
    locked_words = list_words(cue for cue in source.cues if cue.is_text_locked)
    assert set(locked_words) <= {*counts, *list_words(result.unmatched_cues)}
    removed_words = set(list_words(words)) - source_words
    assert set(list_words(target_words)) - removed_words <= set(counts)
