import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from ttconv import model
from ttconv.imsc.reader import to_model

from subtool.captions.checks import check_document
from subtool.captions.edits.text import set_text
from subtool.captions.layout import lay_out_cues
from subtool.document import Cue, Document, Word
from subtool.formats.subtitles import parse_subtitles, render_subtitles
from subtool.formats.text import normalize_text
from subtool.preset import load_preset

DEFAULT_PRESET, SHORTS_PRESET = load_preset(), load_preset("shorts")
ROUND_TRIP_FORMATS = ("srt", "vtt", "ass", "ttml", "sbv", "json")
SYNTAX_FRAGMENTS = [
    *"{}\\<>&\n Nnh1é\x1b\x00\u2028ש",
    *(
        "<i>",
        "</b>",
        "<br>",
        "{\\an8}",
        "{y:i}",
        "-->",
        "&amp;",
        "NOTE ",
        "WEBVTT",
        "[Events]",
        "]]>",
    ),
    *("00:00:01,000 --> 00:00:02,000", "0:00:01.000,0:00:02.000", "<00:00:01.000>", "<tt>"),
]
texts = st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=8).map("".join).filter(normalize_text)
deterministic_settings = settings(derandomize=True, deadline=None, database=None)

SRT = """1
00:00:01,000 --> 00:00:02,000 X1:40 X2:600 Y1:20 Y2:50
{\\an8}<font color="#00ff00">It was <i>never</i> mine.</font>

2
00:00:03,000 --> soon
Lost

"""
VTT = """WEBVTT - a title
Language: en

STYLE
::cue(.loud) { color: red }

intro
00:00:01.000 --> 00:00:02.000 line:10% align:start
<v Ann><c.lime>It was <i>never</i> mine.</c>

NOTE the end

"""
ASS = """[Script Info]
; a comment
PlayResX: 640

[V4+ Styles]
Format: Name, Italic, Alignment
Style: Thought,-1,2
Style: Sign,0,8

[Events]
Format: Layer, Start, End, Style, Name, Text
Dialogue: 1,0:00:05.00,0:00:06.00,Thought,,Later, but first
Comment: 0,0:00:00.00,0:00:01.00,Sign,,a note
Dialogue: 0,0:00:01.00,0:00:02.00,Sign,Ann,{\\pos(1,2)\\c&H00FF00&}It was {\\i1}never{\\i0} mine.
Dialogue: 0,0:00:07.00,0:00:08.00,Sign,,{\\p1}m 0 0 l 9 9{\\p0}

[Fonts]
fontname: a.ttf
"""
SOURCE_FILES = {"srt": SRT, "vtt": VTT, "ass": ASS}


def replace_first_cue(document, **changes):
    return replace(document, cues=(replace(document.cues[0], **changes), *document.cues[1:]))


def build_timed_document(text, language="en"):
    """Return a document with one cue, whose words start 500 ms apart."""
    words = tuple(
        Word(f" {word}", index * 500, index * 500 + 400) for index, word in enumerate(text.split())
    )
    return Document(language=language, cues=(Cue(0, len(words) * 500, text, words),))


@pytest.mark.parametrize("format", ROUND_TRIP_FORMATS)
@settings(deterministic_settings, max_examples=150)
@given(st.lists(st.tuples(texts, st.booleans(), st.booleans()), min_size=1, max_size=3))
def test_text_resembling_markup_round_trips(format, contents):
    cues = [
        Cue(index * 2000, index * 2000 + 1500, text, italic=italic, top=top)
        for index, (text, italic, top) in enumerate(contents)
    ]
    parsed = parse_subtitles(render_subtitles(Document(cues=tuple(cues)), format, DEFAULT_PRESET))
    assert [(cue.start, cue.end, cue.text) for cue in parsed.cues] == [
        (cue.start, cue.end, normalize_text(cue.text)) for cue in cues
    ]
    assert not parsed.origin.problems
    if format not in ("sbv", "json"):
        assert [(cue.italic, cue.top) for cue in parsed.cues] == [
            (cue.italic, cue.top) for cue in cues
        ]


@pytest.mark.parametrize("arrow", ["-->", "->", "→"])
def test_timing_line_in_vtt_cue_text_round_trips(arrow):
    line = f"00:00:01.000 {arrow} 00:00:02.000"
    cues = (Cue(0, 900, line), Cue(1000, 1900, f"1\n{line}"))
    parsed = parse_subtitles(render_subtitles(Document(cues=cues), "vtt", DEFAULT_PRESET))
    assert [cue.text for cue in parsed.cues] == [cue.text for cue in cues]


@pytest.mark.parametrize("format", SOURCE_FILES)
@deterministic_settings
@given(texts)
def test_edited_text_round_trips_in_a_tagged_cue(format, text):
    edited = replace_first_cue(parse_subtitles(SOURCE_FILES[format]), text=text)
    assert parse_subtitles(render_subtitles(edited, format, DEFAULT_PRESET)).cues[
        0
    ].text == normalize_text(text)


@settings(deterministic_settings, max_examples=40)
@given(
    st.sampled_from([None, (24000, 1001), (25, 1), (30000, 1001), (60, 1)]),
    st.lists(st.tuples(st.sampled_from([" No.", " and", " afterwards,"]), st.integers(60, 1500))),
)
def test_timestamp_rounding_adds_no_violations(frame_rate, word_intervals):
    words, time_ms = [Word(" Yes.", 0, 900)], 1000
    for text, interval_ms in word_intervals:
        words.append(Word(text, time_ms, time_ms + min(interval_ms, 500)))
        time_ms += interval_ms
    document = lay_out_cues(
        Document("en", frame_rate=frame_rate, words=tuple(words)), DEFAULT_PRESET
    )
    baseline_violations = {
        (violation.rule, violation.cue_index)
        for violation in check_document(document, DEFAULT_PRESET)
    }
    for format in ROUND_TRIP_FORMATS:
        parsed = replace(
            parse_subtitles(render_subtitles(document, format, DEFAULT_PRESET)), language="en"
        )
        violations = check_document(replace(parsed, frame_rate=frame_rate), DEFAULT_PRESET)
        assert {
            (violation.rule, violation.cue_index)
            for violation in violations
            if "speed" not in violation.rule
        } <= baseline_violations


@pytest.mark.parametrize("format", SOURCE_FILES)
def test_rendering_in_source_format_reproduces_the_file(format):
    assert (
        render_subtitles(parse_subtitles(SOURCE_FILES[format]), format, DEFAULT_PRESET)
        == SOURCE_FILES[format]
    )


@pytest.mark.parametrize("format", SOURCE_FILES)
def test_edits_preserve_styles_and_positions(format):
    document = replace_first_cue(parse_subtitles(SOURCE_FILES[format]), start=1500)
    edited = set_text(document, 0, "Oh, it was never ours.")
    expected = SOURCE_FILES[format].replace("It was", "Oh, it was").replace("mine", "ours")
    for old, new in (("01,000", "01,500"), ("01.000", "01.500"), ("01.00,0:", "01.50,0:")):
        expected = expected.replace(old, new)
    assert render_subtitles(edited, format, DEFAULT_PRESET) == expected


def test_italic_flag_overrides_source_tags_and_styles():
    document = parse_subtitles(ASS)
    toggled_cues = tuple(replace(cue, italic=not cue.italic) for cue in document.cues[:2])
    for format in ("ass", "srt"):
        parsed = parse_subtitles(
            render_subtitles(replace(document, cues=toggled_cues), format, DEFAULT_PRESET)
        )
        assert [cue.italic for cue in parsed.cues] == [True, False]


@pytest.mark.parametrize("format", SOURCE_FILES)
def test_inserting_and_splitting_cues_preserves_source_markup(format):
    document = parse_subtitles(SOURCE_FILES[format])
    first = document.cues[0]
    halves = replace(first, end=1400, text="It was"), replace(first, start=1500, text="never mine.")
    text = render_subtitles(
        replace(document, cues=(Cue(0, 900, "New"), *halves)), format, DEFAULT_PRESET
    )
    assert [(cue.text, cue.top) for cue in parse_subtitles(text).cues][1:] == [
        ("It was", True),
        ("never mine.", True),
    ]
    assert text.startswith(SOURCE_FILES[format][:2]) and text.count("intro") <= 1


def test_retiming_vtt_cue_shifts_word_timestamps():
    document = parse_subtitles("WEBVTT\n\n00:01.000 --> 00:03.000\nla <00:02.000>la\n")
    retimed = replace_first_cue(document, start=11_000, end=13_000)
    assert "la <00:00:12.000>la" in render_subtitles(retimed, "vtt", DEFAULT_PRESET)


@pytest.mark.parametrize("source_format", SOURCE_FILES)
@pytest.mark.parametrize("format", ["vtt", "ass", "ttml"])
def test_conversion_preserves_italics_colour_and_position(source_format, format):
    converted = parse_subtitles(
        render_subtitles(parse_subtitles(SOURCE_FILES[source_format]), format, DEFAULT_PRESET)
    )
    assert (
        '{\\an8}<font color="#00FF00">It was </font><font color="#00FF00"><i>never</i></font>'
        in render_subtitles(converted, "srt", DEFAULT_PRESET)
    )


@pytest.mark.parametrize(
    "preset", [DEFAULT_PRESET, SHORTS_PRESET, load_preset(overrides=["style.box=true"])]
)
def test_ttconv_parses_rendered_ttml_without_warnings(preset, caplog):
    cues = (Cue(1001, 2002, "a < b & {c}\n--> d", italic=True), Cue(3000, 4000, "שלום!", top=True))
    text = render_subtitles(Document("en", frame_rate=(24000, 1001), cues=cues), "ttml", preset)
    parsed = to_model(ElementTree.ElementTree(ElementTree.fromstring(text)))
    elements = list(parsed.get_body().dfs_iterator())
    paragraphs = [element for element in elements if isinstance(element, model.P)]
    assert not caplog.records
    assert [paragraph.get_begin() * 1000 for paragraph in paragraphs] == [1001, 3000]
    assert all(paragraph.get_region() is not None for paragraph in paragraphs)
    texts = [element.get_text() for element in elements if isinstance(element, model.Text)]
    assert texts == ["a < b & {c}", "--> d", "שלום!"]


def test_json_matches_whisper_schema_and_words_round_trip():
    document = build_timed_document("Good\nmorning.")
    text = render_subtitles(document, "json", DEFAULT_PRESET)
    words = [
        {"word": " Good", "start": 0, "end": 0.4, "probability": 1},
        {"word": " morning.", "start": 0.5, "end": 0.9, "probability": 1},
    ]
    segment = {"id": 0, "start": 0, "end": 1, "text": "Good\nmorning.", "words": words}
    segment["confidence"] = 1
    assert json.loads(text) == {"text": "Good morning.", "language": "en", "segments": [segment]}
    assert parse_subtitles(text).words == document.cues[0].words


def test_json_confidence_ranks_low_values_and_word_fields_round_trip():
    words = (
        Word(" Hat", 0, 400, 0.0012, alternatives=("Head", "A head")),
        Word(" No.", 500, 900, 0.0034, is_turn_start=True),
    )
    document = Document("en", cues=(Cue(0, 1000, "-Hat\n-No.", words, checked=True),))
    text = render_subtitles(document, "json", DEFAULT_PRESET)
    assert json.loads(text)["segments"][0]["confidence"] == 4.08e-6
    assert parse_subtitles(text).cues[0].words == words
    assert render_subtitles(parse_subtitles(text), "json", DEFAULT_PRESET) == text


def test_json_reader_tolerates_other_tools_field_types():
    word = {"word": "Hi", "start": 0, "end": 1, "probability": 87, "alternatives": [{"a": 1}]}
    segment = {"start": 0, "end": 1, "text": "Hi", "confidence": None, "words": [word]}
    assert parse_subtitles(json.dumps({"segments": [segment]})).words == (Word(" Hi", 0, 1000),)


def test_txt_joins_cues_into_paragraphs():
    cues = (
        Cue(0, 1000, "It was\nlate, Mr."),
        Cue(3000, 4000, "Smith."),
        Cue(9000, 9500, "今日は\n晴れ。"),
    )
    assert (
        render_subtitles(Document(cues=cues), "txt", DEFAULT_PRESET)
        == "It was late, Mr. Smith.\n\n今日は晴れ。\n"
    )


@pytest.fixture
def frame_renderer(ffmpeg, tmp_path, monkeypatch):
    """A function that returns the RGB frame that libass renders on black at `time_seconds`."""
    monkeypatch.chdir(tmp_path)

    def render_frame(document, preset, video_size=(640, 360), time_seconds=0.2):
        (tmp_path / "a.ass").write_text(
            render_subtitles(document, "ass", preset, video_size), encoding="utf-8"
        )
        source = "-f lavfi -i color=black:s={}x{}:r=10".format(*video_size)
        raw = ffmpeg(
            source, f"-vf ass=a.ass -ss {time_seconds} -frames:v 1 -pix_fmt rgb24 -f rawvideo -"
        )
        return np.frombuffer(raw, np.uint8).reshape(video_size[1], video_size[0], 3).astype(int)

    return render_frame


@pytest.mark.parametrize(
    ("text", "language", "direction"), [("one two", "en", 1), ("אחת שתיים", "he", -1)]
)
def test_highlight_advances_in_reading_direction(frame_renderer, text, language, direction):
    frames = (
        frame_renderer(
            build_timed_document(text, language), SHORTS_PRESET, (360, 640), time_seconds
        )
        for time_seconds in (0.2, 0.7)
    )
    first, second = (
        np.nonzero(frame[..., 0] - frame[..., 2] > 120)[1] * direction for frame in frames
    )
    assert first.max() < second.min()


def test_right_to_left_final_punctuation_renders_on_the_left(frame_renderer):
    document = Document("he", cues=(Cue(0, 1000, "שלום...."),))
    rows, columns = np.nonzero(frame_renderer(document, DEFAULT_PRESET, (1280, 720))[..., 0] > 128)
    left, right = rows[columns < columns.min() + 10], rows[columns > columns.max() - 10]
    assert np.ptp(left) * 2 < np.ptp(right)


def test_full_length_line_fits_vertical_video(frame_renderer):
    document = Document("en", cues=(Cue(0, 1000, "It was not the answer that she had wanted."),))
    rows, columns = np.nonzero(frame_renderer(document, DEFAULT_PRESET, (540, 960))[..., 0] > 128)
    assert np.ptp(rows) < 30 and 270 < np.ptp(columns) < 500
