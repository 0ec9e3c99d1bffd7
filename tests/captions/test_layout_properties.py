"""Property tests of layout invariants. Limits are also verified independently of `Checker`."""

from fractions import Fraction
from functools import cache
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.captions import layout
from subtool.captions.checks import check_document
from subtool.captions.layout import lay_out_cues
from subtool.captions.lines import break_lines
from subtool.captions.text_metrics import count_words, measure_width
from subtool.document import Cue, Document, Word
from subtool.preset import list_preset_names, load_preset
from subtool.text_segmentation import SECOND_SPEAKER

VOCABULARY = {
    "en": [
        *(
            f" {word}"
            for word in [
                "the",
                "of",
                "and",
                "I",
                "we",
                "said",
                "harbour",
                "extraordinary",
                "Dr.",
                "12",
                "-",
                '"',
                "♪",
            ]
        ),
        *(
            " yes.",
            " well,",
            " why?",
            "-known",
            "%",
            " ago—",
            " two words",
            " ",
            "",
            " " + "x" * 50,
        ),
    ],
    "fr": [" le", " bateau", " «", " »", " ?", " !", " l'eau", " est", " loin.", "\u00a0:"],
    "ja": [*"私はの学校へ行きましたっー。、「」", "です", " Tokyo", "あ" * 30],
    "zh": [*"我们的图书馆很大，。", " 15", "因为"],
    "th": ["ผม", "ไป", "โรง", "เรียน", "เ", "ร็", "ว", " ครับ"],
    "ko": [" 저는", " 학교에", " 갑니다.", " 그", " 것이"],
    "ar": [" مَرْحَبًا", " بالعالم؟", " هذا،", " 2024"],
}
FRAME_RATES = [None, (24000, 1001), (24, 1), (25, 1), (30000, 1001), (60, 1), (1, 1)]
PRESETS = st.sampled_from(list_preset_names()).map(cache(load_preset))
BEST_EFFORT_RULES = {
    "reading-speed",
    "words-per-minute",
    "shot-change",
    "line-length",
    "word-count",
}
property_settings = settings(max_examples=80, derandomize=True, deadline=None, database=None)


@st.composite
def draw_document(draw):
    language = draw(st.sampled_from(list(VOCABULARY)))
    word_specs = st.tuples(
        st.sampled_from(VOCABULARY[language]),
        st.sampled_from([0, 0, 0, 0, -30, 40, 350, 700, 2500, 30_000]),
        st.sampled_from([0, 20, 137, 200, 310, 600, 9000]),
    )
    words, time = [], 0
    for text, pause, duration in draw(
        st.lists(word_specs, min_size=draw(st.sampled_from([1, 30])), max_size=70)
    ):
        start = max(time + pause, words[-1].start if words else 0)
        words.append(Word(text, start, time := start + duration))
    return Document(
        language=language,
        duration=draw(st.sampled_from([0, time, time + 5000])),
        frame_rate=draw(st.sampled_from(FRAME_RATES)),
        words=tuple(words),
        shot_changes=tuple(sorted(draw(st.sets(st.integers(0, time + 1), max_size=8)))),
    )


def join_without_whitespace(items):
    return "".join("".join(item.text for item in items).split())


def assert_limits_met(document, preset, precision_ms=1):
    rules = preset.layout.resolve_for_language(document.language)
    spans = [
        [(time + precision_ms // 2) // precision_ms * precision_ms for time in (cue.start, cue.end)]
        for cue in document.cues
    ]
    for cue, (start, end) in zip(document.cues, spans, strict=True):
        lines = cue.text.split("\n")
        assert start >= 0
        assert rules.min_duration * 1000 <= end - start <= rules.max_duration * 1000
        assert len(lines) <= rules.max_lines
        for line in lines:
            assert line == line.strip() != ""
            is_too_long = measure_width(line, document.language) > rules.line_length
            assert not is_too_long or len(line.split()) == 1
        if rules.max_words and len(cue.words) > 1:
            assert count_words(cue.text, document.language) <= rules.max_words
    fps = document.fps if document.fps and document.fps > 10 else 24
    for (_, end), (start, _) in pairwise(spans):
        assert start >= end
        assert round((start - end) * fps / 1000) >= rules.min_gap_frames


@property_settings
@given(draw_document(), PRESETS)
def test_every_word_is_kept_in_order_and_every_limit_is_met(document, preset):
    result = lay_out_cues(document, preset)
    assert join_without_whitespace(result.cues) == join_without_whitespace(document.words)
    assert all(
        join_without_whitespace([cue]) == join_without_whitespace(cue.words) for cue in result.cues
    )
    assert_limits_met(result, preset)
    assert_limits_met(result, preset, precision_ms=10)
    assert {violation.rule for violation in check_document(result, preset)} <= BEST_EFFORT_RULES


@property_settings
@given(draw_document(), PRESETS)
def test_cue_times_are_on_frame_boundaries(document, preset):
    rate = document.fps if document.fps and document.fps > 10 else Fraction(100)
    for cue in lay_out_cues(document, preset).cues:
        for time in (cue.start, cue.end):
            assert abs(time - round(time * rate / 1000) * 1000 / rate) <= 0.5001


@property_settings
@given(draw_document(), PRESETS, PRESETS, st.randoms(use_true_random=False))
def test_checked_cues_are_unchanged_by_layout_with_another_preset(
    document, first_preset, second_preset, random
):
    cues = [
        replace(cue, checked=random.random() < 0.4)
        for cue in lay_out_cues(document, first_preset).cues
    ]
    result = lay_out_cues(replace(document, cues=tuple(cues)), second_preset)
    assert [cue for cue in result.cues if cue.checked] == [cue for cue in cues if cue.checked]
    assert join_without_whitespace(result.cues) == join_without_whitespace(document.words)
    assert all(cue.start < cue.end for cue in result.cues)
    assert all(cue.end <= following.start for cue, following in pairwise(result.cues))


@property_settings
@given(
    st.lists(
        st.builds(
            Cue,
            start=st.integers(0, 30_000),
            end=st.integers(0, 30_000),
            text=st.text('ab .,-—\n"日本。 \u00a0\u200f', max_size=90),
            italic=st.booleans(),
        ),
        max_size=8,
    ),
    PRESETS,
)
def test_reflow_of_arbitrary_cues_preserves_text_and_meets_hard_limits(cues, preset):
    cues.sort(key=lambda cue: cue.start)
    result = lay_out_cues(Document(language="en", cues=tuple(cues)), preset)
    # A dialogue that is divided among cues loses its dashes.
    has_dialogue = any(SECOND_SPEAKER.search(cue.text) for cue in cues)
    table = str.maketrans("", "", "-—" * has_dialogue)
    actual, expected = (join_without_whitespace(each) for each in (result.cues, cues))
    assert actual.translate(table) == expected.translate(table)
    assert {violation.rule for violation in check_document(result, preset)} <= BEST_EFFORT_RULES


@settings(property_settings, max_examples=20)
@given(draw_document(), PRESETS)
def test_block_size_does_not_change_layout(document, preset):
    expected, original_block_words = lay_out_cues(document, preset), layout.BLOCK_WORDS
    layout.BLOCK_WORDS = 7
    try:
        assert lay_out_cues(document, preset) == expected
    finally:
        layout.BLOCK_WORDS = original_block_words


@property_settings
@given(st.text(max_size=120), PRESETS, st.sampled_from(list(VOCABULARY)))
def test_break_lines_changes_only_whitespace(text, preset, language):
    rules = preset.layout.resolve_for_language(language)
    result = break_lines(text, language, rules)
    assert "".join(result.split()) == "".join(text.split())
    assert result.count("\n") < rules.max_lines
