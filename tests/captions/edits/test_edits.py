from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.captions.edits import cues, find_replace, insertion, speaker_changes, text, timing
from subtool.captions.edits.cues import EditError
from subtool.captions.edits.history import UndoHistory
from subtool.captions.edits.review_items import find_review_items, group_flags_by_cue
from subtool.captions.layout import lay_out_cues
from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.document import MAX_TIME_MS, Cue, Document, Flag, Removal, Word
from subtool.preset import load_preset
from subtool.text_segmentation import split_tokens
from tests.captions.edits.builders import toggle_cue_italics

PRESET = load_preset()
RULES = PRESET.layout.resolve_for_language("en")


def make_words(sentence, start):
    """Return the words of `sentence` from `start`: one every 400 ms, each 320 ms long."""
    starts = range(start, start + 100_000, 400)
    return tuple(
        Word(f" {word}", time, time + 320, 0.9)
        for word, time in zip(sentence.split(), starts, strict=False)
    )


def make_document(*cue_list, **fields):
    words = tuple(word for cue in cue_list for word in cue.words)
    return Document("en", "en", 60_000, (25, 1), words=words, cues=cue_list, **fields)


def make_cue(start, end, sentence):
    return Cue(start, end, sentence, make_words(sentence, start))


DOCUMENT = make_document(
    make_cue(1000, 3920, "We met at noon.\nIt was raining."),
    make_cue(4000, 6000, "Nobody had a coat."),
    make_cue(10_000, 12_000, "So we ran home."),
)
DOCUMENT_WITHOUT_WORDS = Document(cues=tuple(replace(cue, words=()) for cue in DOCUMENT.cues))


def summarize_cues(document):
    return [(cue.start, cue.end, cue.text) for cue in document.cues]


def get_word_times(cue):
    return [(word.text, word.start, word.end) for word in cue.words]


def test_set_text_keeps_unchanged_word_times_and_interpolates_new_words():
    edited = text.set_text(DOCUMENT, 1, "Well, nobody wore a warm coat!")
    assert get_word_times(edited.cues[1]) == [
        (" Well,", 4000, 4000),
        (" nobody", 4000, 4320),
        (" wore", 4400, 4720),
        (" a", 4800, 5120),
        (" warm", 5120, 5200),
        (" coat!", 5200, 5520),
    ]
    assert edited.words == DOCUMENT.words


def test_edits_keep_word_times_in_unspaced_script():
    words = (Word("今日は", 0, 600), Word("天気", 800, 1200), Word("です。", 1200, 1800))
    document = Document("ja", words=words, cues=(Cue(0, 2000, "今日は天気です。", words),))
    edited = text.set_text(document, 0, "今日は雨です。").cues[0]
    assert get_word_times(edited) == [("今日は", 0, 600), ("雨", 800, 1200), ("です。", 1200, 1800)]
    halves = text.split_cue(document, 0, 3, RULES)
    assert [(cue.start, cue.text) for cue in halves.cues] == [(0, "今日は"), (930, "天気です。")]
    assert text.merge_cues(halves, 0, RULES).cues[0].text == "今日は天気です。"


@pytest.mark.parametrize(
    ("cue_text", "expected"),
    [
        ("Quoi ? « Non »", ["Quoi ?", " « Non »"]),
        ("- Hi.\n- Yes", ["- Hi.", "\n- Yes"]),
        ("a [door slams] ♪", ["a", " [door", " slams] ♪"]),
        ("彼は「はい」と", ["彼", "は", "「は", "い」", "と"]),
        ("...", ["..."]),
    ],
)
def test_split_tokens_keeps_punctuation_with_its_word(cue_text, expected):
    assert split_tokens(cue_text) == expected


def test_split_cue_uses_word_boundary_nearest_to_offset():
    assert summarize_cues(text.split_cue(DOCUMENT, 0, 16, RULES))[:2] == [
        (1000, 2520, "We met at noon."),
        (2600, 3920, "It was raining."),
    ]


def test_split_at_pause_leaves_gap_between_cues():
    document = text.merge_cues(DOCUMENT, 1, RULES)
    assert summarize_cues(document)[1] == (4000, 12_000, "Nobody had a coat. So we ran home.")
    split_document = text.split_cue(
        document, 1, text.find_split_offset(document.cues[1].text, "en"), RULES
    )
    assert summarize_cues(split_document)[1:] == [
        (4000, 6000, "Nobody had a coat."),
        summarize_cues(DOCUMENT)[2],
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("And Mr. John Dashwood", " had then leisure"),
        ("Stop.", " I told you, and I told him as well"),
        ("-Wait. Stop right there.", "\n-Why?"),
        ("今日は雨ですが、", "明日は晴れます。"),
    ],
)
def test_default_split_uses_layout_break_costs(first, second):
    assert text.find_split_offset(first + second, "en") == len(first)


def test_split_without_word_times_interpolates_by_length():
    first, second = text.split_cue(DOCUMENT_WITHOUT_WORDS, 2, 5, RULES).cues[2:]
    assert (first.text, second.text, second.start, second.words) == (
        "So we",
        "ran home.",
        10_680,
        (),
    )


def test_find_offset_at_time_returns_nearest_word_boundary():
    assert text.find_offset_at_time(DOCUMENT.cues[0], 1790) == len("We met")


def test_moving_word_moves_cue_boundary_to_word_time():
    pushed = text.move_word_to_next_cue(DOCUMENT, 0, RULES)
    assert summarize_cues(pushed)[:2] == [
        (1000, 3320, "We met at noon. It was"),
        (3400, 6000, "raining. Nobody had a coat."),
    ]
    assert [
        summary[:2] for summary in summarize_cues(text.move_word_from_next_cue(pushed, 0, RULES))
    ] == [summary[:2] for summary in summarize_cues(DOCUMENT)]


def test_toggle_dashes_adds_language_specific_dashes_and_removes_them():
    one_line = text.set_text(DOCUMENT, 1, "Coats? Nobody had one.")
    dashed = speaker_changes.toggle_dashes(one_line, 1, RULES)
    assert dashed.cues[1].text == "-Coats?\n-Nobody had one."
    dutch = speaker_changes.toggle_dashes(one_line, 1, PRESET.layout.resolve_for_language("nl"))
    assert dutch.cues[1].text == "Coats?\n-Nobody had one."
    assert speaker_changes.toggle_dashes(dashed, 1, RULES).cues[1].text == "Coats?\nNobody had one."
    assert text.rebreak_lines(dashed, 1, RULES) == dashed
    assert [cue.text for cue in text.split_cue(dashed, 1, 7, RULES).cues[1:3]] == [
        "Coats?",
        "Nobody had one.",
    ]


def test_nudge_edge_shortens_adjacent_cue_and_keeps_min_gap():
    assert [
        summary[:2]
        for summary in summarize_cues(timing.shift_edge_by_frames(DOCUMENT, 1, "start", -1, RULES))[
            :2
        ]
    ] == [
        (1000, 3880),
        (3960, 6000),
    ]
    assert timing.shift_edge_by_frames(DOCUMENT, 0, "end", 1, RULES).cues[1].start == 4040
    assert not timing.shift_edge_by_frames(DOCUMENT, 1, "start", 1, RULES).cues[0].edited


@pytest.mark.parametrize(("edge", "time"), [("start", 6000), ("start", 1000), ("end", 12_000)])
def test_move_edge_raises_if_a_cue_would_have_no_duration(edge, time):
    with pytest.raises(EditError):
        timing.move_edge(DOCUMENT, 1, edge, time, RULES)


def test_snapping_moves_edges_to_words_vad_spans_and_shot_changes():
    late = timing.move_edge(DOCUMENT, 2, "start", 10_600, RULES)
    assert summarize_cues(timing.snap_cue_to_speech(late, 2, RULES))[2][:2] == (10_000, 12_000)
    detected = replace(DOCUMENT_WITHOUT_WORDS, speech=((10_300, 11_200),))
    assert summarize_cues(timing.snap_cue_to_speech(detected, 2, RULES))[2][:2] == (10_300, 11_700)
    with_shots = replace(DOCUMENT, shot_changes=(9800, 12_400))
    assert timing.snap_edge_to_shot(with_shots, 2, "start", RULES).cues[2].start == 9800
    assert timing.snap_edge_to_shot(with_shots, 2, "end", RULES).cues[2].end == 12_320
    with pytest.raises(EditError, match="No shot change"):
        timing.snap_edge_to_shot(with_shots, 0, "start", RULES)


@pytest.mark.parametrize(("next_start", "end"), [(3999, 3920), (3985, 3880), (4015, 3920)])
def test_snap_to_speech_keeps_min_gap_without_moving_off_grid_next_cue(next_start, end):
    document = make_document(
        make_cue(1000, 3000, "One two three four five six seven"), make_cue(next_start, 6000, "Go")
    )
    first, second = timing.snap_cue_to_speech(document, 0, RULES).cues
    assert (first.end, second) == (end, document.cues[1])


def test_shift_cues_moves_words_and_rejects_overlap_with_previous_cue():
    shifted = timing.shift_cues(DOCUMENT, 1, 1500)
    assert [cue.start for cue in shifted.cues] == [1000, 5500, 11_500]
    assert shifted.cues[-1].words[-1].start == DOCUMENT.words[-1].start + 1500
    with pytest.raises(EditError, match=r"limit is -0\.080 s"):
        timing.shift_cues(DOCUMENT, 1, -500)


def test_edits_persist_after_layout_and_retranscription():
    reviewed = cues.delete_cue(text.set_text(DOCUMENT, 1, "Nobody had"), 2)
    reviewed = timing.move_edge(reviewed, 1, "end", 4800, RULES)
    laid_out = lay_out_cues(reviewed, PRESET)
    assert laid_out.cues[-1] == reviewed.cues[1]
    retranscribed = lay_out_cues(transfer_edits(reviewed, remove_edits(DOCUMENT), True), PRESET)
    assert reviewed.cues[1] in retranscribed.cues
    assert not any("ran home" in cue.text for cue in retranscribed.cues)


@pytest.mark.parametrize(
    ("edit", "arguments", "is_layout_locked"),
    [
        (text.set_text, ["We met at one.\nThen it was raining."], False),
        (text.set_text, ["We met.\nIt was raining."], False),
        (text.set_text, ["We met at noon. It was raining."], False),
        (text.set_text, ["We met at\nnoon. It was raining."], True),
        (text.set_text, ["We met\nat noon.\nIt was raining."], True),
        (text.set_text, ["We met at noon.\n-It was raining."], True),
        (text.correct_text, ["We met at\nnoon. It was raining."], False),
        (text.rebreak_lines, [RULES], False),
        (toggle_cue_italics, [], False),
        (cues.set_cue_checked, [True], False),
        (speaker_changes.toggle_dashes, [RULES], True),
        (text.split_cue, [16, RULES], True),
        (text.merge_cues, [RULES], True),
        (text.move_word_to_next_cue, [RULES], True),
        (timing.shift_edge_by_frames, ["start", 1, RULES], True),
        (timing.shift_cues, [40], True),
    ],
)
def test_only_manual_breaks_and_times_lock_layout(edit, arguments, is_layout_locked):
    cue = edit(DOCUMENT, 0, *arguments).cues[0]
    assert (cue.is_text_locked, cue.is_layout_locked) == (True, is_layout_locked)


def test_transcript_span_stays_on_speech_through_shift_split_merge_and_delete():
    split = text.split_cue(timing.shift_cues(DOCUMENT, 0, 1500), 0, 16, RULES)
    assert [cue.transcript_span for cue in split.cues[:2]] == [(1000, 2600), (2600, 3720)]
    assert text.merge_cues(split, 1, RULES).cues[1].transcript_span == (2600, 5520)
    assert cues.delete_cue(split, 2).deleted_spans == ((5500, 7500), (4000, 5520))


def test_edit_beyond_max_time_raises():
    with pytest.raises(EditError, match="1000 hours"):
        timing.shift_cues(DOCUMENT, 0, MAX_TIME_MS - 10_000)
    with pytest.raises(EditError, match="1000 hours"):
        timing.move_edge(replace(DOCUMENT, duration=0), 2, "end", MAX_TIME_MS + 40, RULES)
    with pytest.raises(EditError, match="1000 hours"):
        insertion.insert_cue(DOCUMENT, (MAX_TIME_MS - 40, MAX_TIME_MS), RULES)


def test_restore_removal_creates_cue_or_merges_into_enclosing_cue():
    between_cues, inside_cue = (
        Removal(make_words("Thank you.", 7000), "x"),
        Removal((Word(" no", 4330, 4390),), "y"),
    )
    document = replace(DOCUMENT, removals=(inside_cue, between_cues))
    restored = insertion.restore_removal(document, between_cues, PRESET)
    assert (restored.cues[2].start, restored.cues[2].text) == (7000, "Thank you.")
    assert restored.removals == (inside_cue,)
    assert (
        insertion.restore_removal(document, inside_cue, PRESET).cues[1].text
        == "Nobody no had a coat."
    )


@pytest.mark.parametrize("kind", ["removed", "ad-lib", "unspoken"])
def test_removal_and_its_flag_are_one_review_item_and_restore_clears_flag(kind):
    removal = Removal(make_words("Thank you.", 7000), "why")
    document = replace(DOCUMENT, removals=(removal,), flags=(Flag(7000, 7720, kind, "why"),))
    assert [item.removal for item in find_review_items(document)] == [removal]
    assert insertion.restore_removal(document, removal, PRESET).flags == ()


def test_replace_words_changes_only_given_span():
    changed = insertion.replace_words(
        DOCUMENT, (4750, 6000), make_words("an umbrella.", 4800), PRESET
    )
    assert [cue.text for cue in changed.cues][1:] == ["Nobody had an umbrella.", "So we ran home."]
    assert changed.cues[0] is DOCUMENT.cues[0]


def test_insert_cue_is_trimmed_to_gap_or_raises():
    document, index = insertion.insert_cue(DOCUMENT, (9000, 10_500), RULES)
    assert summarize_cues(document)[index] == (9000, 9920, "")
    with pytest.raises(EditError, match="No free time span"):
        insertion.insert_cue(DOCUMENT_WITHOUT_WORDS, (3930, 5000), RULES)


def test_replace_matches_literal_text_whole_words_and_across_lines():
    def replace_text(query, replacement, **options):
        replacements = find_replace.preview_replacements(
            DOCUMENT, find_replace.compile_query(query, **options), replacement
        )
        return [
            cue.text
            for cue in find_replace.apply_replacements(DOCUMENT, replacements, RULES).cues
            if cue.edited
        ]

    assert replace_text("a", r"\1", whole_words=True) == [r"Nobody had \1 coat."]
    assert replace_text("we", "they", match_case=True) == ["So they ran home."]
    assert replace_text("noon. it", "one; it") == ["We met at one; it was raining."]
    assert replace_text(".*", "x") == replace_text(" ", "x") == []


def test_find_review_items_returns_spans_without_cues():
    flags = (Flag(4400, 4700, "unsure", "had"), Flag(20_000, 23_000, "missed", "no words"))
    document = replace(
        DOCUMENT, flags=flags, speech=((900, 6300), (10_000, 14_000), (19_900, 23_000))
    )
    assert group_flags_by_cue(document) == {1: [flags[0]]}
    assert [item[:3] for item in find_review_items(document)] == [
        (12_000, 14_000, "no cue"),
        (20_000, 23_000, "missed"),
    ]
    dismissed = cues.toggle_span_dismissed(document, (12_000, 14_000))
    assert [item.checked for item in find_review_items(dismissed)] == [True, False]
    assert find_review_items(cues.delete_cue(document, 1)) == find_review_items(document)


TEXTS = st.text("ab -.?\n[é語「", max_size=20)
TIMES = st.integers(0, 15_000)
EDGES = st.sampled_from(["start", "end"])


def build_edit_strategy(function, *arguments):
    return st.tuples(st.just(function), st.integers(0, 20), st.tuples(*arguments))


FIXED_RULES = st.just(RULES)
WORD_PRESERVING_EDITS = st.one_of(
    build_edit_strategy(text.split_cue, st.integers(0, 40), FIXED_RULES),
    build_edit_strategy(text.merge_cues, FIXED_RULES),
    build_edit_strategy(text.move_word_to_next_cue, FIXED_RULES),
    build_edit_strategy(text.move_word_from_next_cue, FIXED_RULES),
    build_edit_strategy(text.rebreak_lines, FIXED_RULES),
    build_edit_strategy(timing.move_edge, EDGES, TIMES, FIXED_RULES),
    build_edit_strategy(timing.shift_edge_by_frames, EDGES, st.sampled_from([-1, 1]), FIXED_RULES),
    build_edit_strategy(timing.snap_cue_to_speech, FIXED_RULES),
)
OTHER_EDITS = st.one_of(
    build_edit_strategy(text.set_text, TEXTS),
    build_edit_strategy(speaker_changes.toggle_dashes, FIXED_RULES),
    build_edit_strategy(toggle_cue_italics),
    build_edit_strategy(timing.shift_cues, st.integers(-3000, 3000)),
    build_edit_strategy(cues.delete_cue),
    build_edit_strategy(cues.set_cue_checked, st.booleans()),
    build_edit_strategy(
        lambda document, _, time: insertion.insert_cue(document, (time, time + 900), RULES)[0],
        TIMES,
    ),
    build_edit_strategy(
        lambda document, _, time: insertion.replace_words(
            document, (time, time + 900), make_words("x y", time), PRESET
        ),
        TIMES,
    ),
)


def iter_edited_documents(document, edits):
    """Yield `document`, then the result of each of `edits` that does not raise EditError."""
    yield document
    for function, index, arguments in edits:
        if document.cues:
            try:
                document = function(document, index % len(document.cues), *arguments)
            except EditError:
                continue
            yield document


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([DOCUMENT, DOCUMENT_WITHOUT_WORDS]),
    st.lists(WORD_PRESERVING_EDITS | OTHER_EDITS, min_size=4, max_size=15),
)
def test_cues_stay_ordered_and_undo_restores_exactly(initial_document, edits):
    history, states = UndoHistory(initial_document), [initial_document]
    for document in iter_edited_documents(initial_document, edits):
        assert document.words == initial_document.words
        assert all(0 <= cue.start < cue.end for cue in document.cues)
        assert all(first.end <= second.start for first, second in pairwise(document.cues))
        if history.record_edit(document, "edit"):
            states.append(document)
    for state in reversed(states[:-1]):
        assert history.undo_edit() and history.document == state
    assert history.undo_edit() is None
    for state in states[1:]:
        assert history.redo_edit() and history.document == state


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(WORD_PRESERVING_EDITS, min_size=4, max_size=15))
def test_boundary_and_timing_edits_preserve_words_and_word_times(edits):
    for document in iter_edited_documents(DOCUMENT, edits):
        assert (
            tuple(word for cue in document.cues for word in cue.words)
            == document.words
            == DOCUMENT.words
        )
        for cue in document.cues:
            assert cue.text.split() == [word.text.strip() for word in cue.words]
