"""Assembly of a recording's window results into a document."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from msgspec.structs import replace

from subtool.document import Document, Flag, Passage, Removal, Span, Word
from subtool.languages import (
    UNKNOWN_LANGUAGE,
    from_whisper_code,
    get_language_name,
    to_whisper_code,
)
from subtool.spans import get_duration, get_midpoint, intersect_spans, merge_spans, subtract_spans
from subtool.speech.calibration import calibrate_words
from subtool.speech.flags import find_flags
from subtool.speech.glossary import apply_glossary
from subtool.speech.sentence_repair import capitalize_word, repair_sentences
from subtool.speech.speaker_changes import mark_speaker_changes
from subtool.speech.text import join_texts, normalize_text
from subtool.speech.vad import VoiceActivity
from subtool.speech.window_transcriber import WindowResult, WindowTranscriber
from subtool.speech.word_timestamps import TimedWord
from subtool.text_segmentation import UNSPACED_LETTER

CHINESE_LANGUAGES = {"zh", "yue"}
# OpenCC configurations that convert to Traditional Chinese, by BCP 47 subtag.
TRADITIONAL_CONFIGS = {"Hant": "s2tw", "TW": "s2tw", "HK": "s2hk", "MO": "s2hk"}
FULL_WIDTH_TABLE = str.maketrans(",?!:;", "，？！：；")
HALF_WIDTH_PUNCTUATION = re.compile(r"[?!;]|(?<!\d)[,:]|[,:](?!\d)")  # except in 1,000 or 10:30
FULL_WIDTH_PUNCTUATION = re.compile("[\u3000-\u303f\uff00-\uffef]")


def assemble_document(
    results: Sequence[WindowResult], window_transcriber: WindowTranscriber
) -> Document:
    """Combine the per-window transcripts `results` into one document, with review flags.

    The main language is the requested one, or else the one with the most transcribed speech.
    """
    request, vad = window_transcriber.request, window_transcriber.vad
    timed_words, boundary_starts = _concatenate_words(results)
    main_language = _select_main_language(results)
    main_tag = from_whisper_code(main_language)
    if request.language and timed_words:
        main_language, main_tag = to_whisper_code(request.language), request.language
    tagged_words, passages, flags = list[TimedWord](), [], find_flags(results, vad)
    for language, group in groupby(timed_words, key=lambda word: word.language):
        tag = main_tag if language == main_language else from_whisper_code(language)
        word_tag = "" if language == main_language else tag
        passage_words = [replace(word, language=word_tag) for word in group]
        passages.append(passage := Passage(passage_words[0].start, passage_words[-1].end, tag))
        if language in CHINESE_LANGUAGES and not request.translate:
            passage_words = _convert_chinese_script(passage_words, tag)
        if language != main_language:
            reason = f"spoken in {get_language_name(tag)}"
            flags.append(Flag(passage.start, passage.end, "language", reason))
        tagged_words += passage_words
    tokenizer = window_transcriber.tokenizer
    tagged_words = apply_glossary(_fix_spacing(tagged_words), request.glossary, tokenizer)
    words = calibrate_words(tagged_words, vad, request.translate and main_language != "en")
    text_language = "en" if request.translate and words else main_tag
    words = mark_speaker_changes(words, vad.speakers)
    words = repair_sentences(words, boundary_starts, text_language, tokenizer)
    if words and not request.span:
        words[0] = capitalize_word(words[0], text_language)
    return Document(
        language=text_language,
        spoken_language=main_tag,
        duration=vad.duration_ms,
        words=tuple(words),
        speech=_select_speech_spans(vad, words),
        passages=tuple(passages),
        flags=tuple(sorted(flags, key=lambda flag: flag.start)),
        removals=tuple(
            Removal(
                tuple(Word(w.text, w.start, w.end, w.probability) for w in phrase.words),
                phrase.rejection_reason,
            )
            for result in results
            for phrase in result.rejected_phrases
        ),
    )


def _select_main_language(results: Sequence[WindowResult]) -> str:
    durations = Counter[str]()
    for phrase in (phrase for result in results for phrase in result.accepted_phrases):
        durations[phrase.words[0].language] += get_duration(phrase.span)
    return max(durations, key=durations.__getitem__, default=UNKNOWN_LANGUAGE)


def _concatenate_words(results: Sequence[WindowResult]) -> tuple[list[TimedWord], set[int]]:
    """Return (the accepted words, without overlaps; starts of those decoded apart from the last).

    A word that two overlapping windows both own is kept once.
    """
    words, boundary_starts = list[TimedWord](), set[int]()
    for result in results:
        # A second-pass phrase may have words on both sides of a first-pass word.
        for index, word in enumerate(sorted(result.accepted_words, key=lambda word: word.start)):
            if not words:
                words.append(word)
                continue
            previous = words[-1]
            is_same_text = normalize_text(previous.text) == normalize_text(word.text)
            if not index and is_same_text and word.start < get_midpoint(previous):
                continue
            start = max(word.start, previous.end)
            words.append(replace(word, start=start, end=max(word.end, start)))
            if not index or word.is_recovered != previous.is_recovered:
                boundary_starts.add(start)
    return words, boundary_starts


def _select_speech_spans(vad: VoiceActivity, words: Sequence[Word]) -> tuple[Span, ...]:
    """Return the probable speech, and the doubtful speech in which there are `words`."""
    word_spans = merge_spans((word.start, word.end) for word in words)
    doubtful_spans = subtract_spans(vad.speech_spans, vad.probable_spans)
    confirmed_spans = [span for span in doubtful_spans if intersect_spans(word_spans, span)]
    return tuple(merge_spans([*vad.probable_spans, *confirmed_spans]))


def _fix_spacing(words: Sequence[TimedWord]) -> list[TimedWord]:
    return list(words[:1]) + [
        replace(word, text=_fix_leading_space(previous.text, word.text))
        for previous, word in pairwise(words)
    ]


def _fix_leading_space(previous_text: str, text: str) -> str:
    """Return `text` with a leading space if its writing system needs one after `previous_text`.

    Whisper starts a window with or without a space, regardless of the writing system.
    """
    if text[0] == " ":
        # Thai is excluded, because it uses a space as punctuation.
        is_han_or_kana = UNSPACED_LETTER.match(text[1]) and text[1] >= "\u3000"
        return text[1:] if is_han_or_kana and not previous_text[-1].isascii() else text
    joined = previous_text + text
    is_unspaced = UNSPACED_LETTER.search(joined) or FULL_WIDTH_PUNCTUATION.search(joined)
    return text if is_unspaced else f" {text}"


def _convert_chinese_script(words: list[TimedWord], tag: str) -> list[TimedWord]:
    """Return `words` in Simplified Chinese, or Traditional if the BCP 47 `tag` implies it.

    Punctuation becomes full-width. Words are converted together, as the mapping depends on context.
    """
    from opencc import OpenCC

    text = OpenCC("t2s").convert(join_texts(words))
    subtags = [subtag for subtag in tag.split("-") if subtag in TRADITIONAL_CONFIGS]
    if subtags and "Hans" not in tag:
        text = OpenCC(TRADITIONAL_CONFIGS[subtags[-1]]).convert(text)
    converted, offset = [], 0
    for word in words:
        word_text = text[offset : offset + len(word.text)]
        offset += len(word.text)
        if UNSPACED_LETTER.search(word_text):
            word_text = HALF_WIDTH_PUNCTUATION.sub(
                lambda match: match[0].translate(FULL_WIDTH_TABLE), word_text
            )
        converted.append(replace(word, text=word_text))
    return converted
