import random

import pytest
from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.edits.text import correct_text, set_text
from subtool.captions.layout import lay_out_cues
from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.captions.words import shift_item
from subtool.document import Document, Word
from subtool.formats.whisper_json import parse_json, render_json
from subtool.preset import list_preset_names, load_preset

PRESET = load_preset()
EN_DASH_PRESET = load_preset("default", ["layout.dash=–"])
QUICK_EXCHANGE = (1000, 1300, "Ready?"), (1400, 2600, ">Yes, let's go.")
VOCABULARY = ["and", "the", "harbour", "yes.", "why?", "well,", "12", "um,", "extraordinary", "No."]


def get_texts(document):
    return [cue.text for cue in document.cues]


def test_turn_that_can_stand_alone_starts_new_cue(build_transcript):
    document = build_transcript((0, 1200, "we went down"), (1250, 2500, ">and then what"))
    assert get_texts(lay_out_cues(document, PRESET)) == ["we went down", "and then what"]


@pytest.mark.parametrize(
    ("language", "overrides", "expected"),
    [
        ("en", [], ["-Ready?\n-Yes, let's go."]),
        ("fr", [], ["- Ready?\n- Yes, let's go."]),
        ("nl", [], ["Ready?\n-Yes, let's go."]),
        ("en", ["layout.max_lines=1"], ["Ready?", "Yes, let's go."]),
        ("en", ["layout.line_length=15"], ["-Ready?\n-Yes, let's go."]),
        ("en", ["layout.line_length=14"], ["Ready?", "Yes, let's go."]),
    ],
)
def test_quick_exchange_gets_preset_dashes_if_they_fit(
    build_transcript, language, overrides, expected
):
    document = build_transcript(*QUICK_EXCHANGE, language=language)
    result = lay_out_cues(document, load_preset("default", overrides))
    assert get_texts(result) == expected
    assert tuple(word for cue in result.cues for word in cue.words) == document.words


def test_only_dash_of_cue_does_not_precede_digit(build_transcript):
    document = build_transcript((1000, 1300, "Hoeveel?"), (1400, 2600, ">5 graden."), language="nl")
    assert get_texts(lay_out_cues(document, PRESET)) == ["Hoeveel?", "5 graden."]


def test_minus_sign_at_line_start_survives_layout(build_transcript):
    document = lay_out_cues(build_transcript("It was five degrees."), PRESET)
    edited = set_text(document, 0, "It was\n-5 degrees.")
    assert get_texts(lay_out_cues(edited, PRESET, "none")) == ["It was -5 degrees."]


def test_turn_inside_hyphenated_word_moves_to_word_start():
    words = Word(" Go.", 0, 900), Word(" Well", 1000, 1300), Word("-done.", 1300, 2000, 1, "", True)
    assert get_texts(lay_out_cues(Document("en", "en", words=words), PRESET)) == [
        "Go.",
        "Well-done.",
    ]


def test_corrected_cue_has_dashless_words_and_gets_new_preset_dashes(build_transcript):
    document = lay_out_cues(build_transcript(*QUICK_EXCHANGE), PRESET)
    edited = correct_text(document, 0, "-Ready?\n-Yeah, let's go.")
    assert [word.text for word in edited.cues[0].words] == [" Ready?", " Yeah,", " let's", " go."]
    assert get_texts(lay_out_cues(edited, EN_DASH_PRESET, "none")) == ["–Ready?\n–Yeah, let's go."]


def test_typed_dashes_become_separate_cues_with_one_line(build_transcript):
    document = lay_out_cues(build_transcript((0, 1500, "go now not yet")), PRESET)
    edited = set_text(document, 0, "- go now\n- not yet")
    result = lay_out_cues(edited, load_preset("default", ["layout.max_lines=1"]), "none")
    assert get_texts(result) == ["go now", "not yet"]
    assert result.cues[1].words[0].is_turn_start


def test_reflow_of_json_file_keeps_dashed_turn(build_transcript):
    document = parse_json(render_json(lay_out_cues(build_transcript(*QUICK_EXCHANGE), PRESET)))
    assert get_texts(lay_out_cues(document, EN_DASH_PRESET)) == ["–Ready?\n–Yes, let's go."]


def test_conformed_edit_keeps_turn(build_transcript):
    transcript = build_transcript(*QUICK_EXCHANGE, (4000, 7000, ">The ferry leaves at midnight."))
    edited = correct_text(lay_out_cues(transcript, PRESET), 0, "-Ready?\n-Yeah, let's go.")
    target = replace(transcript, words=tuple(shift_item(word, 5000) for word in transcript.words))
    [cue] = transfer_edits(edited, remove_edits(target), is_same_audio=False).cues
    assert [(word.text, word.start) for word in cue.words if word.is_turn_start] == [
        (" Yeah,", 6400)
    ]


def build_random_transcript(rng):
    words, time = [], 0
    for _ in range(rng.randrange(1, 90)):
        start = time + rng.choice([0, 0, 0, 0, 60, 300, 1500])
        time = start + rng.randrange(80, 450)
        words.append(Word(f" {rng.choice(VOCABULARY)}", start, time, 1, "", rng.random() < 0.3))
    language = rng.choice(["en", "fr", "nl"])
    return Document(language, language, words=tuple(words))


def assert_one_speaker_per_line(document, preset):
    rules = preset.layout.resolve_for_language(document.language)
    for cue in document.cues:
        turn_indices = [
            index for index, word in enumerate(cue.words) if index and word.is_turn_start
        ]
        texts = [word.text for word in cue.words]
        if not turn_indices:
            assert cue.text.split() == "".join(texts).split()
            continue
        [index] = turn_indices
        assert cue.text.split("\n") == [
            rules.dash * rules.dash_on_first_line + "".join(texts[:index]).strip(),
            rules.dash + "".join(texts[index:]).strip(),
        ]
    violated_rules = {violation.rule for violation in check_document(document, preset)}
    assert violated_rules <= {"reading-speed", "words-per-minute"}


@pytest.mark.parametrize("seed", range(60))
def test_random_turns_never_start_mid_line(seed):
    rng = random.Random(seed)
    transcript = build_random_transcript(rng)
    preset, other_preset = (load_preset(name) for name in rng.sample(list_preset_names(), 2))
    document = lay_out_cues(transcript, preset)
    assert_one_speaker_per_line(document, preset)
    assert lay_out_cues(document, preset) == document

    cues = tuple(replace(cue, checked=rng.random() < 0.4) for cue in document.cues)
    result = lay_out_cues(replace(document, cues=cues), other_preset, "manual")
    assert_one_speaker_per_line(result, other_preset)
    words = [word for cue in result.cues for word in cue.words]
    assert words == [word for cue in document.cues for word in cue.words]
    turn_count = sum(word.is_turn_start for word in transcript.words)
    assert sum(word.is_turn_start for word in words) == turn_count
