import pytest

from subtool.speech.flags import find_flags
from tests.speech.builders import make_phrase, make_result, make_vad

WINDOW_SPAN = (0, 30_000)


def find_flag_spans(speech_spans, *phrases, singing_spans=()):
    result = make_result(WINDOW_SPAN, *phrases, singing_spans=singing_spans)
    flags = find_flags([result], make_vad(speech_spans))
    assert all(flag.reason for flag in flags)
    return [(flag.kind, flag.start, flag.end) for flag in flags]


@pytest.mark.parametrize(
    ("speech_spans", "phrase"),
    [
        ([(0, 1200)], make_phrase(" All is well.")),
        ([(0, 1900)], make_phrase(" All is well.")),  # a breath
        ([(0, 400)], make_phrase(" Yeah.", probability=0.1)),
        ([], make_phrase(" Thank you.", rejection_reason="no speech detected")),
    ],
)
def test_minor_issues_are_not_flagged(speech_spans, phrase):
    assert find_flag_spans(speech_spans, phrase) == []


def test_speech_without_words_is_flagged_as_missed():
    assert find_flag_spans([(0, 5000)], make_phrase(" All is well.")) == [("missed", 1400, 5000)]


def test_low_confidence_phrase_is_flagged_as_unsure():
    assert find_flag_spans([(0, 1200)], make_phrase(" All is well.", probability=0.2)) == [
        ("unsure", 0, 1200)
    ]


def test_removed_flag_includes_text_and_rejection_reason():
    result = make_result(
        WINDOW_SPAN, make_phrase(" Thank you.", rejection_reason="why"), make_phrase(" Bye.", 900)
    )
    [flag] = find_flags([result], make_vad([(0, 1300)]))
    assert (flag.kind, flag.reason) == ("removed", "removed “Thank you.”: why")


def test_long_removal_is_flagged_only_as_missed():
    assert find_flag_spans([(0, 1200)], make_phrase(" All is well.", rejection_reason="why")) == [
        ("missed", 0, 1200)
    ]


def test_nearby_flags_of_one_kind_are_merged():
    speech_spans = [(0, 1500), (3000, 4500), (9000, 10_500)]
    assert find_flag_spans(speech_spans) == [("missed", 0, 4500), ("missed", 9000, 10_500)]


def test_short_reply_without_words_is_flagged_as_missed():
    flags = find_flag_spans([(0, 1200), (5000, 5300)], make_phrase(" All is well."))
    assert flags == [("missed", 5000, 5300)]


def test_recovered_phrase_is_flagged_as_unsure():
    phrase = make_phrase(" All is well.", is_recovered=True)
    assert find_flag_spans([(0, 1200)], phrase) == [("unsure", 0, 1200)]


def test_song_gets_one_flag_that_suppresses_all_but_missed():
    singing_spans = ((1000, 6000), (12_000, 20_000))
    lyrics = make_phrase(" La la la.", 2000, probability=0.2)
    assert find_flag_spans([(8000, 10_000)], lyrics, singing_spans=singing_spans) == [
        ("missed", 8000, 10_000),
        ("singing", 1000, 20_000),
    ]
    assert find_flag_spans([], singing_spans=((1000, 2000),)) == []
