import pytest

from subtool.captions.words import normalize_words, retime_tokens, split_word
from subtool.document import Word
from subtool.text_segmentation import split_word_texts


def build_word(text):
    return Word(text, 0, 900, 0.5, "fr", is_turn_start=True, alternatives=("other",))


@pytest.mark.parametrize("split", [split_word, lambda word: normalize_words([word])])
def test_split_keeps_turn_on_first_piece_and_drops_alternatives(split):
    pieces = split(build_word(" quite right"))
    assert [piece.is_turn_start for piece in pieces] == [True, False]
    assert {(piece.probability, piece.language, piece.alternatives) for piece in pieces} == {
        (0.5, "fr", ())
    }
    assert list(split(build_word(" quite"))) == [build_word(" quite")]


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [(" right", "Right!", ("other",)), (" right", "write", ()), ("学校", "学校", ("other",))],
)
def test_alternatives_survive_unless_word_is_retyped(old_text, new_text, expected):
    [[word]] = retime_tokens([build_word(old_text)], [split_word_texts(new_text)])
    assert (word.alternatives, word.is_turn_start) == (expected, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Come here. Know thanks.", " Know"),
        ("Come here. Not now, thanks.", " Not"),
        ("Come here. Thanks.", " Thanks."),
        ("Come here. Oh, no thanks.", " Oh,"),
        ("Come here now. No thanks.", " No"),
        ("Come over there. Know thanks.", " Know"),
    ],
)
def test_edit_at_turn_start_keeps_turn(build_transcript, text, expected):
    old_words = build_transcript("Come here.", ">No thanks.").words
    [words] = retime_tokens(old_words, [split_word_texts(text)])
    assert [word.text for word in words if word.is_turn_start] == [expected]
