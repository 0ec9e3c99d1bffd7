from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.captions.time_grid import TimeGrid
from subtool.errors import SubtoolError
from subtool.frame_timecode import format_frame_timecode, parse_frame_rate, parse_frame_timecode

RATES = ["23.976", "24", "25", "29.97", "30", "30.02", "48", "50", "59.94", "12.5", "119.88"]


@pytest.mark.parametrize(
    ("rate", "timecode", "time_ms"),
    [
        ("24", "00:00:28:20", 28_833),
        ("25", "-00:00:01:05", -1200),
        ("23.976", "01:00:00:00", 3_603_600),
        ("29.97", "01:00:00:00", 3_603_600),
        ("29.97", "01:00:00;00", 3_599_996),
        ("29.97", "00:01:00;02", 60_060),
        ("59.94", "00:01:00;04", 60_060),
        ("59.94", "00:10:00;00", 599_999),
    ],
)
def test_timecode_matches_known_time(rate, timecode, time_ms):
    fps = parse_frame_rate(rate)
    assert parse_frame_timecode(timecode, fps) == time_ms
    assert format_frame_timecode(time_ms, fps, allow_drop_frame=";" in timecode) == timecode


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.sampled_from(RATES), st.integers(-(10**8), 10**8), st.booleans())
def test_round_trip_snaps_to_time_grid(rate, time_ms, allow_drop_frame):
    fps = parse_frame_rate(rate)
    timecode = format_frame_timecode(time_ms, fps, allow_drop_frame)
    assert parse_frame_timecode(timecode, fps) == TimeGrid(fps).snap_time(time_ms)
    assert (";" in timecode) == (allow_drop_frame and rate in ("29.97", "59.94"))


@pytest.mark.parametrize(("rate", "dropped_count"), [("29.97", 2), ("59.94", 4)])
def test_drop_frame_numbers_every_frame_in_order(rate, dropped_count):
    fps = parse_frame_rate(rate)
    expected = [
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute in range(12)
        for second in range(60)
        for frame in range(dropped_count if minute % 10 and not second else 0, round(fps))
    ]
    times_ms = map(TimeGrid(fps).ticks_to_ms, range(len(expected)))
    assert [format_frame_timecode(time_ms, fps) for time_ms in times_ms] == expected


@pytest.mark.parametrize(
    ("rate", "timecode", "expected_error"),
    [
        ("23.976", "00:00:01:24", "frame 24 is out of range; 23.976 fps has 00 to 23"),
        ("25", "00:00:01:020", "frame 020 is out of range"),
        ("25", "00:00:61:00", "00 to 59"),
        ("23.976", "00:00:01;02", "has no drop-frame"),
        ("29.97", "00:01:00;01", "starts at 00:01:00;02"),
        ("59.94", "00:11:00;03", "starts at 00:11:00;04"),
        ("23.976", "999:59:00:00", "beyond the limit"),
    ],
)
def test_invalid_timecode_raises_with_cause(rate, timecode, expected_error):
    with pytest.raises(SubtoolError, match=expected_error):
        parse_frame_timecode(timecode, parse_frame_rate(rate))


def test_frame_rate_is_exact():
    assert {*map(parse_frame_rate, ["23.98", "23,976", "24000/1001"])} == {Fraction(24000, 1001)}
    assert {*map(parse_frame_rate, ["", "1/0", "nan", "1e9", "-25"])} == {None}
