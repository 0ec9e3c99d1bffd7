import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from subtool.errors import SubtoolError
from subtool.media.audio import decode_audio
from subtool.media.probe import probe_media, select_audio_stream
from subtool.review.actions.playback import decrease_speed, increase_speed, reset_speed
from subtool.review.playback.ffplay import FfplayPlayer
from subtool.review.playback.mpv import MpvPlayer, _open_connection
from subtool.review.playback.peaks import compute_peaks, read_cached_peaks
from subtool.review.playback.player import Player
from subtool.review.playback.selection import create_player

needs_mpv = pytest.mark.skipif(not shutil.which("mpv"), reason="needs mpv")
needs_ffplay = pytest.mark.skipif(not shutil.which("ffplay"), reason="needs ffplay")
WAIT_TIMEOUT_SECONDS = 60
ASS_TEMPLATE = (
    "[Script Info]\n[Events]\nFormat: Start, End, Text\nDialogue: 0:00:04.00,0:00:09.00,{}\n"
)


async def wait_until(condition):
    async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
        while not (await result if asyncio.iscoroutine(result := condition()) else result):
            await asyncio.sleep(0.02)


def run_with_player(player_class, path, scenario, track_number=None):
    """Run the coroutine `scenario` with a new player, and return the errors that it reported."""

    async def run_scenario():
        media, errors = probe_media(path), []
        player = player_class(media, select_audio_stream(media, track_number), errors.append)
        try:
            await scenario(player)
        finally:
            await player.close()
        return errors

    return asyncio.run(run_scenario())


async def play_span_to_end(player, start_ms, end_ms):
    player.start_playback(start_ms, end_ms)
    await wait_until(lambda: not player.is_playing)


@pytest.fixture(scope="module")
def beep_video(ffmpeg, tmp_path_factory):
    """Return a video that starts at timestamp 600 s, with a beep at 2.2-2.3 s on audio track 2."""
    path = tmp_path_factory.mktemp("beep") / "-a: b.mkv"
    tone = r"aevalsrc=sin(3000*t)*between(t\,2.2\,2.3)/2:d=4"
    ffmpeg(
        f"-f lavfi -i color=s=32x32:d=4 -f lavfi -i anullsrc=d=4 -f lavfi -i {tone}",
        "-map 0 -map 1 -map 2 -c:v mpeg4 -g 250 -c:a flac -output_ts_offset 600",
        path,
    )
    return path


def find_beep_span(pcm_path, sample_rate):
    """Return the times, in ms, of the first and last loud samples of a 16-bit PCM file."""
    loud_times_ms = (
        np.flatnonzero(np.abs(np.fromfile(pcm_path, np.int16)) > 3000) * 1000 / sample_rate
    )
    return loud_times_ms[0], loud_times_ms[-1]


@needs_mpv
def test_mpv_plays_selected_track_with_transcript_timestamps(beep_video, tmp_path):
    pcm_path = tmp_path / "output.pcm"
    with (Path(os.environ["MPV_HOME"]) / "mpv.conf").open("a") as settings:
        settings.write(f"ao=pcm\nao-pcm-file={pcm_path}\nao-pcm-waveheader=no\naudio-format=s16\n")
        settings.write("rebase-start-time=no\n")
    errors = run_with_player(
        MpvPlayer, beep_video, lambda player: play_span_to_end(player, 2000, 2500), track_number=2
    )
    assert errors == []
    assert find_beep_span(pcm_path, 44_100) == pytest.approx((200, 300), abs=10)


@needs_ffplay
def test_ffplay_plays_only_requested_span_of_selected_track(beep_video, tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_AUDIODRIVER", "disk")
    monkeypatch.setenv("SDL_DISKAUDIOFILE", str(pcm_path := tmp_path / "output.pcm"))
    errors = run_with_player(
        FfplayPlayer,
        beep_video,
        lambda player: play_span_to_end(player, 2230, 2270),
        track_number=2,
    )
    assert errors == []
    start_ms, end_ms = find_beep_span(pcm_path, 44_100)
    assert end_ms - start_ms == pytest.approx(40, abs=3)


@needs_ffplay
def test_ffplay_reports_missing_audio_device(beep_video, monkeypatch):
    monkeypatch.setenv("SDL_AUDIODRIVER", "absent")
    [error] = run_with_player(
        FfplayPlayer, beep_video, lambda player: play_span_to_end(player, 0, 100)
    )
    assert error.startswith("No audio: ffplay: Could not")


@needs_mpv
def test_mpv_reuses_process_reloads_subtitles_and_restarts_after_quit(italian_clip):
    async def check_playback(player):
        player.show_subtitles(ASS_TEMPLATE.format("before"))
        await play_span_to_end(player, 5000, 5200)
        connection = await _open_connection(player.ipc_address)
        pid = await connection.run_command("get_property", "pid")

        async def is_subtitle_shown(text):
            return await connection.run_command("get_property", "sub-text") == text

        assert player.position_ms == 5200
        assert await connection.run_command("get_property", "time-pos") == pytest.approx(
            5.2, abs=0.05
        )
        await wait_until(lambda: is_subtitle_shown("before"))
        player.show_subtitles(ASS_TEMPLATE.format("after"))
        await wait_until(lambda: is_subtitle_shown("after"))
        await play_span_to_end(player, 6000, 6100)
        assert await connection.run_command("get_property", "pid") == pid
        assert os.name == "nt" or Path(player.ipc_address).parent.stat().st_mode & 0o077 == 0

        connection.send_command("quit")
        await wait_until(player._has_process_exited)
        connection.writer.close()
        await play_span_to_end(player, 7000, 7100)
        assert player.position_ms == 7100

    assert set(run_with_player(MpvPlayer, italian_clip, check_playback)) == {
        "No audio: mpv found no audio device"
    }


@needs_mpv
@pytest.mark.parametrize("clip_fixture", ["italian_clip", "english_clip"])
def test_mpv_still_plays_after_span_beyond_media_end(request, clip_fixture):
    async def check_playback(player):
        await play_span_to_end(player, 90_000, 91_000)
        await play_span_to_end(player, 1000, 1100)
        assert player.position_ms == 1100

    errors = run_with_player(MpvPlayer, request.getfixturevalue(clip_fixture), check_playback)
    assert all("audio device" in error for error in errors)


@needs_mpv
def test_loop_restarts_at_span_start(english_clip):
    async def check_playback(player):
        player.start_playback(3000, 3300, loop=True)
        await wait_until(lambda: player.position_ms == 3300)
        await wait_until(lambda: player.position_ms < 3300)
        assert player.is_playing and player.position_ms >= 3000

    run_with_player(MpvPlayer, english_clip, check_playback)


@needs_mpv
@pytest.mark.skipif(os.name == "nt", reason="mpv cannot inherit a pipe there")
def test_mpv_exits_when_parent_process_is_killed(english_clip):
    script = """if True:
        import asyncio, pathlib, sys
        from subtool.media.probe import probe_media
        from subtool.review.playback.mpv import MpvPlayer
        async def start_player():
            media = probe_media(pathlib.Path(sys.argv[1]))
            player = MpvPlayer(media, media.audio[0], str)
            await player._ensure_connection()
            print(player.ipc_address, flush=True)
            await asyncio.sleep(60)
        asyncio.run(start_player())
    """

    async def check_mpv_exits_with_parent(review_process, address):
        connection = await _open_connection(address)
        review_process.kill()
        with pytest.raises(SubtoolError, match="closed"):
            await connection.wait_for_message("event", "none")
        connection.writer.close()
        shutil.rmtree(Path(address).parent)

    command = [sys.executable, "-c", script, english_clip]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as review_process:
        asyncio.run(
            check_mpv_exits_with_parent(review_process, review_process.stdout.readline().strip())
        )


@pytest.mark.parametrize(
    ("variable", "value", "expected_error"),
    [("SSH_TTY", "/dev/pts/1", "over SSH"), ("PATH", "", "install mpv")],
)
def test_unavailable_player_raises_with_reason(
    english_clip, monkeypatch, variable, value, expected_error
):
    media = probe_media(english_clip)
    monkeypatch.setenv(variable, value)
    with pytest.raises(SubtoolError, match=expected_error):
        create_player(media, media.audio[0], print).start_playback(0, 1000)


def test_peaks_use_transcript_timestamps_and_are_cached_per_track(
    beep_video, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    media = probe_media(beep_video)
    with decode_audio(media, media.audio[1]) as audio:
        peaks = compute_peaks(audio, media, media.audio[1])
    assert [index for index, peak in enumerate(peaks) if peak > 200] == list(range(220, 230))
    assert read_cached_peaks(media, media.audio[1]) == peaks
    assert read_cached_peaks(media, media.audio[0]) is None


@pytest.mark.parametrize("speed", [0.5, 1.0, 1.5, 2.0])
@pytest.mark.parametrize(
    "player_class",
    [pytest.param(MpvPlayer, marks=needs_mpv), pytest.param(FfplayPlayer, marks=needs_ffplay)],
)
def test_speed_scales_span_duration_and_keeps_pitch(
    ffmpeg, tmp_path, monkeypatch, player_class, speed
):
    path, pcm_path, positions_ms = tmp_path / "tone.mka", tmp_path / "output.pcm", []
    ffmpeg("-f lavfi -i sine=440:d=6 -af volume=4 -c:a flac -output_ts_offset 600", path)
    monkeypatch.setenv("SDL_AUDIODRIVER", "disk")
    monkeypatch.setenv("SDL_DISKAUDIOFILE", str(pcm_path))
    with (Path(os.environ["MPV_HOME"]) / "mpv.conf").open("a") as settings:
        settings.write(f"ao=pcm\nao-pcm-file={pcm_path}\nao-pcm-waveheader=no\naudio-format=s16\n")
        settings.write("audio-pitch-correction=no\n")

    async def play_span(player):
        player.set_speed(speed)
        await play_span_to_end(player, 2000, 3000)
        positions_ms.append(player.position_ms)

    assert run_with_player(player_class, path, play_span) == []
    start_ms, end_ms = find_beep_span(pcm_path, 44_100)
    assert (end_ms - start_ms) * speed == pytest.approx(1000, abs=60)
    samples = np.fromfile(pcm_path, np.int16)
    peak_hz = np.abs(np.fft.rfft(samples)).argmax() * 44_100 / len(samples)
    assert peak_hz == pytest.approx(440, abs=5)
    assert positions_ms == [3000]


def test_speed_change_resumes_at_playhead_and_keeps_loop_span():
    class RecordingPlayer(Player):
        async def _play_span(self, start_ms, end_ms):
            spans.append((start_ms, end_ms, self.speed))
            if len(spans) == 1:
                self.position_ms = 1400
                await asyncio.Event().wait()

    async def change_speed():
        player = RecordingPlayer(pytest.fail)
        player.start_playback(1000, 2000, loop=True)
        await wait_until(lambda: spans)
        player.set_speed(0.5)
        await wait_until(lambda: len(spans) >= 3)
        assert player.is_playing
        await player.close()

    spans = []
    asyncio.run(change_speed())
    assert spans[:3] == [(1000, 2000, 1), (1400, 2000, 0.5), (1000, 2000, 0.5)]


def test_speed_actions_step_and_stop_at_limits(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        speeds = []
        for action in [decrease_speed] * 3 + [reset_speed] + [increase_speed] * 4:
            action(driver.editor)
            speeds.append(driver.editor.player.speed)
        assert speeds == [0.75, 0.5, 0.5, 1, 1.25, 1.5, 2, 2]
        await driver.wait_for_text("Playback speed 2×")
