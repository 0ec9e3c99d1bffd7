import socket

import pytest

from subtool.errors import SubtoolError
from subtool.media.probe import probe_media, select_audio_stream

VIDEO_INPUT = "-f lavfi -i color=s=64x36:r=25:d=1"


@pytest.fixture
def media_factory(ffmpeg, tmp_path):
    """A function that creates and probes a file with the given audio tracks.

    Each track is a string of the form "language title disposition".
    """

    def create_media(*tracks, name="tracks.mkv"):
        options = ""
        for index, (language, title, disposition) in enumerate(map(str.split, tracks)):
            options += f" -map 0 -metadata:s:{index} language={language}"
            options += f" -disposition:{index} {disposition}"
            options += (
                f" -metadata:s:{index} title={title} -metadata:s:{index} handler_name={title}"
            )
        ffmpeg("-f lavfi -i sine=d=0.2", options, tmp_path / name)
        return probe_media(tmp_path / name)

    return create_media


def test_probe_reports_sample_duration_and_streams(italian_clip):
    media = probe_media(italian_clip)
    assert media.duration_ms == pytest.approx(32_000, abs=20)
    assert (media.video.width, media.video.height, media.frame_rate) == (640, 360, (25, 1))
    assert str(select_audio_stream(media)) == "1 (it, mono)"


@pytest.mark.parametrize(
    ("tracks", "language", "expected_number"),
    [
        (["eng A 0", "eng B 0"], None, 1),
        (["eng A 0", "eng B default"], None, 2),
        (["eng A default", "ger B 0"], "de", 2),
        (["eng A default", "por B 0"], "pt-BR", 2),
        (["eng A default", "nob B 0"], "no", 2),
        (["eng A 0", "ger B default"], "fr", 2),
        (["eng A comment+default", "eng B 0"], None, 2),
        (["eng Director's_commentary default", "xx1 B 0"], "en", 2),
        (["ger Audiokommentar default", "ger B 0"], None, 2),
        (["eng A visual_impaired", "eng B 0"], None, 2),
        (["eng Commentary 0"], None, 1),
    ],
)
def test_audio_selection_ranks_by_commentary_language_and_default_flag(
    media_factory, tracks, language, expected_number
):
    assert select_audio_stream(media_factory(*tracks), language=language).number == expected_number


@pytest.mark.parametrize(
    ("tracks", "language", "expected_number"),
    [
        (["eng A default+dub", "ita B original"], None, 2),
        (["fre A default", "ita B original"], None, 2),
        (["fre A default+dub", "ita B 0"], None, 2),
        (["fre Doublage default", "ita B 0"], None, 2),
        (["ger A default", "jpn Originalton 0"], None, 2),
        (["eng Original-dub default", "jpn B 0"], None, 2),
        (["eng A default", "ita B 0"], None, 2),
        (["eng A 0", "ita B default+dub"], None, 1),
        (["eng A original", "ita B default"], None, 1),
        (["eng A default", "und B 0"], None, 1),
        (["eng A default", "ita Commentary original"], None, 1),
        (["ita A 0", "fre Dublin default"], None, 2),
        (["fre A dub", "ita B default+original"], "fr", 1),
    ],
)
def test_prefer_original_ranks_original_audio_above_dubs(
    media_factory, tracks, language, expected_number
):
    stream = select_audio_stream(media_factory(*tracks), None, language, prefer_original=True)
    assert stream.number == expected_number


def test_mp4_commentary_is_detected_from_handler_name(media_factory):
    media = media_factory("eng Commentary default", "eng SoundHandler 0", name="tracks.mp4")
    assert select_audio_stream(media).number == 2


def test_track_number_overrides_ranking_and_invalid_number_lists_tracks(media_factory):
    media = media_factory("eng Commentary comment", "eng Main default")
    assert select_audio_stream(media, 1).title == "Commentary"
    with pytest.raises(SubtoolError, match=r"no audio track 3, only 1 \(en, Commentary.*2 \("):
        select_audio_stream(media, 3)


def test_selecting_audio_without_audio_stream_raises(ffmpeg, tmp_path):
    ffmpeg(VIDEO_INPUT, tmp_path / "mute.mkv")
    with pytest.raises(SubtoolError, match=r"mute\.mkv: has no audio track"):
        select_audio_stream(probe_media(tmp_path / "mute.mkv"))


def test_video_size_accounts_for_pixel_aspect_ratio(ffmpeg, tmp_path):
    ffmpeg(VIDEO_INPUT, "-vf setsar=2 -r 24000/1001", tmp_path / "wide.mkv")
    video = probe_media(tmp_path / "wide.mkv").video
    assert (video.width, video.height, video.frame_rate) == (128, 36, (24000, 1001))


def test_cover_art_is_not_a_video_stream(ffmpeg, tmp_path):
    cover = "-map 0 -map 1 -frames:v 1 -c:v png -disposition:v attached_pic"
    ffmpeg("-f lavfi -i sine=d=1", VIDEO_INPUT, cover, tmp_path / "song.flac")
    media = probe_media(tmp_path / "song.flac")
    assert (media.video, media.frame_rate) == (None, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.mp4", b""),
        ("noise.mkv", bytes(range(256)) * 20),
        ("notes.txt", b"Some notes.\n" * 200),
        ("film.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n"),
    ],
)
def test_non_media_file_raises_one_line_error(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SubtoolError, match=rf"\A[^\n]*{name}: [^\n@]*audio or video[^\n@]*\Z"):
        probe_media(tmp_path / name)


def test_probe_reports_missing_file_directory_and_missing_ffprobe(
    tmp_path, italian_clip, monkeypatch
):
    with pytest.raises(SubtoolError, match="no such file"):
        probe_media(tmp_path / "gone.mkv")
    with pytest.raises(SubtoolError, match="is a directory"):
        probe_media(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SubtoolError, match=r"ffprobe is not installed.*install ffmpeg"):
        probe_media(italian_clip)


def test_duration_over_24_hours_is_rejected(ffmpeg, tmp_path):
    ffmpeg("-f lavfi -i sine=d=2 -af asetpts=PTS*50000 -c:a pcm_s16le", tmp_path / "long.mka")
    with pytest.raises(SubtoolError, match="limit of 24 hours"):
        probe_media(tmp_path / "long.mka")


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{url}'\n",
    ],
)
@pytest.mark.parametrize("name", ["film.mkv", "film.m3u8"])
def test_playlist_cannot_open_network_urls(tmp_path, playlist, name):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/film.ts"
        (tmp_path / name).write_text(playlist.format(url=url))
        with pytest.raises(SubtoolError, match=name):
            probe_media(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
