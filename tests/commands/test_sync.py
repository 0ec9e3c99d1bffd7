import re
import shutil
from pathlib import Path

import pytest

from subtool.cli.app import run_command
from subtool.formats.subtitles import read_subtitles
from subtool.formats.timestamps import format_centiseconds, format_time

CUES = [
    (700, 3400, "And Mr. John Dashwood had then leisure"),
    (8200, 11000, "He was not an ill-disposed young man,"),
    (11450, 16400, "unless to be rather cold-hearted and rather selfish"),
    (17300, 23000, "Had he married a more amiable woman,"),
    (23550, 26500, "he might even have been made amiable himself."),
]
EXPECTED_STARTS_MS = [start for start, _, _ in CUES]
TEMPLATES = {
    "srt": ("", '{n}\n{0} --> {1} X1:5\n{{\\an8}}<font color="red">{2}</font>\n\n', ""),
    "ass": (
        "[Script Info]\n; note\n[V4+ Styles]\nFormat: Name, Fontname\nStyle: Red,Fancy\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n",
        "Dialogue: 1,{0},{1},Red,Jo,0,0,9,,{{\\blur2}}{2}\n",
        "",
    ),
    "ttml": (
        '<tt xmlns="http://www.w3.org/ns/ttml"><head><metadata>ours</metadata></head><body><div>\n',
        '<p style="fancy" begin="{0}" end="{1}">{2}</p>\n',
        "</div></body></tt>\n",
    ),
}


def write_subtitles(name, delay_ms, cues=CUES):
    format = name.rpartition(".")[2]
    header, cue_template, footer = TEMPLATES[format]
    separator = "," if format == "srt" else "."
    format_timestamp = (
        format_centiseconds if format == "ass" else lambda time: format_time(time, separator)
    )
    events = (
        cue_template.format(
            format_timestamp(start + delay_ms), format_timestamp(end + delay_ms), text, n=n
        )
        for n, (start, end, text) in enumerate(cues, 1)
    )
    Path(name).write_text(header + "".join(events) + footer)


def read_cue_starts(name):
    return [cue.start for cue in read_subtitles(Path(name)).cues]


def read_without_timestamps(name):
    return re.sub(r"\d+:\d\d:\d\d[.,]\d+", "", Path(name).read_text()).strip()


@pytest.fixture(scope="module")
def processed_directory(english_clip, tmp_path_factory):
    directory = tmp_path_factory.mktemp("made")
    media = shutil.copy(english_clip, directory / "talk.opus")
    assert run_command(["make", str(media), "--model", "tiny", "-f", "txt"]) == 0
    return directory


@pytest.fixture
def project_directory(processed_directory, tmp_path, monkeypatch):
    """Change to a directory that contains talk.opus and its project."""
    shutil.copytree(processed_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("format", TEMPLATES)
def test_sync_changes_only_timestamps(project_directory, capsys, format):
    write_subtitles(f"talk.en.sdh.{format}", 7000)
    assert run_command(["sync", "talk.opus", f"talk.en.sdh.{format}"]) == 0
    result = f"talk.synced.en.sdh.{format}"
    match_method, offset, path = capsys.readouterr().out.splitlines()
    assert match_method == "Matched by the words, using the transcript in talk.en.subtool."
    assert re.fullmatch(r"Offset: (6\.[89]|7\.[01])\d s earlier\.", offset)
    assert path == result
    assert read_cue_starts(result) == pytest.approx(EXPECTED_STARTS_MS, abs=200)
    assert read_without_timestamps(result) == read_without_timestamps(f"talk.en.sdh.{format}")


def test_sync_transcribes_when_no_project_exists(english_copy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_subtitles("external.srt", 90_000)
    command = ["sync", english_copy.name, "external.srt", "--model", "tiny", "-o", "external.srt"]
    assert run_command(command) == 1
    assert run_command([*command, "--force"]) == 0
    assert "transcribed by tiny" in capsys.readouterr().out
    assert read_cue_starts("external.srt") == pytest.approx(EXPECTED_STARTS_MS, abs=200)


def test_synchronized_input_is_written_only_with_output_option(project_directory, capsys):
    write_subtitles("talk.en.srt", 0)
    assert run_command(["sync", "talk.opus", "talk.en.srt"]) == 0
    assert "Already in sync" in capsys.readouterr().out
    assert not Path("talk.synced.en.srt").exists()
    assert run_command(["sync", "talk.opus", "talk.en.srt", "-o", "copy.vtt"]) == 0
    assert read_cue_starts("copy.vtt") == EXPECTED_STARTS_MS


def test_unrelated_subtitles_are_rejected(project_directory, capsys):
    lines = ["Where were you last night?", "That's so long ago.", "Will I see you?", "Never."]
    write_subtitles(
        "other.srt", 0, [(n * 3100, n * 3100 + 1900, text) for n, text in enumerate(lines)]
    )
    assert run_command(["sync", "talk.opus", "other.srt"]) == 1
    assert "other.srt: does not match the speech" in capsys.readouterr().err
    assert not Path("other.synced.srt").exists()
