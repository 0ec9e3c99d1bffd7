import pytest
from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.layout import lay_out_cues
from subtool.captions.words import interpolate_word_times
from subtool.document import Cue, Document, Markup, Word
from subtool.errors import SubtoolError
from subtool.preset import load_preset

DEFAULT_PRESET = load_preset()
NETFLIX_PRESET = load_preset("netflix")


def make_document(*utterances, **fields):
    """Return an English 25 fps document from `utterances` of (start, end, text)."""
    words = [
        word
        for start, end, text in utterances
        for word in interpolate_word_times(f" {text}", (start, end))
    ]
    return replace(Document("en", "en", frame_rate=(25, 1), words=tuple(words)), **fields)


def lay_out_texts(document, preset=DEFAULT_PRESET):
    return [cue.text for cue in lay_out_cues(document, preset).cues]


def lay_out_spans(document, preset=DEFAULT_PRESET):
    return [(cue.start, cue.end) for cue in lay_out_cues(document, preset).cues]


def test_empty_document_produces_no_cues():
    assert lay_out_cues(Document(), DEFAULT_PRESET) == Document()


def test_cues_break_at_sentence_and_clause_ends():
    text = (
        "Nobody spoke. When the ferry finally left the harbour at midnight, "
        "we stood at the rail and watched the lights of the town."
    )
    assert lay_out_texts(make_document((0, 8500, text))) == [
        "Nobody spoke.",
        "When the ferry finally left\nthe harbour at midnight,",
        "we stood at the rail\nand watched the lights of the town.",
    ]


def test_unpunctuated_speech_breaks_at_pauses():
    document = make_document(
        (0, 2000, "we went down there early"), (3200, 5000, "nobody had turned up yet")
    )
    assert lay_out_texts(document) == ["we went down there early", "nobody had turned up yet"]


def test_utterance_below_min_duration_merges_with_next():
    assert lay_out_texts(make_document((0, 250, "No."), (300, 1800, "Leave it there."))) == [
        "No. Leave it there."
    ]


def test_hyphenated_word_is_not_split():
    subwords = [
        " It",
        " was",
        " a",
        " truly",
        " very",
        " well",
        "-known",
        " story",
        " here",
        " once.",
    ]
    words = tuple(Word(text, 300 * index, 300 * index + 300) for index, text in enumerate(subwords))
    assert any("well-known" in text for text in lay_out_texts(Document("en", words=words)))


def test_language_change_starts_new_cue():
    document = make_document((0, 1500, "and so he told me"), (1500, 3000, "das ist mir ganz egal"))
    words = [replace(word, language="de" * (word.start >= 1500)) for word in document.words]
    assert lay_out_texts(replace(document, words=tuple(words))) == [
        "and so he told me",
        "das ist mir ganz egal",
    ]


def test_shorts_preset_limits_words_per_cue():
    cues = lay_out_texts(
        make_document((0, 3000, "Here is the trick: never look at the camera.")),
        load_preset("shorts"),
    )
    assert cues == ["Here is the trick:", "never look", "at the camera."]


def test_cue_starts_on_speech_frame_and_ends_after_lead_out():
    assert lay_out_spans(make_document((1010, 2400, "Good evening."))) == [(1000, 2880)]


def test_short_gap_is_reduced_to_min_gap():
    assert lay_out_spans(make_document((0, 1600, "Good evening."), (2400, 4000, "Take a seat.")))[
        0
    ] == (0, 2320)


def test_cue_end_is_extended_to_reading_time():
    assert lay_out_spans(make_document((0, 800, "Absolutely nothing happened afterwards."))) == [
        (0, 1960)
    ]


def test_last_cue_end_is_clamped_to_media_duration():
    assert lay_out_spans(make_document((1000, 2400, "Good evening."), duration=2520)) == [
        (1000, 2520)
    ]


def test_cue_starts_shift_to_meet_reading_speed():
    text = "Everything that we had brought along was lying at the bottom of the river."
    document = lay_out_cues(make_document((1000, 4500, text), (4600, 9000, text)), DEFAULT_PRESET)
    assert check_document(document, DEFAULT_PRESET) == []
    assert [cue.start for cue in document.cues] == [920, 4680]


def test_unreachable_reading_speed_is_reported_without_shifting_starts():
    text = "Everything that we had brought along was lying at the bottom of the river."
    document = lay_out_cues(make_document((1000, 3000, text), (3000, 8000, text)), DEFAULT_PRESET)
    assert [
        (violation.rule, violation.cue_index)
        for violation in check_document(document, DEFAULT_PRESET)
    ] == [("reading-speed", 0)]
    assert [cue.start for cue in document.cues] == [1000, 3000]


def test_overlong_word_is_kept_and_reported():
    document = lay_out_cues(make_document((0, 5000, f"Visit {'w' * 50} today.")), DEFAULT_PRESET)
    assert "w" * 50 in "\n".join(cue.text for cue in document.cues).split("\n")
    assert [violation.rule for violation in check_document(document, DEFAULT_PRESET)] == [
        "line-length"
    ]


@pytest.mark.parametrize(
    ("shot_change", "expected"),
    [
        (1680, (1680, 4480)),  # speech starts just after the shot change
        (2160, (2160, 4480)),  # speech starts just before it
        (2400, (1920, 4480)),  # speech starts too early to delay the cue to it
        (4200, (2000, 4120)),  # the lead-out would cross it
        (4800, (2000, 4720)),  # the lead-out would end just before it
        (3720, (2000, 4480)),  # speech crosses it, so the cue ends at least the margin after it
    ],
)
def test_cue_edges_snap_to_shot_change_or_keep_margin(shot_change, expected):
    document = make_document((2000, 4000, "Good evening to you."), shot_changes=(shot_change,))
    assert lay_out_spans(document, NETFLIX_PRESET) == [expected]
    assert check_document(lay_out_cues(document, NETFLIX_PRESET), NETFLIX_PRESET) == []
    assert lay_out_spans(document, DEFAULT_PRESET) == [(2000, 4480)]


def test_edited_cue_replaces_words_in_its_span():
    edited = Cue(2000, 3500, "Sit down.", edited=True)
    document = make_document(
        (0, 1900, "Good evening."), (2000, 3400, "Take a seat."), cues=(edited,)
    )
    first, second = lay_out_cues(document, DEFAULT_PRESET).cues
    assert (first.text, first.end, second) == ("Good evening.", 1920, edited)


def test_reflow_preserves_valid_cues_and_styles():
    sign = Markup(7, "", "line:0", "Harbour office")
    cues = (
        Cue(1000, 3000, "- Are you coming?\n- In a minute."),
        Cue(3200, 4200, "Hurry,"),
        Cue(4300, 5500, "she thought.", italic=True),
        Cue(7000, 9000, "Harbour office", top=True, markup=sign),
    )
    result = lay_out_cues(
        Document("en", cues=cues), load_preset(overrides=["layout.close_gaps_under=0"])
    )
    assert tuple(replace(cue, words=()) for cue in result.cues) == cues


def test_reflow_does_not_split_valid_cue_at_interpolated_time():
    cue = Cue(1000, 6000, "Daryl will lead them away.\nTwenty miles down the road.")
    assert lay_out_texts(Document("en", cues=(cue,))) == [cue.text]


def test_reflow_does_not_merge_unpunctuated_title_with_next_cue():
    cues = Cue(1000, 1900, "The harbour"), Cue(1950, 3500, "Everything is safe.")
    assert lay_out_texts(Document("en", cues=cues)) == ["The harbour", "Everything is safe."]


def test_reflow_makes_simultaneous_cues_consecutive():
    cues = Cue(1000, 7000, "But how is it proved?"), Cue(1000, 7000, "Like this.")
    assert lay_out_spans(Document("en", cues=cues)) == [(1000, 3910), (4000, 7000)]


def test_reflow_refuses_text_above_size_limit():
    with pytest.raises(SubtoolError, match="limit for layout is 4 MB"):
        lay_out_cues(Document("en", cues=(Cue(0, 1000, "word " * 10**6),)), DEFAULT_PRESET)


def test_reflow_does_not_copy_huge_markup_to_every_cue():
    text = "We stood at the rail. " * 500
    cue = Cue(0, 900_000, text, italic=True, markup=Markup(1, (0, 900_000), f"<i>{text}</i>"))
    cues = lay_out_cues(Document("en", cues=(cue,)), DEFAULT_PRESET).cues
    assert {(cue.markup, cue.italic) for cue in cues} == {(None, True)}


def test_reflow_splits_long_cue_within_its_span():
    text = "When the ferry finally left the harbour at midnight, we stood at the rail and watched."
    cues = lay_out_cues(Document(cues=(Cue(1000, 9000, text, italic=True),)), DEFAULT_PRESET).cues
    assert [cue.text.split()[0] for cue in cues] == ["When", "we"]
    assert (cues[0].start, cues[1].end, cues[1].italic) == (1000, 9000, True)
