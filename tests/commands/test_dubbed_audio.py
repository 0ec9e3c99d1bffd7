"""Audio track selection by `make`, for a file whose default track is an English dub."""

import pytest

import subtool


@pytest.fixture
def dubbed_media(ffmpeg, english_clip, italian_clip, tmp_path):
    options = "-map 0:a -map 1:a -t 10 -c:a flac -metadata:s:0 language=eng"
    options += " -metadata:s:1 language=ita -disposition:0 default+dub -disposition:1 original"
    ffmpeg("-i", english_clip, "-i", italian_clip, options, tmp_path / "film.mkv")
    return tmp_path / "film.mkv"


def make_tracks(media, **options):
    outcome = subtool.make(media, model="tiny", **options)
    return [(track.track, track.audio_track[0], track.reused) for track in outcome.subtitles]


def test_translation_replaces_transcript_of_dub_and_is_then_reused(dubbed_media):
    assert make_tracks(dubbed_media) == [("original", "1", False)]
    assert make_tracks(dubbed_media, translate=True) == [("english", "2", False)]
    assert make_tracks(dubbed_media, translate=True) == [("english", "2", True)]


def test_translation_keeps_stored_track_number(dubbed_media):
    make_tracks(dubbed_media, audio_track=1)
    assert make_tracks(dubbed_media, translate=True) == [("english", "1", True)]


def test_original_and_english_tracks_both_use_original_audio(dubbed_media):
    tracks = make_tracks(dubbed_media, overrides=["output.tracks=original,english"])
    assert tracks == [("original", "2", False), ("english", "2", False)]
