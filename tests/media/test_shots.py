import psutil
import pytest

from subtool.errors import SubtoolError
from subtool.media.probe import probe_media
from subtool.media.shots import ShotDetector, detect_shot_changes


def test_sample_shot_changes_are_detected(italian_clip):
    assert detect_shot_changes(probe_media(italian_clip)) == pytest.approx(
        (9760, 16280, 20640), abs=10
    )


def test_audio_only_file_has_no_shot_changes(english_clip):
    assert detect_shot_changes(probe_media(english_clip)) == ()


@pytest.mark.parametrize("name", ["late.mkv", "late.ts"])
def test_shot_changes_are_aligned_to_playback_time(ffmpeg, tmp_path, name):
    video_input = "-itsoffset 1 -f lavfi -i color=black:s=64x36:r=25:d=4,negate=enable='gte(t,2)'"
    options = "-c:v mpeg2video -c:a mp2 -output_ts_offset 600"
    ffmpeg("-f lavfi -i sine=d=5", video_input, options, tmp_path / name)
    assert detect_shot_changes(probe_media(tmp_path / name)) == pytest.approx((3000,), abs=20)


def test_closed_detector_kills_ffmpeg_and_wait_raises(italian_clip):
    initial_children = set(psutil.Process().children())
    with ShotDetector(probe_media(italian_clip)) as detector:
        pass
    assert set(psutil.Process().children()) <= initial_children
    with pytest.raises(SubtoolError):
        detector.wait_for_result()
