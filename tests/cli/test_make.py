import pytest

from subtool.cli.app import run_command
from subtool.cli.make_summary import render_timeline
from subtool.document import Cue, Document, Flag


def test_make_prints_summary_and_output_paths(italian_copy, capsys):
    assert (
        run_command(["make", str(italian_copy), "--lang", "auto", "--translate", "-m", "tiny"]) == 0
    )
    out, err = capsys.readouterr()
    assert out == f"{italian_copy.with_suffix('.en.srt')}\n"
    for expected in (
        "Italian, translated into English",
        "model tiny",
        "audio track 1",
        "cues",
        "flag",
    ):
        assert expected in err
    assert "0:00 ·" in err and "real time" in err


@pytest.mark.parametrize("language", ["de", "German", "pt-BR", "en"])
def test_translate_with_target_language_is_usage_error(italian_copy, language, capsys):
    assert run_command(["make", str(italian_copy), "--translate", language]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "the only target language is English" in line
    assert list(italian_copy.parent.iterdir()) == [italian_copy]


def test_each_invalid_input_prints_one_error_line(tmp_path, capsys):
    (invalid_media := tmp_path / "[notes].mkv").write_text("not a film")
    assert (
        run_command(["make", str(invalid_media), str(tmp_path / "missing.mkv"), str(tmp_path)]) == 1
    )
    lines = capsys.readouterr().err.splitlines()
    assert [line.split(": ")[1] for line in lines] == [
        str(path) for path in (invalid_media, tmp_path / "missing.mkv", tmp_path)
    ]


def test_timeline_shows_cues_uncaptioned_speech_and_flags():
    document = Document(
        duration=10_000,
        speech=((1000, 3900), (6000, 8900)),
        cues=(Cue(1000, 3900, "Hello"),),
        flags=(Flag(6000, 8900, "missed", "speech without words"),),
    )
    assert render_timeline(document, 10).plain == "·███··░!░·"
