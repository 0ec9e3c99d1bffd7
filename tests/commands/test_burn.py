import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from subtool.cli.app import run_command
from subtool.commands.sources import open_source
from subtool.commands.video import burn_video
from subtool.document import Cue, Document, Word
from subtool.media.probe import probe_media
from subtool.pipeline.settings import JobOptions
from subtool.project.schema import Project
from subtool.project.storage import write_project

CUE_TEXT = "The quick brown fox jumps over a lazy dog."
RED_SIGN_ASS = """[Script Info]
PlayResX: 320
PlayResY: 180
[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, Alignment
Style: Sign,Arial,40,&H000000FF,5
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.00,Sign,,0,0,0,,EXIT
"""


def has_font(language):
    command = ["fc-list", f":lang={language}"]
    return shutil.which("fc-list") and subprocess.check_output(command).strip()


pytestmark = pytest.mark.skipif(not has_font("en"), reason="needs fontconfig and a font")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def black_video_factory(ffmpeg):
    def create_video(size="320x180", name="film.mkv", options=""):
        inputs = f"-f lavfi -i color=s={size}:r=4:d=3,format=yuv444p -f lavfi -i sine=d=3:r=8000"
        ffmpeg(inputs, "-c:a aac -preset ultrafast", options, Path(name).absolute())

    return create_video


@pytest.fixture
def frame_decoder(ffmpeg):
    """A function that decodes a 4 fps video at its display size to (frame, row, column, RGB)."""

    def decode_frames(name="film.burned.mkv"):
        video = probe_media(Path(name)).video
        output_options = f"-vf scale={video.width}:{video.height} -pix_fmt rgb24 -f rawvideo -"
        pixels = np.frombuffer(ffmpeg("-i", Path(name).absolute(), output_options), np.uint8)
        return pixels.reshape(-1, video.height, video.width, 3).astype(int)

    return decode_frames


def write_srt(text, name="film.en.srt"):
    Path(name).write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n", encoding="utf-8")


def get_bounding_box(mask):
    """Return (left, right, top, bottom) of the true pixels, as fractions of the frame size."""
    rows, columns = np.nonzero(mask)
    height, width = mask.shape
    return columns.min() / width, columns.max() / width, rows.min() / height, rows.max() / height


def get_text_bounding_box(frame):
    return get_bounding_box(frame.max(axis=2) > 70)


def test_text_is_visible_only_during_cue_and_audio_is_copied(
    black_video_factory, frame_decoder, ffmpeg
):
    black_video_factory()
    write_srt(CUE_TEXT)
    fractions = []
    burn_video(
        probe_media(Path("film.mkv")),
        [open_source(Path("film.en.srt"))],
        JobOptions(),
        on_progress=fractions.append,
    )
    decoded_frames = frame_decoder()
    assert [frame.max() > 70 for frame in decoded_frames[[1, 2, 5, 6, 9, 10]]] == [0, 0, 1, 1, 0, 0]
    left, right, top, bottom = get_text_bounding_box(decoded_frames[6])
    assert left == pytest.approx(1 - right, abs=0.02)
    assert 0.85 < top < bottom < 0.97
    audio_hash_options = "-map 0:a -c copy -f md5 -"
    assert ffmpeg("-i film.burned.mkv", audio_hash_options) == ffmpeg(
        "-i film.mkv", audio_hash_options
    )
    assert fractions[-1] > 0.9


def test_text_box_is_independent_of_resolution_and_pixel_aspect_ratio(
    black_video_factory, frame_decoder
):
    write_srt(CUE_TEXT)
    boxes = []
    for size, options in [("1280x720", ""), ("641x361", ""), ("480x540", "-vf setsar=2")]:
        black_video_factory(size, options=options)
        assert run_command(["burn", "film.mkv", "film.en.srt"]) == 0
        boxes.append(get_text_bounding_box(frame_decoder()[6]))
    assert boxes[1:] == [pytest.approx(boxes[0], abs=0.015)] * 2


def test_rotated_video_has_upright_text_within_frame(black_video_factory, frame_decoder, ffmpeg):
    black_video_factory("640x360", "flat.mp4")
    try:
        ffmpeg("-display_rotation 90 -i flat.mp4 -c copy film.mp4")
    except subprocess.CalledProcessError:  # before ffmpeg 6
        ffmpeg("-i flat.mp4 -c copy -metadata:s:v rotate=90 film.mp4")
    write_srt(CUE_TEXT)
    assert run_command(["burn", "film.mp4", "film.en.srt"]) == 0
    frame = frame_decoder("film.burned.mp4")[6]
    left, right, top, _ = get_text_bounding_box(frame)
    assert frame.shape[:2] == (640, 360)
    assert 0.03 < left < 0.25 < 0.75 < right < 0.97
    assert top > 0.85


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ja", "おめでとうございます無事にインストールが完了しましたので次に進みます"),
        ("ar", "تهانينا! لقد قمت بتثبيت البرنامج بنجاح."),
    ],
)
def test_non_latin_text_fits_portrait_video(black_video_factory, frame_decoder, language, text):
    if not has_font(language):
        pytest.skip(f"needs a font for {language}")
    black_video_factory("360x640")
    write_srt(text, f"film.{language}.srt")
    assert run_command(["burn", "film.mkv", f"film.{language}.srt"]) == 0
    left, right, _, _ = get_text_bounding_box(frame_decoder()[6])
    assert 0.03 < left < 0.35 < 0.65 < right < 0.97


def test_shorts_preset_highlights_words_at_project_timestamps(black_video_factory, frame_decoder):
    black_video_factory("360x640")
    write_srt("FIRST LATER")
    words = (Word("FIRST", 1000, 1100), Word(" LATER", 1150, 2000))
    document = Document("en", cues=(Cue(1000, 2000, "FIRST LATER", words),))
    write_project(Path("film.en.subtool"), Project(document))
    assert run_command(["burn", "film.mkv", "film.en.srt", "--preset", "shorts"]) == 0
    decoded_frames = frame_decoder()
    first_text_index = next(index for index, frame in enumerate(decoded_frames) if frame.max() > 70)
    first_highlight, second_highlight = (
        get_bounding_box(frame[..., 0] - frame[..., 2] > 150)
        for frame in decoded_frames[first_text_index : first_text_index + 2]
    )
    assert first_highlight[1] < 0.5 < second_highlight[1]
    assert 0.55 < second_highlight[2] < second_highlight[3] < 0.66


def test_unreadable_project_does_not_block_adjacent_subtitle_file(black_video_factory):
    black_video_factory()
    write_srt("Hello")
    Path("film.en.subtool").write_text('{"version": 2}')
    assert run_command(["burn", "film.mkv", "film.en.srt", "--preset", "shorts"]) == 0


@pytest.mark.parametrize(("arguments", "is_red"), [([], True), (["--preset", "default"], False)])
def test_ass_style_is_preserved_unless_preset_is_given(
    black_video_factory, frame_decoder, arguments, is_red
):
    Path("font.ttf").write_bytes(b"not a real font")
    black_video_factory(options="-attach font.ttf -metadata:s:t mimetype=font/ttf")
    Path("film.en.ass").write_text(RED_SIGN_ASS)
    assert run_command(["burn", "film.mkv", "film.en.ass", *arguments]) == 0
    frame = frame_decoder()[6]
    assert (frame[..., 0] - frame[..., 1] > 150).any() == is_red
    assert (get_text_bounding_box(frame)[2] > 0.85) != is_red


def test_special_characters_in_paths_are_supported(
    black_video_factory, frame_decoder, tmp_path, monkeypatch
):
    name = "-Ep1:pilot [it's, a=b;c\\ 100%d]"
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    black_video_factory(name=f"{name}.mkv")
    write_srt("Hello", f"{name}.en.srt")
    assert run_command(["burn", "--", f"{name}.mkv", f"{name}.en.srt"]) == 0
    assert frame_decoder(f"{name}.burned.mkv")[6].max() > 70


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_non_utf8_file_name_is_supported(black_video_factory, frame_decoder):
    name = os.fsdecode(b"caf\xe9")
    black_video_factory(name=f"{name}.mkv")
    write_srt("Hello")
    assert run_command(["mux", f"{name}.mkv", "film.en.srt"]) == 0
    assert run_command(["burn", f"{name}.subtitled.mkv", "film.en.srt"]) == 0
    assert frame_decoder(f"{name}.subtitled.burned.mkv")[6].max() > 70


@pytest.mark.parametrize("options", ["", "-live 1"], ids=["with duration", "no duration"])
def test_missing_font_fails_without_output_file(black_video_factory, tmp_path, capsys, options):
    black_video_factory(options=options)
    write_srt("Hello \U00010fb0\U0010fffd")
    assert run_command(["burn", "film.mkv", "film.en.srt"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "film.en.srt: no installed font can draw" in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["film.en.srt", "film.mkv"]


def test_interrupt_leaves_no_output_file(black_video_factory, tmp_path):
    black_video_factory()
    write_srt("Hello")

    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        burn_video(
            probe_media(Path("film.mkv")),
            [open_source(Path("film.en.srt"))],
            JobOptions(),
            on_progress=raise_interrupt,
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["film.en.srt", "film.mkv"]


def test_audio_only_input_is_rejected(english_copy, capsys):
    write_srt("Hello")
    assert run_command(["burn", english_copy.name, "film.en.srt"]) == 1
    assert "has no video stream" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "stem_suffix"), [("burn", "burned"), ("mux", "subtitled")])
def test_unparsable_cue_writes_video_and_exits_with_1(
    black_video_factory, capsys, command, stem_suffix
):
    black_video_factory()
    Path("film.en.srt").write_text("0:01,0 --> 0:02,0\nRead\n\n2\n0:0x,0 --> 0:03,0\nLost\n")
    assert run_command([command, "film.mkv", "film.en.srt"]) == 1
    assert "1 cue could not be read" in capsys.readouterr().err
    assert Path(f"film.{stem_suffix}.mkv").exists()
