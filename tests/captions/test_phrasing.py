"""Cue and line breaks around conjunctions, single words, fixed phrases and brackets."""

import numpy as np
import pytest
from msgspec.structs import replace

from subtool.captions.layout import lay_out_cues
from subtool.captions.lines import Candidates
from subtool.captions.words import shift_item
from subtool.preset import load_preset

PRESET = load_preset()


def lay_out_texts(document):
    return [cue.text for cue in lay_out_cues(document, PRESET).cues]


def insert_pause(document, index, pause_ms):
    shifted = (shift_item(word, pause_ms) for word in document.words[index:])
    return replace(document, words=(*document.words[:index], *shifted))


@pytest.mark.parametrize("pause_ms", [1600, 3500])
@pytest.mark.parametrize(
    ("language", "conjunction", "text"),
    [
        ("en", "And", " then it rained."),
        ("cs", "A", " pak pršelo."),
        ("ja", "そして、", "雨が降った。"),
    ],
)
def test_conjunction_joins_following_words(build_transcript, language, conjunction, text, pause_ms):
    start = 3300 + pause_ms
    utterances = (3000, 3300, conjunction), (start, start + 1200, text.strip())
    assert lay_out_texts(build_transcript(*utterances, language=language)) == [conjunction + text]


def test_conjunction_joins_preceding_words_if_following_are_too_late(build_transcript):
    document = build_transcript((0, 1000, "We left,"), (2500, 2800, "but"), (15000, 16000, "Go."))
    assert lay_out_texts(document) == ["We left, but", "Go."]


def test_one_word_question_and_replies_stand_alone(build_transcript):
    document = build_transcript((0, 400, "And?"), (2000, 2400, "Yes."), (4000, 4400, "Right."))
    assert lay_out_texts(document) == ["And?", "Yes.", "Right."]


@pytest.mark.parametrize("separator", ["", ","])
def test_word_by_word_speech_has_no_one_word_cue(build_transcript, separator):
    words = ["Seven", "grey", "boats", "drifted", "slowly", "past", "empty", "harbours", "today"]
    utterances = [(1600 * i, 1600 * i + 400, word + separator) for i, word in enumerate(words)]
    assert min(len(text.split()) for text in lay_out_texts(build_transcript(*utterances))) >= 2


@pytest.mark.parametrize("phrase", ["once and for all", "shoulder to shoulder"])
@pytest.mark.parametrize("word_index", [1, 2])
def test_fixed_phrase_is_not_split_at_pause(build_transcript, phrase, word_index):
    text = f"the whole crew will have finally settled it {phrase} before anyone sails home again"
    document = insert_pause(build_transcript(text), 8 + word_index, 700)
    assert any(phrase in text for text in lay_out_texts(document))


@pytest.mark.parametrize("pause_ms", [0, 1500, 3000])
@pytest.mark.parametrize("character_index", range(1, 5))
def test_japanese_word_is_not_split_at_pause(build_transcript, character_index, pause_ms):
    text = "大きな音に驚いた猫は飛び上がり、窓から外へ逃げていった。"
    index = text.index("飛") + character_index
    document = insert_pause(build_transcript(text, language="ja"), index, pause_ms)
    assert any("飛び上がり、" in text for text in lay_out_texts(document))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ja", "雨に違いない」", "雨に違いない"),
        ("ja", "「雨だ。「はい」", "雨だ。「はい」"),
        ("en", "It rained (a lot) today).", "It rained (a lot) today."),
        ("en", "Choose a) or b) now.", "Choose a) or b) now."),
    ],
)
def test_unmatched_bracket_is_omitted(build_transcript, language, text, expected):
    assert lay_out_texts(build_transcript(text, language=language)) == [expected]


def test_brackets_that_span_cues_are_kept(build_transcript):
    document = build_transcript((0, 900, "「雨だ。"), (5000, 5900, "帰ろう」"), language="ja")
    assert lay_out_texts(document) == ["「雨だ。", "帰ろう」"]


def test_candidate_tables_keep_fractional_costs():
    candidates, costs = Candidates(slice(0, 2), 2), np.array([0.25, 0.5])
    assert candidates.gather_ends(costs).tolist() == [[0.25, 0.5], [0.5, 0]]
    assert candidates.sum_inner_values(costs).tolist() == [[0, 0], [0.5, 0]]
