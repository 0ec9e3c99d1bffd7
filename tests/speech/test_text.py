import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtool.speech.text import UntimedWord, join_subwords, normalize_text, parse_segments
from subtool.whisper.decoding import DecodeResult
from tests.speech.builders import join_text, seeded_settings


def parse_tokens(tokens, tokenizer):
    return parse_segments(DecodeResult(tokens, [-0.1] * len(tokens)), tokenizer)


def split_words(text, tokenizer):
    return [
        word.text
        for segment in parse_tokens(tokenizer.encode(text), tokenizer)
        for word in segment.words
    ]


@pytest.mark.parametrize(
    "words",
    [
        " It's| well-known,| isn't| it?",
        ' He| said,| "Go| home."| Fine.',
        " It| costs| $1,000.50| (roughly)| at| 10:30.",
        " Il| dit :| « oui »| et| quoi ?",
        " ¿Qué| tal?| ¡Bien!",
        " Er| sagte| „ja“| und| »nein«| dazu.",
        " Well —| perhaps ...| not.",
        " 안녕하세요| 여러분.",
        " नमस्ते| दुनिया।",
        " مرحبا| بالعالم؟",
    ],
)
def test_punctuation_attaches_to_its_word(words, tokenizer):
    assert split_words(words.replace("|", ""), tokenizer) == words.split("|")


@pytest.mark.parametrize(
    ("subwords", "words"),
    [
        ("他|说|：|“|好|。|”|然后|走|，|OK", "他|说：|“好。”|然后|走，|OK"),
        ("彼|は|「|はい|」|と|言った|。", "彼|は|「はい」|と|言った。"),
        ("用|i|Phone|拍", "用|iPhone|拍"),
        ("เ|ข|า|ม|า|ท|ี่", "เขา|มา|ที่"),
    ],
)
def test_unspaced_text_is_split_between_tokens(subwords, words):
    assert [
        word.text for word in join_subwords(map(UntimedWord, subwords.split("|")))
    ] == words.split("|")


@pytest.mark.parametrize("text", ["鑫淼饕餮在这里。", "鬱蒼とした薔薇", "ฤๅษีเฒ่าฝั่งโขง", " 𠮷野家"])
def test_multi_token_characters_are_decoded_whole(text, tokenizer):
    assert any(not tokenizer.decode([token]) for token in tokenizer.encode(text))
    words = split_words(text, tokenizer)
    assert "".join(words) == text and len(words) > 1


def test_truncated_and_control_characters_are_dropped(tokenizer):
    tokens = tokenizer.encode(" a\x00\x1b b\ufffd") + tokenizer.encode("饕")[:1]
    assert join_text(parse_tokens(tokens, tokenizer)[0].words) == " a b"


@seeded_settings
@given(st.text(" \n\u00a0aB1.,?'\"-«»“”¿(…你好。「」はเขั่😀", max_size=25))
def test_no_text_is_lost_and_every_word_has_a_letter(tokenizer, text):
    words = split_words(text, tokenizer)
    assert all(
        normalize_text(word) and word == word.rstrip() and "\n" not in word for word in words
    )
    assert "".join("".join(words).split()) == (
        "".join(text.split()) if normalize_text(text) else ""
    )


def test_timestamps_delimit_segments_and_last_end_may_be_none(tokenizer):
    def get_timestamp_token(time_ms):
        return tokenizer.first_timestamp + time_ms // 20

    tokens = [
        get_timestamp_token(0),
        *tokenizer.encode(" One."),
        get_timestamp_token(900),
        get_timestamp_token(1400),
        *tokenizer.encode(" Two"),
    ]
    segments = [
        (segment.start, segment.end, join_text(segment.words))
        for segment in parse_tokens(tokens, tokenizer)
    ]
    assert segments == [(0, 900, " One."), (1400, None, " Two")]


def test_word_probability_excludes_punctuation(tokenizer):
    [segment] = parse_segments(DecodeResult(tokenizer.encode(" Yes!"), [-0.5, -9]), tokenizer)
    assert segment.words == [UntimedWord(" Yes!", math.exp(-0.5), (-0.5,))]
