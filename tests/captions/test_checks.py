import pytest

from subtool.captions.checks import check_document
from subtool.document import Cue, Document, Origin
from subtool.preset import load_preset


def find_violations(*cues, preset="default", language="en", **fields):
    document = Document(language, cues=tuple(Cue(*cue) for cue in cues), **fields)
    return [
        (violation.rule, violation.cue_index, violation.value, violation.limit)
        for violation in check_document(document, load_preset(preset))
    ]


def test_cues_exactly_at_the_limits_pass():
    assert (
        find_violations(
            (0, 833, "Yes."), (916, 7916, "x" * 42), (8000, 10_000, "y" * 20 + "\n" + "y" * 20)
        )
        == []
    )


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        ((0, 5000, "x" * 43), ("line-length", 0, 43, 42)),
        ((0, 5000, "a\nb\nc"), ("line-count", 0, 3, 2)),
        ((0, 832, "Yes."), ("min-duration", 0, 0.832, 0.833)),
        ((900, 400, "Yes."), ("min-duration", 0, -0.5, 0.833)),
        ((0, 7001, "Yes."), ("max-duration", 0, 7.001, 7)),
        ((0, 1997, "x" * 40), ("reading-speed", 0, 20.1, 20)),
        ((0, 2000, " "), ("empty", 0, 0, 1)),
    ],
)
def test_value_just_past_limit_is_violation(cue, expected):
    assert find_violations(cue) == [expected]


def test_min_gap_uses_video_frame_rate():
    cues = (0, 1000, "Yes."), (1067, 2500, "No.")
    assert find_violations(*cues, frame_rate=(24, 1)) == [("min-gap", 0, 67, 83)]
    assert find_violations(*cues, frame_rate=(30, 1)) == find_violations(*cues) == []


def test_overlap_is_not_also_reported_as_min_gap():
    assert find_violations((0, 2000, "Yes."), (1500, 3000, "No.")) == [("overlap", 0, 500, 0)]


def test_ass_centisecond_rounding_is_tolerated():
    assert find_violations((0, 830, "Yes."), origin=Origin("ass")) == []
    assert find_violations((0, 820, "Yes."), origin=Origin("ass")) == [
        ("min-duration", 0, 0.82, 0.833)
    ]


def test_undetermined_language_uses_limits_of_guessed_language():
    assert (
        find_violations((0, 2000, "It is one of the best that I have had."), language="und") == []
    )
    assert find_violations((0, 7000, "あ" * 14), preset="netflix", language="und") == [
        ("line-length", 0, 14, 13)
    ]


def test_word_rate_and_word_count_violations_are_reported():
    cue = (0, 1500, "a b c d e")
    assert find_violations(cue, preset="bbc") == [("words-per-minute", 0, 200, 180)]
    assert find_violations(cue, preset="shorts") == [("word-count", 0, 5, 4)]


def test_shot_changes_are_checked_only_if_preset_enables_them():
    video = {"frame_rate": (25, 1), "shot_changes": (1000, 4000)}
    assert find_violations((1200, 3800, "Yes."), **video) == []
    assert find_violations((1000, 3920, "Yes."), preset="netflix", **video) == []
    assert find_violations((1200, 3800, "Yes."), preset="netflix", **video) == [
        ("shot-change", 0, 200, 480),
        ("shot-change", 0, -200, 480),
    ]
