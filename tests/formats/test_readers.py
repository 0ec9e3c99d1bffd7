import subprocess
import sys
from xml.etree import ElementTree

import pysubs2
import pytest
from ttconv.imsc.utils import parse_font_families

from subtool.document import Cue, Document
from subtool.errors import SubtoolError
from subtool.formats import reader_base
from subtool.formats.subtitles import parse_subtitles, read_subtitles, render_subtitles
from subtool.preset import load_preset

SRT = "1\n00:00:01,000 --> 00:00:02,500\nOne\n\n2\n00:00:03,000 --> 00:00:04,000\nTwo\nlines\n"
EXPECTED_CUES = [(1000, 2500, "One"), (3000, 4000, "Two\nlines")]


def parse_cue_tuples(text):
    return [(cue.start, cue.end, cue.text) for cue in parse_subtitles(text).cues]


def build_ttml(body, root_attributes="", head=""):
    return (
        f'<tt xmlns="http://www.w3.org/ns/ttml" {root_attributes}>'
        f"<head>{head}</head><body>{body}</body></tt>"
    )


@pytest.mark.parametrize(
    "timing_line",
    [
        "00:00:01.000 --> 00:00:02.500",
        "0:0:1,0 --> 0:0:2,5",
        "00:00:01 --> 00:00:02,50",
        "00:01,000 --> 00:02,500",
        "00:00:01:000 --> 00:00:02:500",
        "00.00.01.000-->00.00.02.500",
        "00: 00: 01, 000 -> 00: 00: 02, 500",
        "００：００：０１，０００ —> 00:00:02，500",
        "  00:00:01,000\u00a0-->\t00:00:02,500  X1:40 X2:600 ",
    ],
)
def test_non_standard_timing_line_is_parsed(timing_line):
    assert (
        parse_cue_tuples(SRT.replace("00:00:01,000 --> 00:00:02,500", timing_line)) == EXPECTED_CUES
    )


@pytest.mark.parametrize(
    "text",
    [
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n", "\n\n"),
        SRT.replace("\n\n", "\n \n\n"),
        SRT.replace("1\n0", "0").replace("2\n0", "0"),
        SRT.replace("1\n0", "1 0").replace("2\n0", "2 0"),
        SRT.replace("\n2\n", "\n\ufeff2\n"),
        SRT.replace("\n", "  \n"),
        "WEBVTT\n\nNOTE a\n\nfirst\n00:01.000 --> 00:02.500\nOne\n\nNOTE b\nc\n\n"
        "00:03.000 --> 00:04.000 line:0\n<v Ann>Two\nlines",
        "0:00:01.000,0:00:02.500\nOne\n\n0:00:03.000,0:00:04.000\nTwo\nlines",
        "[Events]\nFormat: Text, End, Start\n"
        "Dialogue: Two\\Nlines,0:00:04.00,0:00:03.00\nDialogue: O{x}ne,0:00:02.50,0:00:01.00",
        "{1}{1}10\n{10}{25}One\n{30}{40}Two|lines",
        "<SAMI><BODY><SYNC Start=1000><P>One<SYNC Start=2500><P>&nbsp;"
        "<SYNC Start=3000><P>Two<br>lines<SYNC Start=4000><P>&nbsp;</BODY></SAMI>",
        "[10][25]One\n[30][40]Two|lines",
        '{"segments": [{"start": 1, "end": 2.5, "text": " One"},'
        '{"id": 1.0, "start": "3", "end": 4, "text": "Two\\nlines"}]}',
        build_ttml(
            '<div begin="1s"><p dur="1500ms">\n One </p>'
            '<p><span begin="20t" end="00:00:03:00">Two <br/> lines</span></p></div>',
            root_attributes='ttp:tickRate="10"',
        ),
    ],
)
def test_all_formats_and_variants_parse_to_the_same_cues(text):
    origin = parse_subtitles(text).origin
    assert (parse_cue_tuples(text), origin.problems, origin.notes) == (EXPECTED_CUES, (), ())


@pytest.mark.parametrize(
    "text", ["Year\n1984", "1984", "x < y & z > w", "<laughs> {sic}", "10:30 -> 11:00", "a --> b"]
)
def test_text_resembling_syntax_is_parsed_literally(text):
    assert parse_cue_tuples(SRT.replace("One", text)) == [(1000, 2500, text), EXPECTED_CUES[1]]


@pytest.mark.parametrize(
    "timing_line",
    [
        "00:00:O3,000 --> 00:00:04,000",
        "00:00:03,000 -->",
        "00:00:03,000 00:00:04,000",
        "9999:00:03,000 --> 9999:00:04,000",
        "soon --> later",
        "when she comes in",
    ],
)
def test_invalid_cue_is_reported_with_line_number_and_not_merged(timing_line):
    document = parse_subtitles(SRT.replace("00:00:03,000 --> 00:00:04,000", timing_line))
    assert [cue.text for cue in document.cues] == ["One"]
    (problem,) = document.origin.problems
    assert problem.startswith("line 6: ") and timing_line in problem


@pytest.mark.parametrize(
    "text",
    [
        "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,,,0,0,0,,One\nDialogue: 0,x,y,,,0,0,0,,Two",
        "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,,,0,0,0,,One\nDialogue: 0,0:00:03.00",
        "{1}{1}25\n{25}{50}One\n{75}{x}Two",
        build_ttml('\n<p begin="1s" end="2s">One</p>\n<p begin="soon" end="4s">Two</p>'),
        build_ttml('\n<p begin="1s" end="2s">One</p>\n<p begin="3s">Two</p>'),
    ],
)
def test_every_format_reports_an_invalid_cue(text):
    document = parse_subtitles(text)
    assert [cue.text for cue in document.cues] == ["One"]
    assert [problem[:7] for problem in document.origin.problems] == ["line 3:"]


@pytest.mark.parametrize(
    "text",
    [
        pysubs2.SSAFile.from_string(SRT).to_string("json"),
        "00:00:01:One\n00:00:03:Two|lines",
    ],
)
def test_pysubs2_json_and_tmp_are_parsed(text):
    assert [(start, text) for start, _, text in parse_cue_tuples(text)] == [
        (1000, "One"),
        (3000, "Two\nlines"),
    ]


@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        (b"00:00:01:12 00:00:03:00 The ferry is late.\n", "Encore"),
        (b"00:00:01:12\tThe ferry is late.\n00:00:04:00\tIt always is.\n", "timecode lists"),
        (b"Scenarist_SCC V1.0\n\n00:00:01:00\t94ae 94ae c8e5 942f\n", "Scenarist SCC"),
        (b"00:00:01;00\t94ae 94ae c8e5 942f\n", "Scenarist SCC"),
        (b"File Format=MacCaption_MCC V1.0\n\n00:00:01:00\tT52S524F67\n", "MacCaption MCC"),
        (b"$FontName = Arial\n00:00:01:12 , 00:00:03:00 , Late.|Again.\n", "Spruce STL"),
        (b"00:00:01:12,00:00:03:00,Late.\n", "Spruce STL"),
        (b"850STL25.01100" + b" " * 1010 + bytes(range(16)) + b"Late" + b"\x8f" * 108, "EBU STL"),
        (b"[INFORMATION]\n[END INFORMATION]\n00:00:01.50,00:00:03.00\nLate.\n", "SubViewer"),
        (b"00:00:01.50,00:00:03.00\r\nLate.[br]Again.\r\n", "SubViewer"),
    ],
)
def test_unsupported_format_error_states_the_format(tmp_path, content, format_name):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(SubtoolError, match=f"a.txt: .*{format_name}.* not supported"):
        read_subtitles(tmp_path / "a.txt")


def test_tmp_text_may_start_with_two_digits():
    text = "00:00:01:How many?\n00:00:03:40 crates.\n00:00:05:Good."
    assert [text for _, _, text in parse_cue_tuples(text)] == ["How many?", "40 crates.", "Good."]


def test_microdvd_without_header_uses_assumed_frame_rate():
    assert parse_cue_tuples("{24}{48}One") == [(1001, 2002, "One")]


def test_negative_timestamp_and_untimed_text_add_notes():
    document = parse_subtitles("-00:00:01,000 --> 100:00:00,000\nOne\n\nstray\n")
    assert [(cue.start, cue.end, cue.text) for cue in document.cues] == [
        (0, 360_000_000, "One\nstray")
    ]
    assert sorted(note[:6] for note in document.origin.notes) == ["line 1", "line 4"]


def test_roll_up_lines_are_deduplicated_and_keep_word_timestamps():
    settings = "align:start position:0%"
    document = parse_subtitles(
        f"WEBVTT\nKind: captions\nLanguage: de\n\n00:01.000 --> 00:02.000 {settings}\n \n"
        f"ja<00:00:01.400><c> gut</c>\n\n00:02.000 --> 00:02.010 {settings}\nja gut\n \n\n"
        f"00:02.010 --> 00:03.000 {settings}\nja gut\nnein\n\n"
        f"00:03.000 --> 00:03.010 {settings}\nnein\n \n\n"
        f"00:03.010 --> 00:04.000 {settings}\nnein\nnein\n"
    )
    assert document.language == "de"
    assert [(cue.end, cue.text) for cue in document.cues] == [
        (2010, "ja gut"),
        (3010, "nein"),
        (4000, "nein"),
    ]
    assert [(word.text, word.start) for word in document.words[:2]] == [
        (" ja", 1000),
        (" gut", 1400),
    ]


def test_repeated_line_is_kept_without_roll_up_markers():
    assert (
        len(parse_cue_tuples("00:01.000 --> 00:02.000\nNo.\n\n00:02.000 --> 00:03.000\nNo.\n")) == 2
    )


@pytest.mark.parametrize(
    ("root_attributes", "time", "expected_ms"),
    [
        ('ttp:frameRate="24" ttp:frameRateMultiplier="1000 1001"', "360f", 15015),
        ('ttp:frameRate="25"', "00:00:01:05", 1200),
        ('ttp:frameRate="25" ttp:frameRateMultiplier="1:1"', "00:00:01:12", 1480),
        ('ttp:frameRate="29.97"', "2997f", 100_000),
        ('ttp:frameRate="25"', "0:00:01;05.1", 1200),
        ('ttp:frameRate="25"', "50t", 2000),
        ("", "00:00:01:500", 1500),
        ("", "00:01,5", 1500),
        ("", "2", 2000),
        (
            'ttp:timeBase="smpte" ttp:dropMode="dropNTSC" ttp:frameRateMultiplier="1000 1001"',
            "01:00:00:00",
            3_599_996,
        ),
    ],
)
def test_ttml_frame_times_convert_to_milliseconds(root_attributes, time, expected_ms):
    assert parse_cue_tuples(build_ttml(f'<p begin="0s" end="{time}">x</p>', root_attributes)) == [
        (0, expected_ms, "x")
    ]


def test_ttml_style_and_region_references_are_resolved():
    head = (
        '<styling><style xml:id="a" style="b"/><style xml:id="b" tts:fontStyle="italic"/></styling>'
        '<layout><region xml:id="r" tts:origin="10% 10%"/></layout>'
    )
    (cue,) = parse_subtitles(build_ttml('<p end="1s" style="a" region="r">x</p>', head=head)).cues
    assert cue.italic and cue.top


@pytest.mark.parametrize(
    ("body", "expected_cues"),
    [
        ('<div begin="10s"><p begin="0s" end="2s">A</p></div>', [(10_000, 12_000, "A")]),
        ('<p begin="1s" end="1s">A</p>', [(1000, 1000, "A")]),
        (
            '<p begin="1s" end="9s"><span end="3s">A</span> <span begin="5s" end="8s">B</span></p>',
            [(1000, 4000, "A"), (6000, 9000, "B")],
        ),
        ('<p end="2s">A <span begin="1s">B</span></p>', [(0, 1000, "A"), (1000, 2000, "A B")]),
        (
            '<p timeContainer="seq"><span dur="1s">A</span><span dur="2s">B</span></p>',
            [(0, 1000, "A"), (1000, 3000, "B")],
        ),
        (
            '<div timeContainer="seq"><div dur="5s"><p dur="1s">A</p></div><p dur="1s">B</p></div>',
            [(0, 1000, "A"), (5000, 6000, "B")],
        ),
        ('<p begin="5s" end="7s"><span begin="5s" end="7s">A</span></p>', [(5000, 7000, "A")]),
        ('<p end="1s"><span begin="soon">A</span></p>', [(0, 1000, "A")]),
        ('<p end="1s">A<span tts:display="none"> B</span></p>', [(0, 1000, "A")]),
        ('<p end="1s" tts:visibility="hidden">A</p>', [(0, 1000, "")]),
        ('<p end="1s" tts:display="none"><set tts:display="auto"/>A</p>', [(0, 1000, "A")]),
        (
            '<p end="1s"><span tts:ruby="container"> <span tts:ruby="base">港</span> '
            '<span tts:ruby="text">みなと</span> </span>で</p>',
            [(0, 1000, "港で")],
        ),
    ],
)
def test_ttml_cues_follow_timing_and_visibility(body, expected_cues):
    assert parse_cue_tuples(build_ttml(body)) == expected_cues


@pytest.mark.parametrize(
    ("attributes", "expected_top"),
    [
        ('tts:extent="80% 15%" tts:position="center top"', True),
        ('tts:extent="80% 15%" tts:position="center bottom"', False),
        ('tts:origin="64px 48px" tts:extent="512px 72px"', True),
        ('tts:origin="64px 300px"', False),
        ('tts:origin="10% 10%" tts:extent="80% 80%" tts:displayAlign="after"', False),
        ('tts:origin="high"', False),
    ],
)
def test_ttml_region_sets_top_placement(attributes, expected_top):
    head = f'<layout><region xml:id="1" {attributes}/></layout>'
    text = build_ttml('<p end="1s" region="1">x</p>', 'tts:extent="640px 480px"', head)
    assert parse_subtitles(text).cues[0].top == expected_top


@pytest.mark.parametrize("colour", ["yellow", "#ffff00ff", "rgb(255,255,0)", "rgba(255,255,0,255)"])
def test_ttml_colour_is_parsed(colour):
    (cue,) = parse_subtitles(build_ttml(f'<p end="1s" tts:color="{colour}">x</p>')).cues
    assert cue.markup.text == '<font color="#FFFF00">x</font>'


def test_ttconv_is_imported_only_for_ttml_and_prints_nothing():
    text = build_ttml('<p end="00:00:01:30">x</p>')  # ttconv logs that frame 30 is out of range
    script = (
        "import sys; from subtool.formats.subtitles import parse_subtitles;"
        f"parse_subtitles({SRT!r}); assert 'ttconv' not in sys.modules; parse_subtitles({text!r})"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("font", ["Arial", "Noto Sans 3", 'A&B "Bold"'])
def test_rendered_ttml_names_the_preset_font(font):
    preset = load_preset(overrides=[f"style.font='{font}'"])
    text = render_subtitles(Document("en", cues=(Cue(0, 1000, "x"),)), "ttml", preset)
    style = ElementTree.fromstring(text).find(".//{*}style")
    assert (
        parse_font_families(style.get("{http://www.w3.org/ns/ttml#styling}fontFamily"))[0] == font
    )


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8-sig", "Schöne Grüße aus Köln"),
        ("utf-16", "Schöne Grüße aus Köln"),
        ("cp1252", "Il a dit : « Où êtes-vous allé cet été ? » C’était très étrange."),
        ("cp1251", "Здравствуйте, как ваши дела сегодня?"),
        ("shift_jis", "今日はとても良い天気ですね。"),
        ("gb2312", "今天的天气非常好，我们去公园散步吧。"),
    ],
)
def test_encoding_and_format_are_detected_despite_wrong_extension(tmp_path, encoding, text):
    path = tmp_path / "film.ger.txt"
    path.write_bytes(SRT.replace("One", text).replace("\n", "\r\n").encode(encoding))
    document = read_subtitles(path)
    assert (document.cues[0].text, document.language) == (text, "de")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Just some prose.\n", "not a subtitle file"),
        (b"WEBVTT\n", "no readable cues"),
        (b"\x1aE\xdf\xa3\xff" + bytes(range(32)) * 9, "not a text file"),
        (b'{"text": 1}', "not valid Whisper JSON"),
        (b"<tt>\n<body>&</body></tt>", "line 2: invalid XML"),
        (b'<!DOCTYPE tt [<!ENTITY a "b">]><tt><body><p end="1s">&a;</p></body></tt>', "entities"),
        (b"<tt>" + b"<div>" * 5000, "nested"),
        (b'<tt ttp:frameRate="0"/>', "not a positive number"),
    ],
)
def test_unreadable_file_error_names_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.srt").write_bytes(content)
    with pytest.raises(SubtoolError, match=f"bad.srt: .*{cause}"):
        read_subtitles(tmp_path / "bad.srt")


def test_control_characters_are_removed(tmp_path):
    (tmp_path / "a.srt").write_text(SRT.replace("One", "\x1b[32m\x07O\x00ne") + "\n\x1a")
    assert [cue.text for cue in read_subtitles(tmp_path / "a.srt").cues] == ["One", "Two\nlines"]


def test_exceeding_max_cue_count_raises_parse_error(monkeypatch):
    monkeypatch.setattr(reader_base, "MAX_CUE_COUNT", 1)
    with pytest.raises(reader_base.SubtitleParseError, match="more cues than the limit"):
        parse_subtitles(SRT)
