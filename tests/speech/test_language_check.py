import pytest

from subtool.speech.language_check import find_contradicting_language
from subtool.speech.language_detection import LanguageScores

GERMAN, ENGLISH = LanguageScores(25, {"de": 0.99}), LanguageScores(25, {"en": 0.99})


@pytest.mark.parametrize(
    ("window_scores", "named", "expected"),
    [
        ([GERMAN], "en", "de"),
        ([ENGLISH] + [GERMAN] * 11, "en", "de"),  # an English introduction
        ([ENGLISH] * 5 + [GERMAN] * 7, "ja", "de"),
        ([GERMAN], "de", None),
        ([ENGLISH] * 3 + [GERMAN] * 7, "en", None),  # many foreign scenes
        ([LanguageScores(25, {"zh": 0.9, "en": 0.05})], "en", None),  # an accent
        ([LanguageScores(25, {"cs": 0.99})], "sk", None),
        ([LanguageScores(25, {"ru": 0.99})], "be", None),
        ([LanguageScores(25, {"cy": 0.9})], "en", None),  # what Whisper detects in noise
        ([LanguageScores(25, {"pl": 0.3, "ru": 0.2})], "en", None),  # no clear language
        ([LanguageScores(2, {"de": 0.99})], "en", None),  # too little speech
        ([], "en", None),
    ],
)
def test_only_a_clearly_different_language_contradicts(window_scores, named, expected):
    assert find_contradicting_language(window_scores, named) == expected
