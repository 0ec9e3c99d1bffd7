import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from subtool.cli.app import run_command

PROJECT_PATH = Path(__file__).parent.parent / "project/version-1/minimal.subtool"
SRT = "1\n00:00:01,000 --> 00:00:02,000\n[door slams]\n\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("Film.en.srt").write_text(SRT)


@pytest.mark.parametrize(
    ("arguments", "expected_paths"),
    [
        ("-f VTT,.ttml -f vtt", ["Film.en.vtt", "Film.en.ttml"]),
        ("-o out", ["out/Film.en.srt"]),
        ("-o v1.2 --preset shorts", ["v1.2/Film.en.ass"]),
        ("-o Show.S01.x264/", ["Show.S01.x264/Film.en.srt"]),
        ("-o web/a.vtt", ["web/a.vtt"]),
        ("-o a.dfxp -f ttml,txt", ["a.dfxp", "a.txt"]),
    ],
)
def test_format_and_output_options_determine_output_paths(arguments, expected_paths, capsys):
    assert run_command(["export", "Film.en.srt", *arguments.split()]) == 0
    assert list(map(Path, capsys.readouterr().out.split())) == list(map(Path, expected_paths))
    assert all("[door slams]" in Path(name).read_text() for name in expected_paths)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-f str", "did you mean srt"), ("-o a.doc", "not a format"), ("-o a.srt -f vtt", "-f asks")],
)
def test_invalid_format_is_usage_error(arguments, message, capsys):
    assert run_command(["export", "Film.en.srt", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_export_to_input_path_requires_format_option(capsys):
    assert run_command(["export", "Film.en.srt"]) == 2
    assert "-f vtt" in capsys.readouterr().err


def test_video_input_is_rejected_as_not_subtitles(italian_clip, capsys):
    assert run_command(["export", str(italian_clip), "-f", "vtt"]) == 1
    assert "is video or audio, not subtitles" in capsys.readouterr().err


def test_directory_settings_apply_to_export():
    Path("subtool.toml").write_text('[style]\nfont = "House Sans"')
    assert run_command(["export", "Film.en.srt", "-f", "ass"]) == 0
    assert "House Sans" in Path("Film.en.ass").read_text()


def test_set_option_overrides_one_key_of_stored_preset():
    shutil.copy(PROJECT_PATH, "Film.en.subtool")
    assert (
        run_command(["reflow", "Film.en.subtool", "--set", "style.font=House Sans", "--force"]) == 0
    )
    assert run_command(["export", "Film.en.subtool", "-f", "ass", "--set", "style.bold=true"]) == 0
    assert "House Sans" in Path("Film.en.ass").read_text()


def test_overwriting_user_file_requires_force():
    shutil.copy(PROJECT_PATH, "Film.en.subtool")
    assert run_command(["export", "Film.en.subtool"]) == 1
    assert Path("Film.en.srt").read_text() == SRT
    assert run_command(["export", "Film.en.subtool", "--force"]) == 0
    assert "Good morning." in Path("Film.en.srt").read_text()


@pytest.mark.parametrize("command", ["export", "reflow"])
def test_unparsable_cue_warns_despite_quiet_and_exits_with_1(command, capsys):
    Path("Film.en.srt").write_text(f"{SRT}2\n00:00:0x,000 --> 00:00:04,000\nLost\n")
    assert run_command([command, "Film.en.srt", "-f", "vtt", "--quiet"]) == 1
    assert "[door slams]" in Path("Film.en.vtt").read_text()
    assert capsys.readouterr().err.startswith("warning: Film.en.srt: line 6: ")


def test_export_imports_no_heavy_modules():
    script = (
        "import sys; from subtool.cli.app import run_command;"
        "run_command(['export', 'Film.en.srt', '-f', 'ttml,ass']);"
        "print({'torch', 'numpy', 'textual', 'pysubs2', 'langcodes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_ass_exported_from_project_matches_make_output(italian_copy):
    assert (
        run_command(["make", str(italian_copy), "--model", "tiny", "-f", "ass", "-o", "made"]) == 0
    )
    [project], [make_output] = Path("made").glob("*.subtool"), Path("made").glob("*.ass")
    assert run_command(["export", str(project), "-o", "exported.ass"]) == 0
    assert "PlayResX: 640" in make_output.read_text("utf-8")
    assert Path("exported.ass").read_bytes() == make_output.read_bytes()
