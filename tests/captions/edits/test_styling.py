"""Italics, placement, signs and comments through edits, layout and new transcripts."""

from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.confidence import TranscriptErrors
from subtool.captions.edits import (
    cues,
    find_replace,
    insertion,
    speaker_changes,
    styling,
    text,
    timing,
)
from subtool.captions.edits.cues import EditError
from subtool.captions.edits.review_items import find_review_items
from subtool.captions.layout import lay_out_cues
from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.captions.words import shift_item
from subtool.document import Cue, Document, Word
from subtool.preset import load_preset
from subtool.signs import separate_signs
from tests.captions.edits.builders import list_italic_words

PRESET, SHORTS_PRESET = load_preset(), load_preset("shorts")
RULES = PRESET.layout.resolve_for_language("en")


def build_document(sentence):
    words = tuple(
        Word(f" {word}", 1000 + 480 * index, 1400 + 480 * index, 0.9)
        for index, word in enumerate(sentence.split())
    )
    duration = words[-1].end + 2000
    return lay_out_cues(Document("en", "en", duration, (25, 1), words=words), PRESET)


DOCUMENT = build_document(" ".join(f"w{index}x" + "." * (index % 7 == 6) for index in range(56)))


def add_sign(document, span, sign_text="EXIT"):
    return text.set_text(*insertion.insert_sign(document, span, RULES), sign_text)


def rerun_layout(document, preset, offset_ms=0):
    words = tuple(shift_item(word, offset_ms) for word in document.words)
    target = replace(remove_edits(document), words=words, duration=document.duration + offset_ms)
    return lay_out_cues(transfer_edits(document, target, not offset_ms), preset, "manual")


@pytest.mark.parametrize(
    ("typed", "expected_text", "expected_italics", "expected_top"),
    [
        ("On <i>the</i> ship", "On the ship", ["the"], False),
        ("On <I>the ship", "On the ship", ["the", "ship"], False),
        (r"{\an8}On the {\i1}ship{\i0} now", "On the ship now", ["ship"], True),
        (r"{\AN8\i1} On the ship", "On the ship", ["On", "the", "ship"], True),
        ("<i>\nOn</i> the ship </i>", "On the ship", ["On"], False),
        (r"a <b>b</b> < i > {\an5} [i]", r"a <b>b</b> < i > {\an5} [i]", [], False),
    ],
)
def test_typed_tags_become_styling(typed, expected_text, expected_italics, expected_top):
    [cue] = text.set_text(build_document("On the ship"), 0, typed).cues
    assert (cue.text, cue.top) == (expected_text, expected_top)
    assert list_italic_words([cue]) == expected_italics
    assert "".join(word.text for word in cue.words).strip() == expected_text


def test_literal_tag_stays_text_when_its_cue_is_edited():
    document = Document(cues=(Cue(0, 2000, "Type <i> here"),))
    [cue] = text.set_text(document, 0, "Type <i> here, <i>please").cues
    assert (cue.text, list_italic_words([cue])) == ("Type <i> here, please", ["please"])


@pytest.mark.parametrize(
    ("text_range", "expected"),
    [((0, 0), "On"), ((2, 2), "On"), ((3, 3), "the"), ((14, 14), "Pequod"), ((2, 10), "the Peq")],
)
def test_italics_toggle_on_selection_or_word_at_cursor(text_range, expected):
    document = build_document("On the Pequod, then.")
    edited = styling.toggle_text_italics(document, 0, text_range)
    assert list_italic_words(edited.cues) == expected.split()
    assert not list_italic_words(styling.toggle_text_italics(edited, 0, text_range).cues)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Aboard the old Peqod, then.", "old Peqod"),
        ("On the old Pequod, then.", "old Pequod"),
        ("On the old grey Peqod again, then.", "old grey Peqod"),
        ("On the\nPeqod.", "Peqod"),
        ("On the, then.", ""),
    ],
)
def test_typing_keeps_italics_on_their_words(typed, expected):
    document = text.set_text(
        build_document("On the old Peqod"), 0, "On the <i>old Peqod</i>, then."
    )
    assert list_italic_words(text.set_text(document, 0, typed).cues) == expected.split()


def test_replacement_with_tags_sets_italics():
    document = build_document("On the Peqod, then.")
    pattern = find_replace.compile_query("Peqod")
    replacements = find_replace.preview_replacements(document, pattern, "<i>Pequod</i>")
    [cue] = find_replace.apply_replacements(document, replacements, RULES).cues
    assert (cue.text, list_italic_words([cue])) == ("On the Pequod, then.", ["Pequod"])


def apply_random_edit(document, random):
    index = random.choice([i for i, cue in enumerate(document.cues) if not cue.is_sign])
    cue_text = document.cues[index].text
    edits = [
        lambda: text.split_cue(document, index, random.randrange(len(cue_text)), RULES),
        lambda: text.merge_cues(document, index, RULES),
        lambda: text.move_word_to_next_cue(document, index, RULES),
        lambda: text.move_word_from_next_cue(document, index, RULES),
        lambda: text.rebreak_lines(document, index, RULES),
        lambda: text.set_text(document, index, cue_text.replace(" ", "\n", 1)),
        lambda: speaker_changes.toggle_dashes(document, index, RULES),
        lambda: timing.shift_edge_by_frames(document, index, "start", -3, RULES),
        lambda: timing.shift_edge_by_frames(document, index, "end", 5, RULES),
        lambda: lay_out_cues(document, random.choice([PRESET, SHORTS_PRESET]), "none"),
        lambda: rerun_layout(document, random.choice([PRESET, SHORTS_PRESET])),
    ]
    with suppress(EditError):
        return random.choice(edits)()
    return document


@pytest.mark.parametrize("seed", range(40))
def test_styling_signs_and_comments_survive_random_edits(seed):
    random, document = Random(seed), DOCUMENT
    for _ in range(6):
        index = random.randrange(len(document.cues))
        offset = random.randrange(len(document.cues[index].text))
        document = styling.toggle_text_italics(document, index, (offset, offset))
    document = styling.toggle_italics(document, slice(index, index + 1))
    for index, comment in ((1, "first note"), (3, "second note")):
        document = cues.annotate_cues(document, slice(index, index + 1), comment=comment)
    start = random.choice(document.cues).start + random.choice([0, 400])
    document = add_sign(document, (start, start + 8000))
    expected_italics, expected_signs = list_italic_words(document.cues), separate_signs(document)[1]
    for _ in range(15):
        document = apply_random_edit(document, random)
        dialogue, signs = separate_signs(document)
        assert signs == expected_signs
        assert list_italic_words(document.cues) == expected_italics
        comments = [cue.comment for cue in document.cues if cue.comment]
        assert "; ".join(comments) == "first note; second note"
        words = [word.strip("-.") for cue in dialogue.cues for word in cue.text.split()]
        assert words == [f"w{index}x" for index in range(56)]
        assert not [c.text for c in dialogue.cues if c.text[0] == "-" and "\n-" not in c.text]


def test_sign_breaks_no_rule_and_hides_no_speech():
    first = DOCUMENT.cues[0]
    document = add_sign(DOCUMENT, (first.start + 400, first.end + 400))
    assert check_document(document, PRESET) == check_document(DOCUMENT, PRESET) == []
    assert [(cue.top, cue.words) for cue in document.cues if cue.is_sign] == [(True, ())]
    assert cues.delete_cue(document, 1) == DOCUMENT
    uncued = replace(document, cues=document.cues[1:], speech=((first.start, first.end),))
    assert [item.kind for item in find_review_items(uncued)] == ["no cue"]


def test_sign_takes_the_position_that_dialogue_does_not_have():
    first = DOCUMENT.cues[0]
    moved = styling.toggle_top(add_sign(DOCUMENT, (first.start, first.end)), slice(0, 1))
    added = add_sign(styling.toggle_top(DOCUMENT, slice(0, 1)), (first.start, first.end))
    for document in (moved, added):
        assert [(cue.is_sign, cue.top) for cue in document.cues[:2]] == [
            (False, True),
            (True, False),
        ]


def test_sign_follows_its_speech_in_a_replaced_video():
    document = rerun_layout(add_sign(DOCUMENT, (5000, 9000)), PRESET, offset_ms=7000)
    assert [(cue.start, cue.end) for cue in separate_signs(document)[1]] == [(12_000, 16_000)]


def test_range_shift_moves_only_its_cues_and_stops_at_the_next():
    document = Document(cues=tuple(Cue(time, time + 1000, "a") for time in (0, 2000, 4000, 6000)))
    shifted = timing.shift_cues(document, 1, 500, stop=3)
    assert [cue.start for cue in shifted.cues] == [0, 2500, 4500, 6000]
    with pytest.raises(EditError, match=r"overlap the next cue; the shift limit is 1\.000 s"):
        timing.shift_cues(document, 1, 1001, stop=3)


def test_cue_end_stops_at_the_end_of_the_media():
    document = Document(duration=2010, frame_rate=(25, 1), cues=(Cue(0, 1000, "a"),))
    document = timing.move_edge(document, 0, "end", 5000, RULES)
    assert document.cues[0].end == 2000
    with pytest.raises(EditError, match="past the end of the media"):
        timing.shift_edge_by_frames(document, 0, "end", 1, RULES)


@pytest.mark.parametrize("has_words", [True, False])
@pytest.mark.parametrize("dash", ["-", "- ", "– "])
def test_unlocked_dialogue_that_is_split_has_no_stray_dashes(has_words, dash):
    dashed_text = f"{dash}Are you badly hurt, Emo?\n{dash}I do not think so."
    document = Document("en", cues=(Cue(0, 5000, dashed_text),))
    if has_words:
        document = text.set_text(build_document("Are you badly hurt, Emo I do not"), 0, dashed_text)
    laid_out = lay_out_cues(document, SHORTS_PRESET, "none")
    assert len(laid_out.cues) > 1
    assert [cue.text for cue in laid_out.cues if cue.text.count(dash.strip()) == 1] == []


def test_removing_dashes_clears_turn_start():
    dashed = text.set_text(build_document("Are you hurt no"), 0, "-Are you hurt?\n-No.")
    assert dashed.cues[0].words[-1].is_turn_start
    for document in (
        speaker_changes.toggle_dashes(dashed, 0, RULES),
        text.set_text(dashed, 0, "Are you hurt? No."),
    ):
        for cue in (*document.cues, *lay_out_cues(document, PRESET, "none").cues):
            assert "-" not in cue.text and not any(word.is_turn_start for word in cue.words)


@pytest.mark.parametrize(
    "sentence", ["Um, we went home.", "We, uh, went home.", "We went home, um."]
)
def test_retimed_cue_with_omitted_hesitation_is_not_reviewed(sentence):
    document = build_document(sentence)
    assert document.cues[0].text == "We went home."
    errors = TranscriptErrors(document)
    assert not errors.assess_cue(timing.shift_cues(document, 0, 40).cues[0]).is_reviewed
    assert errors.assess_cue(text.set_text(document, 0, "We went.").cues[0]).is_reviewed
