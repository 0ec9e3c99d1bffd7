"""Speaker changes, alternatives, and the times of divided cues."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.edits import alternatives, speaker_changes, text
from subtool.captions.edits.cues import EditError
from subtool.captions.edits.word_offsets import locate_words
from subtool.captions.layout import lay_out_cues
from subtool.document import Cue, Document, Word
from subtool.preset import load_preset

PRESET = load_preset()
RULES = PRESET.layout.resolve_for_language("en")


def build_document(*sentences):
    """Return a cue every 10 s with a word every 500 ms. "»" prefixes a turn's first word."""
    cues = []
    for number, sentence in enumerate(sentences):
        words = tuple(
            Word(f" {word.lstrip('»')}", time, time + 400, 0.9, is_turn_start=word[0] == "»")
            for word, time in zip(
                sentence.split(), range(number * 10_000, 10**6, 500), strict=False
            )
        )
        cues.append(Cue(words[0].start, words[-1].end + 600, sentence.replace("»", ""), words))
    return build_from_cues(*cues)


def build_from_cues(*cues, **fields):
    words = tuple(word for cue in cues for word in cue.words)
    return Document("en", "en", 100_000, (25, 1), words=words, cues=cues, **fields)


def get_texts(document):
    return [cue.text for cue in document.cues]


def get_turn_words(document):
    words = (word for cue in document.cues for word in cue.words)
    return [word.text.strip(" -") for word in words if word.is_turn_start]


def toggle_change(document, prefix, index=0):
    """Toggle the speaker change at the text cursor's position before `prefix`."""
    cursor = document.cues[index].text.index(prefix)
    offset = speaker_changes.find_speaker_change_offset(document, index, cursor)
    return speaker_changes.toggle_speaker_change(document, index, offset, RULES)


def test_dashes_go_at_detected_change_not_at_best_break():
    document = build_document("Hello. Is that you, Ann »yes it is")
    dashed = speaker_changes.toggle_dashes(document, 0, RULES)
    assert get_texts(dashed) == ["-Hello. Is that you, Ann\n-yes it is"]


def test_dashes_on_three_turns_split_off_the_third():
    dashed = speaker_changes.toggle_dashes(
        build_document("Hello? »Hi. It's me. »Oh, hi."), 0, RULES
    )
    assert get_texts(dashed) == ["-Hello?\n-Hi. It's me.", "Oh, hi."]
    assert get_turn_words(dashed) == ["Hi.", "Oh,"]


def test_added_and_removed_changes_survive_reflow():
    added = toggle_change(build_document("Are you hurt? No."), "No")
    assert get_texts(added) == get_texts(lay_out_cues(added, PRESET, "manual"))
    assert (get_texts(added), get_turn_words(added)) == (["-Are you hurt?\n-No."], ["No."])
    document = speaker_changes.toggle_dashes(build_document("Are you »hurt?"), 0, RULES)
    removed = lay_out_cues(toggle_change(document, "hurt"), PRESET, "manual")
    assert (get_texts(removed), get_turn_words(removed)) == (["Are you hurt?"], [])


def test_added_change_splits_cue_if_a_dashed_line_would_be_too_wide():
    document = build_document("No. I told you twice already\nthat nobody here had a coat.")
    first, second = toggle_change(document, "I told").cues
    assert (first.text, second.text[:6], second.words[0].is_turn_start) == ("No.", "I told", True)


def test_third_speaker_splits_cue():
    document = toggle_change(toggle_change(build_document("Who? Me. Why? Because."), "Why"), "Me")
    assert get_texts(document) == ["-Who?\n-Me.", "Why? Because."]


def test_change_at_cue_start_toggles_only_the_mark():
    document = toggle_change(build_document("Hello there."), "Hello")
    assert (get_texts(document), get_turn_words(document)) == (["Hello there."], ["Hello"])
    assert get_turn_words(toggle_change(document, "Hello")) == []


def test_change_in_cue_without_words_uses_dashes_alone():
    document = Document("en", cues=(Cue(0, 3000, "Ready? Yes."),))
    dashed = toggle_change(document, "Yes")
    assert get_texts(dashed) == ["-Ready?\n-Yes."]
    assert get_texts(toggle_change(dashed, "Yes")) == ["Ready? Yes."]
    with pytest.raises(EditError, match="no word timestamps"):
        toggle_change(document, "Ready")


def test_merge_across_change_adds_dashes_and_split_removes_them():
    merged = text.merge_cues(build_document("Are you hurt?", "»I'm okay."), 0, RULES)
    assert get_texts(merged) == ["-Are you hurt?\n-I'm okay."]
    assert get_texts(text.split_cue(merged, 0, 14, RULES)) == ["Are you hurt?", "I'm okay."]
    assert get_texts(text.split_cue(merged, 0, 8, RULES)) == ["Are you", "-hurt?\n-I'm okay."]


def test_merge_joins_dashed_first_line_to_the_same_speaker():
    document = speaker_changes.toggle_dashes(build_document("Are you", "hurt? »No."), 1, RULES)
    assert get_texts(text.merge_cues(document, 0, RULES)) == ["-Are you hurt?\n-No."]


def test_word_move_across_change_adds_and_removes_dashes():
    moved = text.move_word_from_next_cue(build_document("Hurt?", "»No. Go on."), 0, RULES)
    assert get_texts(moved) == ["-Hurt?\n-No.", "Go on."]
    assert get_texts(text.move_word_to_next_cue(moved, 0, RULES)) == ["Hurt?", "No. Go on."]


@pytest.mark.parametrize(
    ("typed_text", "expected"),
    [
        ("Well, hello. Who is it?", ["Well,", "Who"]),
        ("Hi. What is it?", ["Hi.", "What"]),
        ("-Hello. Who is\n-it?", ["Hello.", "Who", "it?"]),
    ],
)
def test_typing_keeps_speaker_changes(typed_text, expected):
    edited = text.set_text(build_document("»Hello. »Who is it?"), 0, typed_text)
    assert get_turn_words(edited) == expected


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9), st.integers(0, 40)), max_size=10))
def test_speaker_edits_preserve_wording_and_cue_order(steps):
    original = document = build_document("Who is it? »Me. Open up.", "»No. Go »away, now.")
    for edit_index, cue_number, cursor in steps:
        index = cue_number % len(document.cues)
        offset = speaker_changes.find_speaker_change_offset(document, index, cursor)
        edit, *arguments = [
            (speaker_changes.toggle_speaker_change, offset),
            (text.split_cue, cursor),
            (speaker_changes.toggle_dashes,),
            (text.merge_cues,),
            (text.move_word_to_next_cue,),
            (text.move_word_from_next_cue,),
        ][edit_index]
        try:
            document = edit(document, index, *arguments, RULES)
        except EditError:
            continue
        words = [word.lstrip("-") for cue in document.cues for word in cue.text.split()]
        assert words == [word.text.strip() for word in original.words]
        assert all(cue.text.count("-") != 1 for cue in document.cues)
        times = [time for cue in document.cues for time in (cue.start, cue.end)]
        assert times == sorted(times)


@pytest.mark.parametrize(
    ("cue_text", "word_texts", "expected"),
    [
        ("-“No,” I\n-know.", [" “No,”", " I", " know."], ["No", "I", "know"]),
        ("a cat sat", [" a", " dog", " sat"], ["a", "sat"]),
        ("今日は\n天気。", ["今日は", "天気。"], ["今日は", "天気"]),
        ("नहीं।", [" नहीं।"], ["नहीं"]),
    ],
)
def test_locate_words_excludes_punctuation_and_retyped_words(cue_text, word_texts, expected):
    ranges = locate_words(cue_text, tuple(Word(word, 0, 0) for word in word_texts))
    assert [cue_text[start:end] for start, end in ranges.values()] == expected


def build_alternatives_document():
    words = (
        Word(" Its", 0, 300, 0.4, is_turn_start=True, alternatives=("it's", "it is", "its")),
        Word(" for", 300, 600),
        Word(" Emo!", 600, 1000, 0.2, alternatives=("email", "Nemo")),
    )
    return build_from_cues(Cue(0, 2000, "Its for\nEmo!", words, italic=True))


def test_alternatives_get_a_capital_only_at_sentence_start():
    document = build_alternatives_document()
    assert alternatives.list_alternatives(document, 0, 0) == ["It's", "It is"]
    assert alternatives.list_alternatives(document, 0, 2) == ["email", "Nemo"]


@pytest.mark.parametrize(
    ("word_index", "replacement", "expected_text", "expected_words"),
    [
        (2, "Nemo", "Its for\nNemo!", [Word(" Nemo!", 600, 1000)]),
        (0, "It's", "It's for\nEmo!", [Word(" It's", 0, 300, is_turn_start=True)]),
        (0, "It is", "It is for\nEmo!", [Word(" It", 0, 150, 1, "", True), Word(" is", 150, 300)]),
    ],
)
def test_replace_word_keeps_punctuation_style_and_times(
    word_index, replacement, expected_text, expected_words
):
    document = build_alternatives_document()
    [cue] = alternatives.replace_word(document, 0, word_index, replacement, RULES).cues
    assert (cue.start, cue.end, cue.text, cue.italic) == (0, 2000, expected_text, True)
    assert [word for word in cue.words if word not in document.words] == expected_words


@pytest.mark.parametrize(
    ("speech", "expected_start"),
    [(((15_000, 17_000), (18_160, 20_000)), 18_160), (((15_000, 20_000),), 17_920)],
)
def test_split_starts_second_cue_after_pause_inside_its_first_word(speech, expected_start):
    words = (
        Word(" We", 15_000, 16_000),
        Word(" see...", 16_000, 17_000),
        Word(" At", 17_000, 18_320),
        Word(" right.", 18_320, 19_500),
    )
    document = build_from_cues(Cue(15_000, 20_000, "We see... At right.", words), speech=speech)
    assert text.split_cue(document, 0, 9, RULES).cues[1].start == expected_start


def test_word_move_keeps_minimum_duration():
    first = (Word(" Get", 1000, 1200), Word(" up.", 1200, 1400), Word(" Emo.", 1520, 2300))
    second = (Word(" It's", 2760, 3060), Word(" unsafe.", 3060, 4600))
    document = build_from_cues(
        Cue(0, 920, "Okay."),
        Cue(1000, 2680, "Get up. Emo.", first),
        Cue(2760, 5000, "It's unsafe.", second),
    )
    moved = text.move_word_to_next_cue(document, 1, RULES)
    assert [(cue.start, cue.end) for cue in moved.cues] == [(0, 920), (1000, 1840), (1920, 5000)]
    assert check_document(moved, PRESET) == []


def test_short_second_cue_extends_into_free_time():
    document = build_from_cues(replace(build_document("Come over here now.").cues[0], end=1920))
    second = text.split_cue(document, 0, 14, RULES).cues[1]
    assert (second.start, second.end - second.start >= 840) == (1520, True)
