"""Italics, placement and signs through every format that can hold them."""

from random import Random

import pytest
from msgspec.structs import replace

from subtool.document import Cue, Document
from subtool.formats.subtitles import FORMATS, parse_subtitles, render_subtitles
from subtool.italics import apply_italic_mask
from subtool.preset import Preset

STYLED_FORMATS = ["srt", "vtt", "ass", "ttml", "json"]
TEXTS = ["On the old Pequod,\nthen.", "-Who?\n-a < b & {c}", "字幕の幅も揃います。", "שלום לכם!"]
SRT_HEADER = "1\n00:00:01,000 --> 00:00:03,000\n"
VTT_HEADER = "WEBVTT\n\n00:00:01.000 --> 00:00:03.000 "
ASS_HEADER = (
    "[V4+ Styles]\nFormat: Name, Italic, Alignment\nStyle: Song,-1,8\n[Events]\n"
    "Format: Start, End, Style, Text\nDialogue: 0:00:01.00,0:00:03.00,Song,"
)


def list_styling(document):
    return [(cue.text, cue.italic, cue.italic_ranges, cue.top) for cue in document.cues]


def restyle_randomly(cue, random):
    threshold = random.choice([0, 0.5, 0.5, 1])
    mask = [random.random() < threshold for _ in cue.text]
    return replace(apply_italic_mask(cue, mask), top=random.random() < 0.5)


@pytest.mark.parametrize("seed", range(25))
def test_random_styling_survives_a_chain_of_formats(seed):
    random = Random(seed)
    cues = (Cue(2000 * index, 2000 * index + 1500, text) for index, text in enumerate(TEXTS))
    document = Document(cues=tuple(cues))
    for format in random.choices(STYLED_FORMATS, k=8):
        cues = (random.choice([cue, restyle_randomly(cue, random)]) for cue in document.cues)
        expected = replace(document, cues=tuple(cues))
        document = parse_subtitles(render_subtitles(expected, format, Preset()))
        assert list_styling(document) == list_styling(expected), format


@pytest.mark.parametrize(
    ("format", "source", "expected"),
    [
        (
            "srt",
            SRT_HEADER + r"{\an8\fs20}<b>one two</b> <I>three</I>",
            SRT_HEADER + r"{\fs20}<b>one <i>two</i></b><i> three</i>",
        ),
        (
            "vtt",
            VTT_HEADER + "align:left\n<v Ann><c.red>one two</c> three",
            VTT_HEADER + "line:0 align:left\n<v Ann><c.red>one <i>two</i></c><i> three</i>",
        ),
        (
            "ass",
            ASS_HEADER + r"{\pos(5,5)\blur2}one two three",
            ASS_HEADER + r"{\an2}{\blur2}{\i0}one {\i1}two three",
        ),
    ],
)
def test_restyled_cue_keeps_its_other_markup(format, source, expected):
    document = parse_subtitles(source)
    assert render_subtitles(document, format, Preset()).strip() == source
    [cue] = document.cues
    cue = replace(cue, italic=False, italic_ranges=((4, 13),), top=not cue.top)
    assert render_subtitles(replace(document, cues=(cue,)), format, Preset()).strip() == expected


@pytest.mark.parametrize("format", STYLED_FORMATS)
def test_sign_over_dialogue_is_read_back_as_a_sign(format):
    cues = (
        Cue(0, 2000, "Hello."),
        Cue(1000, 4000, "EXIT", top=True, is_sign=True),
        Cue(5000, 6000, "Up here.", top=True),
    )
    parsed = parse_subtitles(render_subtitles(Document(cues=cues), format, Preset()))
    assert [cue.is_sign for cue in parsed.cues] == [False, True, False]


@pytest.mark.parametrize("format", FORMATS)
def test_comment_is_never_written(format):
    document = Document(cues=(Cue(0, 2000, "Hello.", comment="ask the client"),))
    assert "client" not in render_subtitles(document, format, Preset())


@pytest.mark.parametrize("ranges", ['"all"', "[[1]]", "[[50, 99]]", "[[3, 1]]"])
def test_invalid_italic_ranges_in_json_are_ignored(ranges):
    segment = f'{{"start": 0, "end": 1, "text": "Hello", "italic_ranges": {ranges}}}'
    parsed = parse_subtitles(f'{{"segments": [{segment}]}}')
    assert list_styling(parsed) == [("Hello", False, (), False)]
