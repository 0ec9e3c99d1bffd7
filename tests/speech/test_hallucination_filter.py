import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtool.speech.hallucination_filter import classify_phrases
from tests.speech.builders import join_text, make_vad, make_words, seeded_settings

SPEECH = make_vad([(0, 60_000)])
SILENCE = make_vad([])
MUSIC = make_vad([(0, 60_000)], clear_prob=0, voice_prob=0.6)
SPEECH_UNDER_MUSIC = make_vad([(0, 60_000)], clear_prob=0.1, voice_prob=0.9)
SENTENCE = " The harbour was quiet that morning."


def get_rejection_reasons(words, vad=SPEECH, prompt="", language_prob=1.0):
    return [each.rejection_reason for each in classify_phrases(words, vad, prompt, language_prob)]


@pytest.mark.parametrize(
    ("text", "options", "vad", "reason", "is_conclusive"),
    [
        (SENTENCE, {}, SILENCE, "no speech", True),
        (SENTENCE, {"word_ms": 100, "probability": 0.6}, SPEECH, "speech rate", True),
        (SENTENCE, {"word_ms": 150, "attention_support": 0.3}, SPEECH, "speech rate", False),
        ("今天|天气|很好", {"word_ms": 100, "attention_support": 0.3}, SPEECH, "rate", False),
        (" Queequeg, Tashtego.", {}, MUSIC, "the prompt", True),
        (" Queequeg, Tashtego.", {"attention_support": 0.3}, SPEECH, "the prompt", False),
        ("魁魁|格", {}, MUSIC, "the prompt", True),
        (" Thanks for watching!", {}, MUSIC, "common hallucination", True),
        (" Thanks for watching!", {"attention_support": 0.3}, SPEECH, "common halluc", False),
        (" Untertitel im Auftrag des ZDF, 2020", {}, MUSIC, "common hallucination", True),
        (SENTENCE, {"probability": 0.2}, MUSIC, "low confidence", True),
        (SENTENCE, {"probability": 0.2, "attention_support": 0.1}, SPEECH, "not align", False),
    ],
)
def test_hallucination_gets_expected_rejection_reason(text, options, vad, reason, is_conclusive):
    prompt = " Ahab, Queequeg, Tashtego, 魁魁格船长."
    [phrase] = classify_phrases(make_words(text, **options), vad, prompt, 1.0)
    assert reason in phrase.rejection_reason and phrase.is_conclusive == is_conclusive


@pytest.mark.parametrize(
    ("words", "vad"),
    [
        (make_words(SENTENCE), SPEECH),
        (make_words(" Thanks for watching!"), SPEECH),
        (make_words(" Queequeg!"), SPEECH),
        (make_words(SENTENCE, word_ms=100), SPEECH),  # very fast speech
        (make_words(SENTENCE, probability=0.2), SPEECH),  # indistinct speech
        (make_words(SENTENCE, probability=0.2), SPEECH_UNDER_MUSIC),
        (make_words(" Yep.", 5000, 300, probability=0.2), make_vad([(5000, 5300)])),
        (make_words(" Thank you for the harbour."), MUSIC),
        (make_words(" No, no, no, no, no."), SPEECH),
        (make_words(SENTENCE * 6), SPEECH),
    ],
)
def test_real_speech_is_accepted(words, vad):
    assert not any(get_rejection_reasons(words, vad, prompt=" Ahab, Queequeg."))


def test_confident_text_is_rejected_in_music_that_has_no_language():
    words = make_words(" ლლლლლლლ")
    [phrase] = classify_phrases(words, MUSIC, "", language_prob=0.4)
    assert "no language" in phrase.rejection_reason and phrase.is_conclusive
    assert get_rejection_reasons(words, SPEECH, language_prob=0.4) == [""]


def test_repetition_of_rejected_phrase_is_rejected_in_unclear_audio():
    words = make_words(SENTENCE, probability=0.3, attention_support=0.1) + make_words(
        SENTENCE, 3000
    )
    assert all(get_rejection_reasons(words, SPEECH_UNDER_MUSIC))


@pytest.mark.parametrize("text", [" Yes.", " No!", " Ah, a", " Eye."])
def test_substring_of_prompt_term_is_accepted(text):
    assert get_rejection_reasons(make_words(text), MUSIC, " Reyes, Nolan, Ahab.") == [""]


def test_only_repetitions_without_attention_support_are_rejected():
    real, looped = (
        make_words(" on and on we go" * 2),
        make_words(" on and on we go" * 4, 4000, attention_support=0.05),
    )
    phrases = classify_phrases(real + looped + make_words(SENTENCE, start=12_000), SPEECH, "", 1.0)
    assert (
        join_text(phrase for phrase in phrases if not phrase.rejection_reason)
        == " on and on we go" * 2 + SENTENCE
    )
    assert all(
        "repetition" in phrase.rejection_reason and phrase.is_conclusive
        for phrase in phrases
        if phrase.rejection_reason
    )


def test_trailing_hallucination_is_rejected_separately():
    words = make_words(" so we left") + make_words(" Thank you.", start=5000)
    assert get_rejection_reasons(words, make_vad([(0, 1200)])) == ["", "no speech detected"]


@seeded_settings
@given(st.lists(st.sampled_from([" a", " b", " a.", " you"]), max_size=40), st.integers(20, 600))
def test_every_word_is_in_exactly_one_phrase(texts, word_ms):
    words = make_words("".join(texts), word_ms=word_ms)
    classified = [
        word for phrase in classify_phrases(words, SPEECH, " b", 1.0) for word in phrase.words
    ]
    assert classified == words
