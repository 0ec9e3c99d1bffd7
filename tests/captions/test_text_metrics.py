import pytest

from subtool.captions.grammar import guess_language
from subtool.captions.text_metrics import count_words, measure_width


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Well, yes.\nNo.", "en", 13),
        ("cafe\u0301", "fr", 4),
        ("東京へOK。", "ja", 5),
        ("“你好”", "zh-Hans", 4),
        ("안녕 친구.", "ko", 5),
        ("ที่นี่", "th", 2),
        ("\u202bمَرْحَبًا\u202c", "ar", 5),
        ("नमस्ते", "hi", 6),
        ("in 東京", "en", 7),
    ],
)
def test_measure_width_follows_style_guides(text, language, expected):
    assert measure_width(text, language) == expected


def test_count_words_ignores_standalone_punctuation():
    assert count_words("- Quoi ? C'est\nloin.", "fr") == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I think that we should go to the harbour.", "en"),
        ("Ich glaube, dass wir zum Hafen gehen sollten.", "de"),
        ("Je pense que nous devrions aller au port.", "fr"),
        ("港へ行くべきだと思います。", "ja"),
        ("我觉得我们应该去港口。", "zh"),
        ("Meidän pitäisi mennä satamaan.", "und"),
        ("", "und"),
    ],
)
def test_guess_language_uses_script_and_function_words(text, expected):
    assert guess_language(text) == expected
