from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from subtool.errors import UsageError
from subtool.preset import Preset, list_preset_names, load_preset, read_preset_text

VERSION_1_PATH = Path(__file__).with_name("version-1.toml")


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def get_length_and_speed_limits(preset, language):
    layout = preset.layout.resolve_for_language(language)
    return layout.line_length, layout.reading_speed


def test_built_in_presets_are_listed_with_unique_descriptions():
    names = ["default", "bbc", "dcmp", "draft", "netflix", "netflix-kids", "shorts", "youtube"]
    assert list_preset_names() == names
    assert len({load_preset(name).description for name in names}) == len(names)


def test_default_preset_matches_schema_defaults():
    preset = load_preset()
    assert replace(preset, description="", layout=replace(preset.layout, languages={})) == Preset()


@pytest.mark.parametrize(
    ("name", "language", "expected"),
    [
        ("default", "en-GB", (42, 20)),
        ("default", "sw", (42, 17)),
        ("netflix", "ja", (13, 4)),
        ("netflix", "zh-Hant", (16, 9)),
        ("netflix", "yue", (16, 9)),
        ("netflix", "th", (35, 17)),
        ("netflix-kids", "en", (42, 17)),
        ("netflix-kids", "th", (35, 13)),
        ("netflix-kids", "ko", (16, 9)),
        ("bbc", "en", (37, 0)),
        ("bbc", "zh", (16, 9)),
    ],
)
def test_layout_limits_resolve_per_language(name, language, expected):
    assert get_length_and_speed_limits(load_preset(name), language) == expected


@pytest.mark.parametrize("name", list_preset_names())
def test_preset_text_round_trips_through_a_file(name, tmp_path):
    assert load_preset(write_file(tmp_path / "mine.toml", read_preset_text(name))) == load_preset(
        name
    )


def test_version_1_preset_loads():
    preset = load_preset(VERSION_1_PATH)
    assert (preset.model, preset.decoding.beam_size, preset.style.font) == ("small", 5, "Verdana")
    assert preset.layout.shot_changes
    assert preset.glossary == str(VERSION_1_PATH.parent / "terms.txt")
    assert [get_length_and_speed_limits(preset, tag) for tag in ("en", "pt", "pt-BR", "ja")] == [
        (40, 15),
        (38, 15),
        (38, 16),
        (13, 4),
    ]


def test_precedence_is_preset_then_directory_settings_then_overrides(tmp_path):
    outer = write_file(
        tmp_path / "subtool.toml", 'model = "tiny"\nglossary = "a.txt"\nlayout.max_lines = 1'
    )
    inner = write_file(tmp_path / "season/subtool.toml", 'model = "base"\nlayout.max_lines = 3')
    preset = load_preset("bbc", ["layout.max_lines=4"], [outer, inner])
    assert (preset.model, preset.layout.max_lines, preset.layout.line_length) == ("base", 4, 37)
    assert preset.glossary == str(tmp_path / "a.txt")


def test_extends_resolves_relative_to_the_preset_file(tmp_path):
    write_file(tmp_path / "house/base.toml", 'extends = "dcmp"\nmodel = "small"')
    preset = load_preset(write_file(tmp_path / "house/show.toml", 'extends = "base.toml"'))
    assert (preset.model, preset.layout.line_length) == ("small", 32)


def test_general_override_applies_to_languages_without_their_own_override():
    preset = load_preset(
        "netflix", ["layout.languages.de.reading_speed=9", "layout.reading_speed=25"]
    )
    assert [get_length_and_speed_limits(preset, tag)[1] for tag in ("en", "ja", "de")] == [
        25,
        25,
        9,
    ]


def test_overrides_need_no_quotes_or_brackets():
    overrides = "model=1 language=no output.formats=srt,vtt decoding.temperatures=[0,0.4]"
    preset = load_preset(overrides=[*overrides.split(), "style.bold=True", "style.colour=#ffcc00"])
    assert (preset.model, preset.language, preset.output.formats) == ("1", "no", ("srt", "vtt"))
    assert preset.decoding.temperatures == (0, 0.4)
    assert (preset.style.bold, preset.style.colour) == (True, "#ffcc00")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_preset_with_bom_and_crlf_loads(encoding, tmp_path):
    path = tmp_path / "house.toml"
    path.write_bytes('description = "Café"\r\n[layout]\r\nline_length = 30\r\n'.encode(encoding))
    preset = load_preset(path)
    assert (preset.description, preset.layout.line_length) == ("Café", 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("layout.line_lenght = 3", "'layout.line_lenght'; did you mean 'layout.line_length'?"),
        ("beam_size = 3", "did you mean 'decoding.beam_size'?"),
        ('[layout]\nmodel = "tiny"', "did you mean 'model', above the first table?"),
        ("layout.languages.de.max_line = 1", "did you mean 'layout.languages.de.max_lines'?"),
        ("layout.languages.German.max_lines = 1", "German: expected a language code"),
        (
            'layout.max_lines = "two"',
            "layout.max_lines: expected an integer >= 1 and <= 4, not 'two'",
        ),
        (
            "layout.line_length = 0",
            "layout.line_length: expected an integer >= 1 and <= 200, not 0",
        ),
        ("layout.languages.de.max_lines = 9", "expected an integer >= 1 and <= 4, not 9"),
        ("decoding.temperatures = [3]", "each item a number >= 0 and <= 2, not [3]"),
        ("output.formats = []", "expected a list of length >= 1"),
        ("layout.lead_out = nan", "layout.lead_out: expected a number"),
        ("layout.max_duration = 0.5", "layout.max_duration (0.5) must exceed min_duration"),
        ("layout = 3", "layout: expected a table"),
        (
            'output.formats = ["str"]',
            "output.formats: 'str' is not a valid value; did you mean 'srt'?",
        ),
        ('style.colour = "red"', 'style.colour: expected a string such as "#FFCC00"'),
        ('style.font = "Arial, Helvetica"', "style.font: expected a string without commas"),
        ('extends = "netflx"', "did you mean 'netflix'?"),
        ('extends = "house.toml"', "circular inheritance"),
        ("version = 2", "needs a newer subtool"),
        ("model = tiny", "not valid TOML"),
    ],
)
def test_errors_name_the_file_and_the_key(text, message, tmp_path):
    with pytest.raises(UsageError, match=r"house\.toml") as error_info:
        load_preset(write_file(tmp_path / "house.toml", text))
    assert message in str(error_info.value)


@pytest.mark.parametrize(
    ("override", "message"),
    [("line_length=3", "did you mean 'layout.line_length'?"), ("translate", "expected key=value")],
)
def test_invalid_override_raises_usage_error(override, message):
    with pytest.raises(UsageError) as error_info:
        load_preset(overrides=[override])
    assert message in str(error_info.value)


KEYS = [
    "layout",
    "languages",
    "de",
    "line_length",
    "style",
    "font",
    "output",
    "formats",
    "extends",
    "version",
    "glossary",
]
VALUES = [
    *[
        "1",
        "-1",
        "1e400",
        "true",
        "[]",
        "[[1]]",
        "{}",
        "{a=1}",
        "1979-05-27",
        "''",
        "'srt'",
        '"\\u0000"',
        "'~x'",
    ],
    "9" * 30,
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(KEYS), min_size=1, max_size=4), st.sampled_from(VALUES))
def test_arbitrary_setting_loads_or_raises_one_line_error(tmp_path_factory, keys, value):
    setting = f"{'.'.join(keys)}={value}"
    path = write_file(tmp_path_factory.getbasetemp() / "any.toml", setting)
    for arguments in ([path], ["default", [setting]]):
        try:
            assert isinstance(load_preset(*arguments), Preset)
        except UsageError as error:
            assert "\n" not in str(error)
