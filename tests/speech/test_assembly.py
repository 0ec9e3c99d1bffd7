import pytest

from subtool.document import Passage, Removal, Word
from subtool.speech.assembly import assemble_document
from subtool.speech.request import TranscriptionRequest
from subtool.speech.window_transcriber import WindowTranscriber
from tests.speech.builders import join_text, make_phrase, make_result, make_vad

FIRST_SPAN, SECOND_SPAN = (0, 10_000), (10_000, 20_000)


@pytest.fixture
def assembler(tokenizer):
    def assemble_results(*results, **options):
        return assemble_document(
            results,
            WindowTranscriber(
                TranscriptionRequest(None, **options), make_vad([], 20_000), tokenizer
            ),
        )

    return assemble_results


@pytest.fixture
def bilingual_results():
    return (
        make_result(FIRST_SPAN, make_phrase(" Bonjour."), language="fr"),
        make_result(SECOND_SPAN, make_phrase(" Guten Tag zusammen.", 10_000), language="de"),
    )


def test_rejected_phrases_become_removals_and_leave_language_unknown(assembler):
    hallucination = make_phrase(" Thank you.", rejection_reason="why")
    document = assembler(make_result(FIRST_SPAN, hallucination), language="en", translate=True)
    assert (document.language, document.words, document.passages) == ("und", (), ())
    words = Word(" Thank", 0, 400, 0.9), Word(" you.", 400, 800, 0.9)
    assert document.removals == (Removal(words, "why"),)


def test_document_language_is_the_one_with_most_speech(assembler, bilingual_results):
    document = assembler(*bilingual_results)
    assert document.language == document.spoken_language == "de"
    assert document.passages == (Passage(0, 400, "fr"), Passage(10_000, 11_200, "de"))
    assert [word.language for word in document.words] == ["fr", "", "", ""]
    assert [(flag.kind, flag.reason) for flag in document.flags] == [
        ("language", "spoken in French")
    ]


def test_requested_language_is_main_and_keeps_its_region(assembler, bilingual_results):
    document = assembler(*bilingual_results, language="fr-CA", is_multilingual=True)
    assert [passage.language for passage in document.passages] == ["fr-CA", "de"]
    assert document.language == "fr-CA"


def test_translation_is_english_and_keeps_spoken_language(assembler, bilingual_results):
    document = assembler(*bilingual_results, translate=True)
    assert (document.language, document.spoken_language) == ("en", "de")


def test_words_of_overlapping_windows_do_not_overlap(assembler):
    words = assembler(
        make_result(FIRST_SPAN, make_phrase(" one", 9700)),
        make_result(SECOND_SPAN, make_phrase(" two", 9900)),
    ).words
    assert [(word.start, word.end) for word in words] == [(9700, 10_100), (10_100, 10_300)]


@pytest.mark.parametrize(
    ("start", "expected"), [(9820, " Which were"), (10_200, " Which which were")]
)
def test_word_that_both_overlapping_windows_own_is_kept_once(start, expected, assembler):
    first = make_result(FIRST_SPAN, make_phrase(" which", 9790))
    second = make_result(SECOND_SPAN, make_phrase(" which were", start))
    assert join_text(assembler(first, second).words) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (" It ends.", "Then more.", " It ends. Then more."),
        (" 끝입니다.", "그리고", " 끝입니다. 그리고"),
        ("終わり。", " そして", "終わり。そして"),
        ("終わり。", "OK", "終わり。OK"),
        ("จบแล้ว", " ต่อไป", "จบแล้ว ต่อไป"),
    ],
)
def test_spacing_between_windows_follows_writing_system(before, after, expected, assembler):
    document = assembler(
        make_result(FIRST_SPAN, make_phrase(before)),
        make_result(SECOND_SPAN, make_phrase(after, 10_000)),
    )
    assert join_text(document.words) == expected


@pytest.mark.parametrize(
    ("tag", "text"),
    [
        (None, "头发很长，后来发现1,000个10:30吗？"),
        ("zh-Hans-HK", "头发很长，后来发现1,000个10:30吗？"),
        ("zh-Hant", "頭髮很長，後來發現1,000個10:30嗎？"),
        ("zh-TW", "頭髮很長，後來發現1,000個10:30嗎？"),
        ("zh-Hant-HK", "頭髮很長，後來發現1,000個10:30嗎？"),
    ],
)
def test_chinese_is_converted_to_one_script(tag, text, assembler):
    mixed = make_phrase("头|发|很|長,|後|来|发|現1,000|个10:30|嗎?")
    document = assembler(make_result(FIRST_SPAN, mixed, language="zh"), language=tag)
    assert join_text(document.words) == text and len(document.words) == len(mixed.words)


def test_japanese_characters_are_not_converted(assembler):
    assert (
        join_text(assembler(make_result(FIRST_SPAN, make_phrase("後|時間"), language="ja")).words)
        == "後時間"
    )
