"""What `make` and `batch` say about confidence."""

from pathlib import Path

import pytest

from subtool.batch.discovery import Library
from subtool.cli import batch_report, console
from subtool.cli.make_summary import MakeDisplay, describe_counts, suggest_remedies
from subtool.document import Cue, Document, Word
from subtool.pipeline.events import Outcome
from subtool.pipeline.stages import _summarize_track
from subtool.project.schema import Project, TranscriptKey
from subtool.project.storage import write_project


@pytest.fixture
def track_factory(tmp_path, monkeypatch):
    monkeypatch.setattr(console.verbosity, "quiet", False)

    def build_track(probability, model="small", spoken_language="en"):
        words = tuple(Word(" a", time, time + 90, probability) for time in range(0, 2000, 100))
        cue = Cue(0, 3000, " ".join("a" * len(words)), words)
        document = Document("en", spoken_language, 4000, words=words, cues=(cue,))
        project = Project(document, transcript_key=TranscriptKey("original", model, ""))
        write_project(path := tmp_path / "film.en.subtool", project)
        return _summarize_track("original", path, project, [], "1", is_reused=True)

    return build_track


def test_make_reports_unreliable_file_and_review_hint(track_factory, capsys):
    outcome, display = Outcome(Path("film.mkv"), (track_factory(0.5),)), MakeDisplay()
    display.print_outcome(outcome)
    display.print_footer([outcome])
    output = capsys.readouterr().err
    assert "1 cue, 1 needs a look, 0 flags" in output
    assert "unreliable: about 50% of the words may be wrong" in output
    assert "To review: subtool review" in output


def test_track_without_probabilities_has_no_confidence_count(track_factory):
    assert describe_counts(track_factory(1.0)) == "1 cue, 0 flags"


@pytest.mark.parametrize(
    ("model", "spoken_language", "expected"),
    [
        ("small.en", "en", "a larger model (--model turbo) or another audio track"),
        ("medium", "de", "a larger model (--model large-v3)"),
        ("large-v3", "en", "try another audio track"),
    ],
)
def test_remedies_name_a_usable_larger_model(track_factory, model, spoken_language, expected):
    assert expected in suggest_remedies(track_factory(0.5, model, spoken_language))


def test_batch_table_marks_unreliable_file(track_factory, capsys):
    rows = batch_report.build_result_rows([], [Outcome(Path("film.mkv"), (track_factory(0.5),))])
    batch_report.print_results_table(rows, Library([]), 1)
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["made", "0:00", "en", "1", "1", "0", "film.mkv:", "unreliable"]
    assert lines[3].startswith("Unreliable subtitles in 1 file.")
