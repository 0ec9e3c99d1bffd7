import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtool.speech.language_detection import LanguageScores, assign_languages, select_main_language
from tests.speech.builders import seeded_settings


def make_confident_scores(language, speech_seconds=25):
    return LanguageScores(speech_seconds, {language: 0.99})


def test_main_language_does_not_depend_on_first_window():
    window_scores = [
        make_confident_scores("fr"),
        make_confident_scores("fr", 10),
        *[make_confident_scores("de")] * 5,
    ]
    assert select_main_language(window_scores) == "de"
    assert assign_languages(window_scores) == ["fr"] * 2 + ["de"] * 5


def test_main_language_is_weighted_by_speech_duration():
    assert (
        select_main_language([make_confident_scores("fr", 1)] * 5 + [make_confident_scores("de")])
        == "de"
    )


@pytest.mark.parametrize(
    ("outlier", "language"),
    [
        (make_confident_scores("fr", 8), "fr"),
        (make_confident_scores("fr", 2), "cs"),  # too short for a switch
        (LanguageScores(25, {"fr": 0.7, "cs": 0.25}), "cs"),  # an accent
        (make_confident_scores("sk"), "cs"),  # a confusable language
    ],
)
def test_language_switch_requires_strong_evidence(outlier, language):
    assert assign_languages(
        [
            make_confident_scores("cs"),
            make_confident_scores("cs"),
            outlier,
            make_confident_scores("cs"),
        ]
    ) == ["cs", "cs", language, "cs"]


def test_long_passage_in_confusable_language_is_detected():
    assert (
        assign_languages([make_confident_scores("cs")] * 9 + [make_confident_scores("sk")] * 5)
        == ["cs"] * 9 + ["sk"] * 5
    )


def test_short_turns_switch_between_two_established_languages():
    languages = ["en", "ru"] * 4
    scores = [make_confident_scores(each, 4 if each == "en" else 1.5) for each in languages]
    assert assign_languages(scores) == languages


def test_unlisted_language_is_not_excluded_by_an_uncertain_window():
    czech, uncertain = make_confident_scores("cs"), LanguageScores(8, {"pl": 0.3, "ru": 0.1})
    assert assign_languages([czech, uncertain, czech]) == ["cs"] * 3


@seeded_settings
@given(st.lists(st.sampled_from(["en", "fr", "ja"]), min_size=1, max_size=12))
def test_long_confident_windows_keep_their_languages(languages):
    assert (
        assign_languages([make_confident_scores(language) for language in languages]) == languages
    )
