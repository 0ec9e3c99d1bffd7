import pytest
from msgspec.structs import replace

from subtool.captions import confidence
from subtool.captions.confidence import TranscriptErrors, summarize_confidence
from subtool.captions.edits import cues, text, timing
from subtool.document import Cue, Document, Word


def build_document(*probabilities_by_cue):
    built_cues = []
    for index, probabilities in enumerate(probabilities_by_cue):
        start = 10_000 * index
        words = tuple(
            Word(f" w{number}", start + 100 * number, start + 100 * number + 90, probability)
            for number, probability in enumerate(probabilities)
        )
        built_cues.append(Cue(start, start + 5000, "".join(w.text for w in words).strip(), words))
    words = tuple(word for cue in built_cues for word in cue.words)
    return Document("en", words=words, cues=tuple(built_cues))


def compute_reviewed_fraction(document):
    errors = TranscriptErrors(document)
    assessments = [errors.assess_cue(cue) for cue in document.cues]
    return errors.compute_reviewed_fraction(assessments, document.deleted_spans)


def test_reviewed_fraction_counts_transcript_errors_of_reworded_checked_and_deleted_cues():
    document = build_document([0.4, 1], [0.7, 1], [0.9, 1])
    assert compute_reviewed_fraction(document) == 0
    document = text.set_text(document, 0, "corrected w1")
    assert document.cues[0].confidence == 1
    assert compute_reviewed_fraction(document) == pytest.approx(0.6)
    document = cues.delete_cue(document, 1)
    assert compute_reviewed_fraction(document) == pytest.approx(0.9)
    assert compute_reviewed_fraction(cues.set_cue_checked(document, 1, True)) == 1


def test_shifting_every_cue_reviews_none():
    shifted = timing.shift_cues(build_document([0.01, 1], [0.02, 1]), 0, 7000)
    assert compute_reviewed_fraction(shifted) == 0
    assert summarize_confidence(shifted).low_confidence_count == 2


@pytest.mark.parametrize(
    ("probabilities_by_cue", "expected"),
    [
        ([[1] * 30], (None, None, False)),
        ([[0.999] * 30], (0, 0.001, False)),
        ([[0.4] * 15] * 2, (2, 0.6, True)),
        ([[0.1]], (1, 0.9, False)),
        ([[-1e300, 1e300, 1e300]], (1, 0.3333, False)),
    ],
)
def test_summary_counts_low_confidence_cues_and_detects_unreliable_text(
    probabilities_by_cue, expected
):
    assert summarize_confidence(build_document(*probabilities_by_cue)) == expected


def test_low_confidence_cue_always_has_a_word_at_fault_until_checked():
    probability = (1 + confidence.LOW_WORD_PROBABILITY) / 2
    diffuse, specific = build_document([1, *[probability] * 200], [0.23, 1, 0.12]).cues
    assert confidence.find_low_confidence_words(diffuse) == [1]
    assert confidence.find_low_confidence_words(specific) == [2, 0]
    assert confidence.find_low_confidence_words(replace(specific, checked=True)) == []
