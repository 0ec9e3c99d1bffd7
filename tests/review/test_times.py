"""Timecode display, typed cue times, the frame rate and the playhead readout."""

from fractions import Fraction

import pytest
from msgspec.structs import replace

from subtool.errors import SubtoolError
from subtool.review.timecodes import TimeFormat
from subtool.review.typed_span import format_span_fields, parse_span_fields

SPAN = 4000, 6000
TIMECODE = TimeFormat("timecode", Fraction(25))


@pytest.mark.parametrize(
    ("texts", "expected_span"),
    [
        (("+5f", "", ""), (4200, 6000)),
        (("", "−0.5s", ""), (4000, 5500)),
        (("", "", "1:05"), (4000, 5200)),
        (("", "", "+0:05"), (4000, 6200)),
        (("00:00:10:00", "", "1.5"), (10_000, 11_500)),
        (("", "00:00:07:00", "1"), (6000, 7000)),
        (("5", "7.5", "2.5"), (5000, 7500)),
    ],
)
def test_changed_fields_determine_the_span(texts, expected_span):
    assert parse_span_fields(texts, SPAN, TIMECODE) == expected_span


@pytest.mark.parametrize(
    ("texts", "expected_error"),
    [
        (("7", "", ""), r"Out \(00:00:06:00\) must be later than In \(00:00:07:00\)"),
        (("-5s", "", ""), "before time 0"),
        (("", "soon", ""), "Out: 'soon' is not a time"),
        (("", "", "2:25"), "Duration: .* 00 to 24"),
        (("", "", "0"), "more than 0"),
        (("5", "8", "1"), "change only two"),
    ],
)
def test_invalid_fields_name_the_cause(texts, expected_error):
    with pytest.raises(SubtoolError, match=expected_error):
        parse_span_fields(texts, SPAN, TIMECODE)


def test_unchanged_timecode_fields_keep_times_between_frames():
    span = 4013, 6007
    assert parse_span_fields(format_span_fields(span, TIMECODE), span, TIMECODE) == span


def test_typed_times_are_one_undo_step(review_runner, project_path):
    @review_runner(project_path)
    async def scenario(driver):
        original = driver.cues
        await driver.press_keys("E", *"-5f", "tab", "tab", *"5")
        await driver.wait_for_text("00:03.800 → 00:08.800  5.00 s; shortens the adjacent cue")
        await driver.press_keys("enter")
        assert (driver.cues[0].start, driver.cues[0].end, driver.cues[1].start) == (
            3800,
            8800,
            8880,
        )
        await driver.press_keys("u")
        assert driver.cues == original


def test_time_format_cycles_and_is_remembered(review_runner, project_factory, document):
    path = project_factory(document=replace(document, frame_rate=(30000, 1001)))

    @review_runner(path)
    async def choose_format(driver):
        await driver.press_keys("V")
        await driver.wait_for_text("drop-frame timecode at 29.97 fps")
        assert driver.screen_text.count("00:00:04;00") >= 3  # list, editor and playhead
        assert "00:04.000" not in driver.screen_text
        await driver.press_keys("V")

    @review_runner(path)
    async def reopen_file(driver):
        await driver.press_keys("shift+right")
        await driver.wait_for_text("▼ 00:00:04:01")
        await driver.press_keys("V", "}")
        await driver.wait_for_text("▼ 00:04.037 1.25×")


def test_file_without_video_keeps_a_typed_frame_rate(review_runner, tmp_path):
    (path := tmp_path / "a.en.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nHello.\n")

    @review_runner(path)
    async def set_rate(driver):
        await driver.press_keys("g", *"00:00:01:12", "enter")
        await driver.wait_for_text("frame rate is unknown")
        await driver.press_keys("escape", "V", "5", "enter")
        await driver.wait_for_text("expected a frame rate from 10 to 120")
        await driver.press_keys("ctrl+u", *"24", "enter")
        await driver.wait_for_text("00:00:01:00 → 00:00:03:00  2:00")

    @review_runner(path)
    async def reopen_file(driver):
        await driver.press_keys("g", *"00:00:01:12", "enter")
        assert driver.editor.player.position_ms == 1500
