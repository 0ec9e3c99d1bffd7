import pytest
from msgspec.structs import replace

from subtool.captions.edits.cues import delete_cue, set_cue_checked
from subtool.captions.edits.text import correct_text
from subtool.captions.layout import lay_out_cues
from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.document import Cue, Document, Origin, Word
from subtool.preset import load_preset
from subtool.text_segmentation import join_lines

PRESET = load_preset()
VERBATIM_PRESET = load_preset("default", ["layout.keep_hesitations=true"])


def lay_out_text(document, preset=PRESET, **options):
    return join_lines(*(cue.text for cue in lay_out_cues(document, preset, **options).cues))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Um, so we left.", "So we left."),
        ("en", "It was the, uh, thing.", "It was the thing."),
        ("en", "We left and, um.", "We left and."),
        ("en", "We need, er, three.", "We need three."),
        ("en", "Well, erm, maybe.", "Well, maybe."),
        ("en", "If it rains, uh, we stay.", "If it rains, we stay."),
        ("en", "Fine. Um, uh... hmm, iPhones are fine.", "Fine. iPhones are fine."),
        ("en", "Fine. Um. Ummm. Then go.", "Fine. Then go."),
        ("en", "Is it the, uh?", "Is it the?"),
        ("en", 'He said, "Um, no."', 'He said, "No."'),
        ("en", '"We left, um." He sat.', '"We left." He sat.'),
        ("en", "i hope that um next year", "i hope that next year"),
        ("de", "Äh, er kommt, ähm, um drei.", "Er kommt um drei."),
        ("nl", "Eh, ijs is er niet.", "IJs is er niet."),
        ("fr", "Euh, je vois le, euh, bateau.", "Je vois le bateau."),
        ("es", "¿Eh, vienes?", "¿Vienes?"),
        ("ru", "Э-э, мы, э, ушли.", "Мы ушли."),
        ("ja", "えーと、明日は、えっと、雨です。", "明日は、雨です。"),
        ("zh", "呃，我觉得呃可以。", "我觉得可以。"),
        ("ko", "음, 좋아요.", "좋아요."),
    ],
)
def test_hesitation_is_omitted_and_text_is_repaired(build_transcript, language, text, expected):
    document = build_transcript(text, language=language)
    assert lay_out_text(document) == expected
    result = lay_out_cues(document, PRESET)
    assert result.words == document.words
    assert lay_out_text(result, VERBATIM_PRESET) == text


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Uh-huh. Mm-hmm. Uh-oh. Uh huh. Mm hmm. Uh-uh."),
        ("en", "To err in the ER is human, by 5 mm."),
        ("en", 'Hmm? He said "um" twice.'),
        ("pt", "É um carro."),
        ("da", "Det er godt."),
        ("es", "Vienes, ¿eh?"),
        ("ru", "В 300 году до н. э. жил Э. Иванов."),
        ("ja", "へえー、ええところですね。"),
        ("zh", "嗯，他在打呃。"),
        ("ko", "음 높이가 달라요."),
    ],
)
def test_words_and_replies_are_kept(build_transcript, language, text):
    assert lay_out_text(build_transcript(text, language=language)) == text


def test_reply_split_into_two_words_is_kept():
    words = Word(" Uh", 0, 200), Word("-huh,", 200, 400), Word(" yes.", 400, 900)
    assert lay_out_text(Document("en", "en", words=words)) == "Uh-huh, yes."


def test_foreign_word_uses_its_own_language_unless_translated(build_transcript):
    document = build_transcript("Komm, äh, um drei.")
    document = replace(document, words=tuple(replace(w, language="de") for w in document.words))
    assert lay_out_text(document) == "Komm, um drei."
    assert lay_out_text(replace(document, spoken_language="fr")) == "Komm, äh, drei."


def test_hesitation_that_is_whole_turn_is_kept(build_transcript):
    document = build_transcript("Did you take it?", ">Um...", ">Answer me.")
    assert lay_out_text(document).replace("-", "") == "Did you take it? Um... Answer me."


def test_turn_passes_to_word_after_hesitation(build_transcript):
    document = lay_out_cues(build_transcript("Did you take it", ">Um, no, I did not."), PRESET)
    assert [cue.text for cue in document.cues] == ["Did you take it", "No, I did not."]
    assert document.cues[1].words[0].is_turn_start


def test_user_text_is_verbatim(build_transcript):
    document = build_transcript(text := "Um, so) we left.")
    assert lay_out_text(document, is_from_script=True) == text
    assert lay_out_text(replace(document, origin=Origin("json"))) == text
    assert lay_out_text(Document("en", cues=(Cue(0, 2000, text),))) == text
    assert (
        lay_out_text(correct_text(lay_out_cues(document, PRESET), 0, text), preserve="none") == text
    )


def test_checked_verbatim_cue_keeps_hesitation(build_transcript):
    document = build_transcript((0, 1500, "Um, so we left."), (5000, 6500, "Uh, then it rained."))
    checked = set_cue_checked(lay_out_cues(document, VERBATIM_PRESET), 0, True)
    assert lay_out_text(checked, preserve="manual") == "Um, so we left. Then it rained."


def test_repaired_word_under_extended_cue_is_not_lost(build_transcript):
    transcript = build_transcript((0, 1500, "We left."), (3000, 5500, "Uh, then it, um, rained."))
    document = lay_out_cues(transcript, PRESET)
    extended = replace(document.cues[0], end=4500, edited=True, is_layout_locked=True)
    document = replace(document, cues=(extended, *document.cues[1:]))
    merged = transfer_edits(document, remove_edits(transcript), is_same_audio=True)
    assert lay_out_text(document) == lay_out_text(merged) == "We left. Then it rained."


def test_deleted_cue_with_repaired_words_stays_deleted(build_transcript):
    transcript = build_transcript((0, 1500, "We left."), (3000, 5500, "Uh, then it, um, rained."))
    assert lay_out_text(delete_cue(lay_out_cues(transcript, PRESET), 1)) == "We left."
