import subprocess
import sys

import pytest
from msgspec.structs import replace

from subtool.captions.layout import lay_out_cues
from subtool.captions.words import interpolate_word_times
from subtool.cli.app import run_command
from subtool.document import Document
from subtool.formats.subtitles import read_subtitles
from subtool.preset import list_preset_names, load_preset
from subtool.project.schema import Project
from subtool.project.storage import read_project, write_project

TEXT = "When the ferry finally left the harbour at midnight, we stood at the rail and watched."
SRT = f"1\n00:00:01,000 --> 00:00:09,000\n<i>{TEXT}</i>\n"


@pytest.fixture
def project(tmp_path):
    words = tuple(interpolate_word_times(f" {TEXT}", (1200, 9000)))
    document = lay_out_cues(Document("en", frame_rate=(30000, 1001), words=words), load_preset())
    path = tmp_path / "film.en.subtool"
    write_project(path, Project(document, replace(load_preset(), model="tiny"), media="film.mkv"))
    return path


@pytest.mark.parametrize("preset", list_preset_names())
def test_reflow_output_passes_check_in_every_format(project, preset):
    formats = ["srt", "vtt", "ass", "ttml", "sbv", "json"]
    assert run_command(["reflow", str(project), "-p", preset, "-f", ",".join(formats)]) == 0
    files = [project.with_suffix(f".{format}") for format in formats]
    assert run_command(["check", *map(str, files), "-p", preset]) == 0
    for file in files:
        assert " ".join(cue.text for cue in read_subtitles(file).cues).split() == TEXT.split()


def test_reflow_updates_project_layout_and_preserves_model(project):
    assert run_command(["reflow", str(project), "-p", "dcmp"]) == 0
    assert run_command(["reflow", str(project), "--set", "layout.max_lines=1"]) == 0
    saved_project = read_project(project)
    assert (saved_project.preset.model, saved_project.preset.layout.line_length) == ("tiny", 32)
    assert max(len(cue.text) for cue in saved_project.document.cues) <= 32


def test_output_option_leaves_project_cues_and_preset_unchanged(project, tmp_path):
    original = read_project(project)
    assert run_command(["reflow", str(project), "-p", "shorts", "-o", str(tmp_path / "out")]) == 0
    assert replace(read_project(project), outputs={}, content_key="") == original
    assert (tmp_path / "out/film.en.ass").exists()


def test_shot_changes_are_detected_from_project_video(project, tmp_path):
    filter_graph = "color=black:64x64:25:1[a];color=white:64x64:25:9[b];[a][b]concat"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-lavfi", filter_graph, tmp_path / "film.mkv"], check=True
    )
    assert run_command(["reflow", str(project), "-p", "netflix"]) == 0
    document = read_project(project).document
    assert (document.shot_changes, document.cues[0].start) == ((1000,), 1000)


def test_overwriting_user_file_requires_force(tmp_path, capsys):
    path = tmp_path / "film.en.srt"
    path.write_text(SRT)
    assert run_command(["reflow", str(path)]) == 1
    assert "--force" in capsys.readouterr().err
    assert path.read_text() == SRT
    assert run_command(["reflow", str(path), "--force"]) == 0
    assert [cue.italic for cue in read_subtitles(path).cues] == [True, True]


def test_reflow_and_check_do_not_import_torch(project):
    script = (
        "import sys; from subtool.cli.app import run_command; "
        "codes = [run_command([command, sys.argv[1]]) for command in ('reflow', 'check')]; "
        "assert codes == [0, 0] and 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, project]).returncode == 0
