import json

import pytest

from subtool.cli.app import run_command


def test_json_report_lists_languages_fractions_and_passages(
    ffmpeg, italian_clip, english_clip, tmp_path, capsys
):
    mixed, silent = tmp_path / "mixed.wav", tmp_path / "silent.wav"
    concat_filter = "-filter_complex [0:a][1:a]concat=n=2:v=0:a=1"
    ffmpeg("-i", italian_clip, "-t 16.8 -i", english_clip, concat_filter, mixed)
    ffmpeg("-f lavfi -i anullsrc -t 2", silent)
    assert (
        run_command(["detect", "missing.mkv", str(mixed), str(silent), "-m", "tiny", "--json"]) == 1
    )
    missing_report, mixed_report, silent_report = json.loads(capsys.readouterr().out)
    assert missing_report == {"file": "missing.mkv", "error": "missing.mkv: no such file"}
    assert (silent_report["language"], silent_report["languages"]) == ("und", [])
    italian, english = mixed_report["languages"]
    assert (mixed_report["language"], italian["language"], english["name"]) == (
        "it",
        "it",
        "English",
    )
    assert (italian["share"], english["share"]) == pytest.approx((0.63, 0.37), abs=0.05)
    assert english["passages"] == [pytest.approx({"start": 32.7, "end": 48.3}, abs=1)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mixed.wav", "silent.wav"]


def test_text_report_lists_language_percentage_and_passages(italian_clip, capsys):
    assert run_command(["detect", str(italian_clip), "-m", "tiny"]) == 0
    heading, line = capsys.readouterr().out.splitlines()
    assert "of speech in 0:32; audio track 1" in heading
    assert line.startswith("  Italian (it)  100%  0:04-0:3")


def test_english_only_model_is_rejected(italian_clip, capsys):
    assert run_command(["detect", str(italian_clip), "-m", "base.en"]) == 2
    assert "cannot detect languages" in capsys.readouterr().err
