import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.errors import SubtoolError
from subtool.media import probe as probe_module
from subtool.media.audio import SAMPLE_RATE, decode_audio
from subtool.media.probe import probe_media, select_audio_stream

VIDEO_INPUT = "-f lavfi -i color=s=64x36:r=25"
BROADCAST_OPTIONS = "-c:v mpeg2video -c:a mp2 -ar 48000"
CHORD_SOURCE = "aevalsrc=0.3*(sin(2*PI*220*t)+sin(2*PI*277*t)+sin(2*PI*330*t)):s=16000"
MAX_CODEC_DELAY_SECONDS = 0.025


def start_decoding(path):
    media = probe_media(path)
    return decode_audio(media, select_audio_stream(media))


@pytest.fixture(scope="module")
def long_file(ffmpeg, tmp_path_factory):
    """A small file lasting two hours: short audio packets separated by timestamp gaps."""
    path = tmp_path_factory.mktemp("long") / "long.mka"
    ffmpeg("-f lavfi -i sine=d=120:r=8000 -af asetpts=PTS*60 -c:a flac", path)
    return path


@pytest.mark.parametrize(
    ("name", "delay_seconds", "options"),
    [
        ("late.mkv", 4.9, "-c:v mpeg4 -c:a flac"),
        ("late.mp4", 2, "-c:v mpeg4 -c:a aac"),
        ("late.webm", 2, "-c:v libvpx -c:a libopus -compression_level 0"),
        ("late.mpg", 2, BROADCAST_OPTIONS),
        ("late.ts", 2, f"{BROADCAST_OPTIONS} -output_ts_offset 600"),
        ("very-late.ts", 20, BROADCAST_OPTIONS),
        ("very-late.mkv", 40, "-c:v mpeg4 -c:a flac"),
        ("offset.mkv", 0, "-c:v mpeg4 -c:a flac -output_ts_offset 600"),
    ],
)
def test_delayed_audio_is_aligned_to_playback_time(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, name, delay_seconds, options
):
    ffmpeg(
        VIDEO_INPUT,
        f"-itsoffset {delay_seconds} -i",
        speech_wav,
        f"-t {delay_seconds + 12}",
        options,
        tmp_path / name,
    )
    samples, warnings = audio_reader(tmp_path / name)
    assert speech_locator(samples)[0] == pytest.approx(
        1 + delay_seconds, abs=MAX_CODEC_DELAY_SECONDS
    )
    assert warnings == []


@pytest.mark.parametrize(
    ("name", "gap_seconds", "options"),
    [
        ("gap.mkv", 3, "-c:v mpeg4 -c:a pcm_s16le"),
        ("small.mkv", 0.064, "-c:v mpeg4 -c:a pcm_s16le"),
        ("gap.ts", 12, "-c:v mpeg2video -c:a mp2 -pes_payload_size 0"),
        ("long-gap.ts", 70, "-c:v mpeg2video -c:a mp2 -pes_payload_size 0"),
        ("offset.ts", 130, "-c:v mpeg2video -c:a mp2 -pes_payload_size 0 -output_ts_offset 600"),
    ],
)
def test_timestamp_gaps_are_filled_with_silence(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, name, gap_seconds, options
):
    gap_options = f"-af asetpts='PTS+gte(T,5)*{gap_seconds}/TB' -t {gap_seconds + 12}"
    ffmpeg(VIDEO_INPUT, "-i", speech_wav, gap_options, options, tmp_path / name)
    samples, _ = audio_reader(tmp_path / name)
    assert speech_locator(samples, 1)[0] == pytest.approx(1, abs=2 * MAX_CODEC_DELAY_SECONDS)
    assert speech_locator(samples, 8)[0] == pytest.approx(
        8 + gap_seconds, abs=2 * MAX_CODEC_DELAY_SECONDS
    )


@pytest.mark.parametrize("clock_offsets", [(0, 80), (0, 3600), (0, 0), (0, 900, 100)])
def test_clock_reset_in_joined_broadcast_adds_no_silence(
    ffmpeg, speech_wav, audio_reader, tmp_path, clock_offsets
):
    options = f"-t 11 {BROADCAST_OPTIONS} -f mpegts -output_ts_offset"
    parts = [
        ffmpeg(VIDEO_INPUT, "-i", speech_wav, f"{options} {offset} -") for offset in clock_offsets
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    samples, _ = audio_reader(tmp_path / "joined.ts")
    assert len(samples) / SAMPLE_RATE == pytest.approx(11 * len(parts), abs=0.2)


@pytest.mark.parametrize("name", ["both.ts", "both.mkv"])
@pytest.mark.parametrize("channel_counts", [(2, 6), (6, 2)])
def test_channel_layout_change_preserves_timing(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, name, channel_counts
):
    for part_index, channel_count in enumerate(channel_counts):
        trim_options = f"-af atrim={part_index * 6.4}:{part_index * 6.4 + 6.4},asetpts=PTS-STARTPTS"
        ffmpeg(
            "-i",
            speech_wav,
            trim_options,
            f"-ar 48000 -ac {channel_count}",
            tmp_path / f"{part_index}.ac3",
        )
    joined = tmp_path / "joined.ac3"
    joined.write_bytes((tmp_path / "0.ac3").read_bytes() + (tmp_path / "1.ac3").read_bytes())
    ffmpeg("-i", joined, "-c copy", tmp_path / name)
    samples, _ = audio_reader(tmp_path / name)
    assert speech_locator(samples, 1)[0] == pytest.approx(1, abs=0.05)
    assert speech_locator(samples, 8)[0] == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize(
    "pan",
    [
        "stereo|c0=c0|c1=c0",
        "stereo|c0=c0|c1=-1*c0",
        "stereo|c0=c0|c1=-0.8*c0",
        "stereo|c1=c0",
        "5.1|FC=c0",
        "5.1|FL=c0|FR=c0",
        "5.1|BL=c0",
        "7.1|FC=c0",
        "quad|FL=c0|FR=c0",
        "3c|c2=c0",
    ],
)
def test_downmix_preserves_speech_in_any_channel(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, pan
):
    ffmpeg("-i", speech_wav, f"-af pan={pan} -c:a pcm_s16le", tmp_path / "panned.mkv")
    samples, _ = audio_reader(tmp_path / "panned.mkv")
    assert speech_locator(samples) == pytest.approx((1, 1), abs=0.01)
    assert samples.std() > 0.05 * audio_reader(speech_wav)[0].std()


def test_downmix_preserves_speech_across_phase_inversion(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path
):
    invert_options = "-af aeval='val(0)|if(gte(t,6),-1,1)*val(0)':c=stereo"
    ffmpeg("-i", speech_wav, invert_options, tmp_path / "flip.wav")
    samples, _ = audio_reader(tmp_path / "flip.wav")
    assert speech_locator(samples, 1) == pytest.approx((1, 1), abs=0.01)
    assert speech_locator(samples, 8) == pytest.approx((8, 1), abs=0.01)


@pytest.mark.parametrize(
    ("pan", "music_level", "min_correlation"),
    [("FC=c0|FL=c1|FR=c1|BL=c1|BR=c1", 0.5, 0.8), ("FC=c1|FL=c0|FR=c0", 0.1, 0.85)],
)
def test_surround_downmix_preserves_speech_over_music(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, pan, music_level, min_correlation
):
    graph = (
        f"{CHORD_SOURCE},volume={music_level}[music];[0][music]join=map=0.0-FL|1.0-FR,pan=5.1|{pan}"
    )
    ffmpeg("-i", speech_wav, "-t 11 -filter_complex", graph, tmp_path / "film.wav")
    position_seconds, correlation = speech_locator(audio_reader(tmp_path / "film.wav")[0])
    assert position_seconds == 1
    assert correlation > min_correlation


def test_quantization_preserves_very_quiet_audio(ffmpeg, speech_wav, audio_reader, tmp_path):
    ffmpeg(
        "-i", speech_wav, "-af volume=0.00001:precision=float -c:a pcm_f32le", tmp_path / "q.wav"
    )
    np.testing.assert_allclose(
        audio_reader(tmp_path / "q.wav")[0] * 1e5, audio_reader(speech_wav)[0], atol=1e-4
    )


def test_non_finite_and_out_of_range_samples_are_sanitized(ffmpeg, audio_reader, tmp_path):
    np.array([np.nan, np.inf, 3, -3, 0.5] * 4000, np.float32).tofile(tmp_path / "raw")
    ffmpeg("-f f32le -ar 16000 -i", tmp_path / "raw", "-c:a copy", tmp_path / "invalid.wav")
    samples, _ = audio_reader(tmp_path / "invalid.wav")
    assert np.isfinite(samples).all()
    assert np.abs(samples).max() <= 1


@pytest.mark.parametrize(
    "name", ["truncated.mkv", "truncated.mp4", "truncated.mp3", "truncated.flac", "truncated.wav"]
)
def test_truncated_file_decodes_partially_with_warning(
    ffmpeg, speech_wav, audio_reader, speech_locator, tmp_path, name
):
    path = tmp_path / name
    ffmpeg("-i", speech_wav, "-movflags faststart" if name == "truncated.mp4" else "", path)
    os.truncate(path, path.stat().st_size * 6 // 10)
    samples, [warning] = audio_reader(path)
    assert speech_locator(samples)[0] == pytest.approx(1, abs=MAX_CODEC_DELAY_SECONDS)
    assert f"stops at 0:00:{round(len(samples) / SAMPLE_RATE):02}" in warning


@pytest.mark.parametrize(
    "name",
    ["1.1 Ep1:pilot", "-x", "[G] 日本語 it's #1 100%d", *["caf\udce9"] * (sys.platform == "linux")],
)
def test_file_name_with_special_characters_is_decoded(
    speech_wav, audio_reader, speech_locator, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    path = shutil.copy(speech_wav, tmp_path / f"{name}.wav").relative_to(tmp_path)
    assert speech_locator(audio_reader(path)[0])[0] == 1


def test_read_matches_array_slicing(ffmpeg, speech_wav, tmp_path):
    ffmpeg(VIDEO_INPUT, "-itsoffset 1.3 -stream_loop 3 -i", speech_wav, "-t 40", tmp_path / "a.mkv")
    with start_decoding(tmp_path / "a.mkv") as audio:
        all_samples = audio.read_samples(0, audio.sample_count)
        assert len(all_samples) == audio.sample_count

        @settings(derandomize=True, database=None, deadline=None, max_examples=60)
        @given(st.integers(-50_000, 700_000), st.integers(0, 700_000))
        def assert_read_matches_slice(start, stop):
            np.testing.assert_array_equal(
                audio.read_samples(start, stop), all_samples[max(start, 0) : stop]
            )

        assert_read_matches_slice()
        with ThreadPoolExecutor(4) as pool:
            parts = pool.map(
                lambda start: audio.read_samples(start, start + 999),
                range(0, len(all_samples), 999),
            )
        np.testing.assert_array_equal(np.concatenate(list(parts)), all_samples)


def test_progress_increases_to_one(ffmpeg, tmp_path):
    ffmpeg("-f lavfi -i sine=d=100:r=8000", tmp_path / "tone.wav")
    media, fractions = probe_media(tmp_path / "tone.wav"), []
    with decode_audio(media, select_audio_stream(media), fractions.append) as audio:
        audio.wait_until_decoded()
    assert fractions == pytest.approx([0.3, 0.6, 0.9, 1, 1])


def test_duration_limit_is_enforced_during_decoding(long_file, monkeypatch):
    media = probe_media(long_file)
    monkeypatch.setattr(probe_module, "MAX_DURATION_MS", 60_000)
    with (
        decode_audio(media, media.audio[0]) as audio,
        pytest.raises(SubtoolError, match="limit"),
    ):
        audio.wait_until_decoded()


def test_close_kills_ffmpeg_and_wait_raises(long_file):
    initial_children = set(psutil.Process().children())
    audio = start_decoding(long_file)
    audio.close()
    assert set(psutil.Process().children()) <= initial_children
    with pytest.raises(SubtoolError):
        audio.wait_until_decoded()


def test_ffmpeg_is_killed_at_interpreter_exit(long_file):
    program = (
        "import pathlib, psutil, sys; from subtool.media import audio, probe\n"
        "media = probe.probe_media(pathlib.Path(sys.argv[1]))\n"
        "audio.decode_audio(media, media.audio[0])\n"
        "print(psutil.Process().children()[0].pid, flush=True); raise KeyboardInterrupt"
    )
    result = subprocess.run([sys.executable, "-c", program, long_file], capture_output=True)
    assert not psutil.pid_exists(int(result.stdout))
