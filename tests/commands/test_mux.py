import json
import subprocess

import pytest

from subtool.cli.app import run_command
from subtool.document import Cue, Document
from subtool.formats.subtitles import parse_subtitles
from subtool.project.schema import Project
from subtool.project.storage import write_project

SOURCE_OPTIONS = "-f lavfi -i testsrc=s=64x36:r=10:d=4 -f lavfi -i sine=d=4:r=8000"
SRT = (
    "1\n00:00:01,000 --> 00:00:02,000\nGrüße & <i>mehr</i>\n\n2\n00:00:02,500 --> 00:00:03,000\n2\n"
)
CHAPTERS = ";FFMETADATA1\ntitle=Film\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=4\ntitle=One\n"
ASS = """[Script Info]
[V4+ Styles]
Format: Name, Fontname
Style: Sign,Fancy
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.00,Sign,,0,0,0,,{\\pos(5,5)}Exit
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("film.de.srt", "film.fr.forced.srt", "film.pt-BR.sdh.srt"):
        (tmp_path / name).write_text(SRT, encoding="utf-8")
    (tmp_path / "chapters").write_text(CHAPTERS)


def run_ffprobe(name):
    command = (
        "ffprobe -v error -of json -show_streams -show_chapters -show_format -show_data_hash md5"
    )
    return json.loads(subprocess.check_output([*command.split(), f"file:{name}"]))


def list_subtitle_streams(name):
    """Return (codec, language, dispositions) for each subtitle stream."""
    return [
        (
            stream["codec_name"],
            stream["tags"].get("language"),
            {disposition for disposition, is_set in stream["disposition"].items() if is_set},
        )
        for stream in run_ffprobe(name)["streams"]
        if stream["codec_type"] == "subtitle"
    ]


@pytest.mark.parametrize(
    ("suffix", "encoder_options", "codec", "german_code", "french_code"),
    [
        ("mkv", "-c:v mpeg4 -c:a flac", "subrip", "ger", "fre"),
        ("mp4", "-c:v mpeg4 -timecode 01:00:00:00", "mov_text", "deu", "fra"),
        ("webm", "-c:v libvpx", "webvtt", "ger", "fre"),
    ],
)
def test_mux_adds_subtitle_streams_and_copies_other_streams(
    ffmpeg, tmp_path, suffix, encoder_options, codec, german_code, french_code
):
    source, result = f"film.{suffix}", f"film.subtitled.{suffix}"
    ffmpeg(SOURCE_OPTIONS, "-i chapters -map_metadata 2", encoder_options, source)
    original_contents = (tmp_path / source).read_bytes()
    assert run_command(["mux", source, "film.de.srt", "film.fr.forced.srt"]) == 0
    first, second = list_subtitle_streams(result)
    assert (first[:2], second[:2]) == ((codec, german_code), (codec, french_code))
    assert "forced" in second[2] - first[2]
    source_info, result_info = run_ffprobe(source), run_ffprobe(result)
    assert len(result_info["streams"]) == len(source_info["streams"]) + 2
    assert [chapter["tags"]["title"] for chapter in result_info["chapters"]] == ["One"]
    assert result_info["format"]["tags"]["title"] == "Film"
    stream_hash_options = "-map 0:v -map 0:a -c copy -f streamhash -"
    assert ffmpeg("-i", result, stream_hash_options) == ffmpeg("-i", source, stream_hash_options)
    cues = parse_subtitles(ffmpeg("-i", result, "-map 0:s:0 -f srt -").decode()).cues
    assert [cue.text for cue in cues] == ["Grüße & mehr", "2"]
    assert [cue.start for cue in cues] == pytest.approx([1000, 2500], abs=10)
    assert (tmp_path / source).read_bytes() == original_contents


def test_attachments_cover_art_and_existing_subtitles_are_preserved(ffmpeg, tmp_path):
    ffmpeg("-f lavfi -i color=red:s=16x16 -frames:v 1 cover.jpg")
    (tmp_path / "font.ttf").write_bytes(b"glyphs")
    (tmp_path / "film.en.ass").write_text(ASS)
    attachment_options = "-attach font.ttf -metadata:s:t:0 mimetype=font/ttf -attach cover.jpg"
    subtitle_options = "-map 0 -map 1 -map 2 -metadata:s:s language=ita -disposition:s default"
    ffmpeg(
        SOURCE_OPTIONS,
        "-i film.de.srt",
        subtitle_options,
        attachment_options,
        "-metadata:s:t:1 mimetype=image/jpeg film.mkv",
    )
    assert run_command(["mux", "film.mkv", "film.en.ass", "film.pt-BR.sdh.srt", "-o", "out"]) == 0
    result = "out/film.subtitled.mkv"
    assert list_subtitle_streams(result) == [
        ("ass", "ita", {"default"}),
        ("ass", "eng", set()),
        ("subrip", "por", {"hearing_impaired"}),
    ]
    *_, added_stream, font, cover = run_ffprobe(result)["streams"]
    assert added_stream["tags"]["title"] == "Portuguese (Brazil) SDH"
    assert font["extradata_hash"] == run_ffprobe("film.mkv")["streams"][3]["extradata_hash"]
    assert (cover["tags"]["filename"], cover["disposition"]["attached_pic"]) == ("cover.jpg", 1)
    assert b"Sign,,0,0,0,,{\\pos(5,5)}Exit" in ffmpeg("-i", result, "-map 0:s:1 -c copy -f ass -")
    assert run_command(["mux", "film.mkv", "film.de.srt", "-o", "film.mp4"]) == 1


def test_mpeg_ts_is_muxed_to_matroska_with_cues_relative_to_start_time(ffmpeg):
    ffmpeg(SOURCE_OPTIONS, "-ar 32000 -output_ts_offset 600 film.ts")
    assert run_command(["mux", "film.ts", "film.de.srt"]) == 0
    assert b"00:00:01,000 -->" in ffmpeg("-i film.subtitled.mkv -map 0:s -f srt -")


def test_existing_text_streams_are_converted_for_output_container(ffmpeg, tmp_path):
    ffmpeg(
        SOURCE_OPTIONS,
        "-i film.de.srt -c:v mpeg4 -c:s mov_text -metadata:s:s language=ita film.mp4",
    )
    document = Document("ja", cues=(Cue(0, 2000, "こんにちは"), Cue(1000, 3000, "重なる")))
    write_project(tmp_path / "film.ja.subtool", Project(document))
    assert run_command(["mux", "film.mp4", "film.ja.subtool", "-o", "film.mkv"]) == 0
    assert [track[:2] for track in list_subtitle_streams("film.mkv")] == [
        ("subrip", "ita"),
        ("subrip", "jpn"),
    ]
    assert run_command(["mux", "film.mp4", "film.ja.subtool"]) == 0
    assert "重なる" in ffmpeg("-i film.subtitled.mp4 -map 0:s:1 -f srt -").decode()


def test_special_characters_are_supported_and_detected_language_is_reported(
    ffmpeg, tmp_path, capsys
):
    stem = "-Ep1:pilot [it's, 100%d]"
    ffmpeg(SOURCE_OPTIONS, "-c:v mpeg4", tmp_path / f"{stem}.mkv")
    (tmp_path / f"{stem}.srt").write_text(SRT.replace("mehr", "und das ist nicht die"), "utf-8")
    assert run_command(["mux", "--", f"{stem}.mkv", f"{stem}.srt"]) == 0
    assert list_subtitle_streams(f"{stem}.subtitled.mkv")[0][1] == "ger"
    assert "tagged as German" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("film.de.srt -o film.mkv --force", 2, "is the source"),
        ("film.de.srt -o film.avi", 2, "unsupported output container"),
        ("film.de.srt -o film.webm", 1, "WebM cannot hold its mpeg4 video"),
        ("film.de.srt -o film.mp4", 1, "cannot be copied into MP4"),
        ("film.de.srt -o existing.mkv", 1, "--force"),
        ("late.en.srt", 1, "starts after film.mkv ends"),
        ("missing.srt", 1, "missing.srt"),
    ],
)
def test_rejected_arguments_modify_no_files(
    ffmpeg, tmp_path, capsys, arguments, exit_code, message
):
    ffmpeg(SOURCE_OPTIONS, "-c:v mpeg4 -c:a wmav2 -b:a 32k film.mkv")
    (tmp_path / "existing.mkv").write_text("user content")
    (tmp_path / "late.en.srt").write_text("1\n01:00:00,000 --> 01:00:01,000\nLate\n")
    original_contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run_command(["mux", "film.mkv", *arguments.split()]) == exit_code
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_contents
