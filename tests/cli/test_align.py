"""`subtool align` on real speech."""

import json

import pytest
from msgspec.structs import replace

from subtool.cli.app import run_command
from subtool.project.storage import read_project, write_project
from subtool.speech.model_session import ModelSession

LINE_ONSETS_SECONDS = [0.75, 8.27, 17.36, 23.4]  # the end of the silence before each line


@pytest.fixture
def align_runner(english_copy, tmp_path, monkeypatch):
    """Return a function that runs `align` on the English clip and returns the exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run_align(text, *options):
        (tmp_path / "script.txt").write_text(text, encoding="utf-8")
        return run_command(["align", english_copy.name, "script.txt", "--model", "tiny", *options])

    return run_align


def test_align_times_exact_script_words_and_preserves_review_edits(
    align_runner, english_text, tmp_path, capsys
):
    script = english_text.replace("Mr.", "Mister").replace("selfish", "<i>“sel’fish”</i>")
    assert align_runner(script, "-f", "srt,json") == 0
    assert capsys.readouterr().out.split() == ["dashwood.en.srt", "dashwood.en.json"]
    cues = json.loads((tmp_path / "dashwood.en.json").read_text(encoding="utf-8"))["segments"]
    assert " ".join(cue["text"] for cue in cues).split() == script.split()
    words, word_index = [word for cue in cues for word in cue["words"]], 0
    for line, onset in zip(script.splitlines(), LINE_ONSETS_SECONDS, strict=True):
        assert words[word_index]["start"] == pytest.approx(onset, abs=0.25)
        word_index += len(line.split())

    path = tmp_path / "dashwood.en.subtool"
    project = read_project(path)
    assert not project.document.flags
    edited_cues = (replace(project.document.cues[0], text="Mine", edited=True),)
    write_project(path, replace(project, document=replace(project.document, cues=edited_cues)))
    assert align_runner(script, "--force") == 0
    assert read_project(path).document.cues[:1] == edited_cues
    assert "Mine" in (tmp_path / "dashwood.en.srt").read_text(encoding="utf-8")


def test_script_mismatches_are_reported_and_omitted_from_cues(
    align_runner, english_text, tmp_path, capsys
):
    first, _, third, fourth = english_text.splitlines()
    unspoken_line = (
        "The carriage waited by the gate until the rain had stopped and the moon came up."
    )
    lines = ["CHAPTER TWO", first, unspoken_line, third, "[A pause]", fourth]
    assert align_runner("\n".join(lines)) == 0
    document = read_project(tmp_path / "dashwood.en.subtool").document
    cue_text = " ".join(cue.text for cue in document.cues)
    assert cue_text.split() == f"{first} {third} {fourth}".split()
    [ad_lib] = [flag for flag in document.flags if flag.kind == "ad-lib"]
    assert (ad_lib.start, ad_lib.end) == pytest.approx((8270, 16_240), abs=400)
    errors = capsys.readouterr().err
    assert all(f"script line {line} not spoken" in errors for line in (1, 3, 5))
    assert "not in the script: “He was not" in errors


def test_unrelated_script_is_rejected(align_runner, tmp_path, capsys):
    assert align_runner("Preheat the oven. Whisk three eggs with the sugar until pale.") == 1
    assert "does not match the English speech" in capsys.readouterr().err
    assert not list(tmp_path.glob("dashwood.en.*"))


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        (["--lang", "en"], 1, "dashwood.en.srt: already exists"),
        (["-o", "script.txt", "--force"], 2, "is the script"),
        (["-o", "dashwood.en.srt"], 1, "dashwood.en.srt: already exists"),
    ],
)
def test_output_conflicts_are_rejected_before_transcription(
    align_runner, tmp_path, capsys, monkeypatch, options, exit_code, message
):
    monkeypatch.delattr(ModelSession, "run_requests")
    (tmp_path / "dashwood.en.srt").write_text("user content")
    assert align_runner("Some words.", *options) == exit_code
    assert message in capsys.readouterr().err
    assert (tmp_path / "dashwood.en.srt").read_text() == "user content"


def test_subtitle_file_as_script_suggests_sync(english_clip, capsys):
    assert run_command(["align", str(english_clip), "film.en.srt"]) == 2
    assert "subtool sync" in capsys.readouterr().err


def test_align_and_reflow_keep_hesitation_in_script(align_runner, english_text, tmp_path):
    assert align_runner(english_text.replace(" ", ", um, ", 1)) == 0
    assert "um," in (tmp_path / "dashwood.en.srt").read_text(encoding="utf-8").split()
    assert run_command(["reflow", "dashwood.en.subtool", "--set", "layout.line_length=30"]) == 0
    assert "um," in (tmp_path / "dashwood.en.srt").read_text(encoding="utf-8").split()
