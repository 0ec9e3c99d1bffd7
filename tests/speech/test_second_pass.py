import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.spans import intersect_spans
from subtool.speech.second_pass import (
    merge_gap_retries,
    merge_utterance_retries,
    plan_gap_retries,
    plan_utterance_retries,
)
from tests.speech.builders import join_text, make_phrase, make_result, make_vad, seeded_settings

WINDOW_SPAN = (0, 20_000)
UNCLEAR_SPEECH = make_vad([(0, 40_000)], clear_prob=0.5, voice_prob=0.6)
FIRST_PHRASE, LAST_PHRASE = make_phrase(" One two three.", 0), make_phrase(" Eight nine.", 5000)


def test_transcribed_speech_is_not_retried():
    first_pass = [make_result(WINDOW_SPAN, FIRST_PHRASE, LAST_PHRASE)]
    speech_spans = [(0, 1500), (4900, 5800)]
    assert (
        plan_gap_retries(first_pass, speech_spans)
        == plan_utterance_retries(first_pass, speech_spans)
        == []
    )


def test_skipped_sentence_is_retried_without_context_or_prompt():
    [request] = plan_gap_retries(
        [make_result(WINDOW_SPAN, FIRST_PHRASE, LAST_PHRASE, language="fr")], [(0, 5800)]
    )
    assert request.window.source_spans == ((1200, 5000),)
    assert (request.language, request.is_retry) == ("fr", True)


def test_sentence_aligned_across_its_repetition_is_replaced_by_both():
    speech_spans = [(0, 2000), (3000, 5000), (6000, 7200)]
    misaligned = (
        make_phrase(" Say it", 0),
        make_phrase(" once more.", 4200),
        make_phrase(" Good, you did.", 6000),
    )
    first_pass = [make_result(WINDOW_SPAN, *misaligned)]
    spans = [
        request.window.owned_span for request in plan_utterance_retries(first_pass, speech_spans)
    ]
    assert spans == [(0, 2500), (2500, 5500)]
    second_pass = [
        make_result(span, make_phrase(" Say it once more.", span[0] + 500)) for span in spans
    ]
    [merged] = merge_utterance_retries(first_pass, second_pass, make_vad(speech_spans))
    assert join_text(merged.accepted_phrases) == " Say it once more." * 2 + " Good, you did."


@pytest.mark.parametrize(
    "retry_phrase",
    [
        make_phrase(" Un deux.", 0),
        make_phrase(" A b c d e.", 0, "why"),
        make_phrase(" A b c.", 0, probability=0.3),
    ],
)
def test_utterance_is_unchanged_unless_confident_retry_covers_more(retry_phrase):
    first_pass = [make_result(WINDOW_SPAN, make_phrase(" One two.", 0))]
    assert (
        merge_utterance_retries(
            first_pass,
            [make_result((0, 2500), retry_phrase)],
            make_vad([(0, 2000)], voice_prob=0.6),
        )
        == first_pass
    )


def test_speech_between_source_spans_is_not_missed():
    packed = make_result(WINDOW_SPAN)
    packed = replace(packed, window=replace(packed.window, source_spans=((0, 900), (9000, 9900))))
    assert packed.find_missed_spans([(0, 10_000)]) == [(0, 900), (9000, 9900)]


def test_rejected_phrase_is_retried_without_detected_speech():
    [request] = plan_gap_retries(
        [make_result(WINDOW_SPAN, make_phrase(" Thank you.", 9000, "why"))], []
    )
    assert request.window.source_spans == ((8600, 10_200),)


def test_short_gaps_in_one_language_share_a_window():
    spans = [(start, start + 20_000) for start in (0, 20_000, 40_000)]
    first_pass = [
        make_result(spans[0]),
        make_result(spans[1]),
        make_result(spans[2], language="de"),
    ]
    english, german = plan_gap_retries(
        first_pass, [(start + 5000, start + 6000) for start, _ in spans]
    )
    assert len(english.window.source_spans) == 2 and english.window.separator_ms
    assert german.language == "de"
    assert plan_utterance_retries(first_pass, [(5000, 6000), (9000, 9400)]) == []


@seeded_settings
@given(st.sets(st.integers(0, 86), max_size=30))
def test_retry_windows_fit_30_seconds_and_exclude_accepted_words(seconds):
    phrases = [make_phrase(" Word.", 1000 * second) for second in sorted(seconds)]
    spans = [(start, start + 29_000) for start in (0, 29_000, 58_000)]
    first_pass = [
        make_result(span, *(phrase for phrase in phrases if intersect_spans([phrase.span], span)))
        for span in spans
    ]
    for request in plan_gap_retries(first_pass, [(0, 87_000)]):
        assert 0 < request.window.duration_ms <= 30_000
        assert not any(
            intersect_spans(request.window.source_spans, phrase.span) for phrase in phrases
        )


def test_confident_phrases_are_merged_in_order_into_owning_window():
    first_pass = [
        make_result(WINDOW_SPAN, FIRST_PHRASE, LAST_PHRASE),
        make_result((20_000, 40_000)),
    ]
    second_pass = make_result(
        (0, 40_000), make_phrase(" Four.", 2000), make_phrase(" Later.", 25_000)
    )
    texts = [
        join_text(result.accepted_phrases)
        for result in merge_gap_retries(first_pass, [second_pass], UNCLEAR_SPEECH)
    ]
    assert texts == [" One two three. Four. Eight nine.", " Later."]


@pytest.mark.parametrize("options", [{"probability": 0.3}, {"rejection_reason": "why"}])
def test_low_confidence_or_rejected_retry_is_not_merged(options):
    first_pass = [make_result(WINDOW_SPAN, FIRST_PHRASE)]
    assert (
        merge_gap_retries(
            first_pass,
            [make_result(WINDOW_SPAN, make_phrase(" Four.", 2000, **options))],
            UNCLEAR_SPEECH,
        )
        == first_pass
    )


@pytest.mark.parametrize(
    ("text", "is_conclusive", "is_restored"),
    [(" thank you", False, True), (" Thank you.", True, False), (" Goodbye now.", False, False)],
)
def test_matching_retry_cancels_inconclusive_rejection(text, is_conclusive, is_restored):
    first_pass = make_result(WINDOW_SPAN, make_phrase(" Thank you.", 2000, "why"))
    [merged] = merge_gap_retries(
        [first_pass],
        [make_result(WINDOW_SPAN, make_phrase(text, 2100, "why", is_conclusive))],
        UNCLEAR_SPEECH,
    )
    assert (join_text(merged.accepted_phrases), merged.rejected_phrases) == (
        (text, []) if is_restored else ("", first_pass.rejected_phrases)
    )


def test_words_in_window_overlap_are_not_duplicated():
    before = make_result((0, 21_000))
    before = replace(before, window=replace(before.window, owned_span=WINDOW_SPAN))
    after = make_result((20_000, 40_000), make_phrase(" the harbour.", 20_000))
    merged = merge_gap_retries(
        [before, after],
        [make_result((0, 40_000), make_phrase(" We left the", 19_200))],
        UNCLEAR_SPEECH,
    )
    assert (
        "".join(join_text(result.accepted_phrases) for result in merged) == " We left the harbour."
    )


def test_doubtful_retry_is_merged_where_there_is_certainly_a_voice():
    retry = make_result(WINDOW_SPAN, make_phrase(" Four five.", 2000, probability=0.3))
    vad = make_vad([(0, 3000)], clear_prob=0.1, voice_prob=0.9)
    [merged] = merge_gap_retries([make_result(WINDOW_SPAN, FIRST_PHRASE)], [retry], vad)
    assert join_text(merged.accepted_phrases) == " One two three. Four five."


def test_vocalization_is_not_recovered():
    retry = make_result(WINDOW_SPAN, make_phrase(" a a aaa", 2000))
    first_pass = [make_result(WINDOW_SPAN, FIRST_PHRASE)]
    assert merge_gap_retries(first_pass, [retry], UNCLEAR_SPEECH) == first_pass


def test_long_gap_is_retried_alone():
    speech_spans = [(1000, 2000), (5000, 9000), (12_000, 13_000)]
    first_pass = make_result(WINDOW_SPAN, make_phrase(" A.", 3000), make_phrase(" B.", 10_000))
    packed, single = plan_gap_retries([first_pass], speech_spans)
    assert packed.window.source_spans == ((600, 2400), (11_600, 13_400))
    assert single.window.source_spans == ((4600, 9400),)


@pytest.mark.parametrize(
    ("text", "start", "probability", "expected"),
    [
        (" We concede.", 1400, 0.6, ""),
        (" Once more.", 1400, 0.9, " Once more"),
        (" see so much at", 1200, 0.9, " so much"),
    ],
)
def test_retry_within_a_sentence_neither_ends_it_nor_doubles_a_word(
    text, start, probability, expected
):
    first_pass = make_result(
        WINDOW_SPAN, make_phrase(" We can see"), make_phrase(" at last.", 2800)
    )
    retry = make_result(WINDOW_SPAN, make_phrase(text, start, probability=probability))
    [merged] = merge_gap_retries([first_pass], [retry], UNCLEAR_SPEECH)
    assert join_text(merged.accepted_phrases) == f" We can see{expected} at last."
