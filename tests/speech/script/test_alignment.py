"""Script matching, interpolation and mismatch flags, on synthetic transcripts."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.document import Document, Word
from subtool.spans import merge_spans
from subtool.speech.script.anchors import find_anchors
from subtool.speech.script.interpolation import ScriptInterpolator
from subtool.speech.script.matching import match_characters
from subtool.speech.script.mismatches import build_script_document
from subtool.speech.script_parser import parse_script

BEFORE, AFTER = "The harbour was quiet that morning.", "Nobody had seen the captain leave."


def make_transcript(*lines):
    """Return a transcript of `lines`. A number in `lines` inserts that many seconds of music."""
    words, time_ms = [], 0
    for line in lines:
        time_ms += 500 if isinstance(line, str) else line * 1000
        for word in parse_script(line) if isinstance(line, str) else ():
            words.append(
                Word(word.text, time_ms, time_ms := time_ms + 70 * len(word.text.strip().encode()))
            )
    speech = merge_spans((word.start, word.end) for word in words)
    return Document(duration=time_ms + 500, words=tuple(words), speech=tuple(speech))


def align_text(text, transcript):
    script = parse_script(text)
    anchors = find_anchors(script, transcript.words)
    return build_script_document(
        transcript,
        script,
        anchors,
        ScriptInterpolator(script, anchors, transcript).interpolate_times(),
    )


def join_text(words):
    return "".join(word.text for word in words).strip()


def get_mismatches(document):
    kinds = [flag.kind for flag in document.flags]
    return list(
        zip(kinds, (join_text(removal.words) for removal in document.removals), strict=True)
    )


def generate_sentences(count, seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(3000)]
    return [" ".join(rng.choices(words, k=9)).capitalize() + "." for _ in range(count)]


def test_script_spelling_gets_transcript_times():
    transcript = make_transcript("the harbor was quiet in eighteen fifty one mister Jones said")
    aligned = align_text("The harbour was quiet in 1851, Mr. Jones said.", transcript)
    assert join_text(aligned.words) == "The harbour was quiet in 1851, Mr. Jones said."
    assert [word.start for word in aligned.words[:5]] == [
        word.start for word in transcript.words[:5]
    ]
    assert aligned.words[-2].start == transcript.words[-2].start
    assert not aligned.flags


def test_missed_words_stay_with_their_sentence_across_music():
    transcript = make_transcript("The harbour was quiet that", 60, "had seen the captain leave.")
    aligned = align_text(f"{BEFORE} {AFTER}", transcript)
    morning, nobody = aligned.words[5:7]
    assert morning.end < 4000 and nobody.start > 60_000
    assert not aligned.flags


@pytest.mark.parametrize(
    "line",
    [
        "This one was cut in the edit.",
        "Nobody had seen the cook.",
        "[Gulls cry]",
        "MARGARET:",
        "Yes.",
    ],
)
def test_unspoken_line_becomes_a_removal(line):
    transcript = make_transcript(BEFORE, 20, AFTER)
    aligned = align_text(f"{BEFORE}\n{line}\n{AFTER}", transcript)
    assert aligned.words == transcript.words
    assert get_mismatches(aligned) == [("unspoken", line)]
    assert aligned.flags[0].reason.startswith("script line 2 not spoken")


def test_skipped_clause_is_flagged_as_unspoken():
    clause = "as it had been every day since the storm,"
    aligned = align_text(f"The harbour was quiet, {clause} that morning.", make_transcript(BEFORE))
    assert get_mismatches(aligned) == [("unspoken", clause)]


@pytest.mark.parametrize("ad_lib", ["Sorry, let me find my place.", "Nobody had seen the"])
def test_ad_lib_becomes_a_removal(ad_lib):
    transcript = make_transcript(BEFORE, ad_lib, AFTER)
    aligned = align_text(f"{BEFORE} {AFTER}", transcript)
    assert aligned.words == transcript.words[:6] + transcript.words[-6:]
    assert get_mismatches(aligned) == [("ad-lib", ad_lib)]


def test_traditional_script_matches_simplified_transcript_and_is_preserved():
    transcript = make_transcript("这个问题没有简单的答案", "我们应该继续学习")
    aligned = align_text("這個問題沒有簡單的答案。\n今天天氣很冷。\n我們應該繼續學習。", transcript)
    assert join_text(aligned.words) == "這個問題沒有簡單的答案。我們應該繼續學習。"
    assert [word.start for word in aligned.words] == [word.start for word in transcript.words]


def test_one_chapter_is_found_in_a_book():
    book = generate_sentences(3000, seed=1)
    transcript = make_transcript(
        "This is a public domain recording.", *book[1500:1560], "End of the chapter here."
    )
    aligned = align_text(" ".join(book), transcript)
    assert aligned.words == transcript.words[6:-5]
    assert sorted(flag.kind for flag in aligned.flags) == ["ad-lib"] * 2 + ["unspoken"] * 2


def test_repeated_lines_align_in_order():
    lines = [BEFORE, AFTER] * 300
    transcript = make_transcript(*lines)
    assert align_text("\n".join(lines), transcript).words == transcript.words


@pytest.mark.parametrize("seed", range(5))
def test_mismatches_cause_no_drift(seed):
    rng, lines = random.Random(seed), generate_sentences(120, seed)
    categories = rng.choices(["both", "unspoken", "ad-lib"], [8, 1, 1], k=len(lines))
    transcript = make_transcript(
        *(line for line, category in zip(lines, categories, strict=True) if category != "unspoken")
    )
    script = " ".join(
        line for line, category in zip(lines, categories, strict=True) if category != "ad-lib"
    )
    aligned = align_text(script, transcript)
    spoken = " ".join(
        line for line, category in zip(lines, categories, strict=True) if category == "both"
    )
    assert join_text(word for word in transcript.words if word in aligned.words) == spoken


WORDS = st.lists(st.sampled_from(["the", "cat", "Sat.", "on", "mat,", "1851", "你好", "A:"]))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(WORDS, WORDS)
def test_every_word_is_timed_or_removed_and_times_are_monotonic(script_words, transcript_words):
    script, transcript = (
        " ".join([BEFORE, *script_words, AFTER]),
        make_transcript(BEFORE, " ".join(transcript_words), AFTER),
    )
    aligned = align_text(script, transcript)
    unspoken_words = [
        word for removal in aligned.removals if "spoken" in removal.reason for word in removal.words
    ]
    assert sorted(join_text([*aligned.words, *unspoken_words]).replace(" ", "")) == sorted(
        "".join(script.split())
    )
    times = [time_ms for word in aligned.words for time_ms in (word.start, word.end)]
    assert times == sorted(times) and times[-1] <= transcript.duration
    alignment = match_characters(script_words, transcript_words, [False] * len(script_words))
    assert (np.diff(alignment[alignment >= 0]) > 0).all()


@pytest.mark.parametrize("lines", [1, 3, 300])
def test_unrelated_text_has_no_anchors(lines):
    transcript = make_transcript(*generate_sentences(20, seed=1))
    short = [" ".join(line.split()[:3]) + "." for line in generate_sentences(lines, seed=2)]
    assert not any(find_anchors(parse_script(" ".join(short)), transcript.words))


def test_empty_transcript_has_no_anchors():
    assert find_anchors(parse_script("Hello there."), ()) == [None, None]


@pytest.mark.parametrize("annotation", ["JO:", "(beat)"])
def test_annotation_is_not_aligned_to_filler_words(annotation):
    aligned = align_text(
        f"{BEFORE}\n{annotation} {AFTER}", make_transcript(BEFORE, "So, um,", AFTER)
    )
    assert join_text(aligned.words) == f"{BEFORE} {AFTER}"
