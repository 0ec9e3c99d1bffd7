from fractions import Fraction

import pytest

from subtool.errors import SubtoolError
from subtool.review.timecodes import parse_typed_time


@pytest.mark.parametrize(
    ("text", "expected_ms"),
    [
        ("00:00:28:20", 28_833),
        ("0:0:28:20", 28_833),
        ("00.00.28.20", 28_833),
        (" 00：00：28 : 20 ", 28_833),
        ("+00:00:01:12", 1500),
        ("-00:00:01:12", -1500),
        ("00:00:28.20", 28_200),
        ("00:00:28,200", 28_200),
        ("28:20", 1_700_000),
        ("12f", 500),
        ("-400ms", -400),
    ],
)
def test_typed_time_is_parsed_at_24_fps(text, expected_ms):
    assert parse_typed_time(text, Fraction(24)) == expected_ms


@pytest.mark.parametrize(
    ("text", "fps", "expected_error"),
    [
        ("00:00:28:20", None, "frame rate is unknown"),
        ("00:00:28:50", Fraction(24), "out of range"),
        ("00:28;20", Fraction(30000, 1001), "expected HH:MM:SS:FF"),
        ("00,00,28,20", Fraction(24), "expected HH:MM:SS:FF"),
    ],
)
def test_frames_are_never_read_as_hundredths(text, fps, expected_error):
    with pytest.raises(SubtoolError, match=expected_error):
        parse_typed_time(text, fps)


def test_go_to_accepts_frame_timecode(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("g", *"00:00:08:20", "enter")
        await driver.wait_until(lambda: driver.editor.playback.is_playhead_set)
        assert driver.editor.player.position_ms == 8800
