"""The preset schema: keys, types and ranges. presets/default.toml documents each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from subtool.languages import get_base_language

Probability = Annotated[float, Meta(ge=0, le=1)]
Percent = Annotated[float, Meta(ge=0, le=50)]
Seconds = Annotated[float, Meta(ge=0, le=60)]
Rate = Annotated[float, Meta(ge=0, le=1000)]
LineLength = Annotated[int, Meta(ge=1, le=200)]
LineCount = Annotated[int, Meta(ge=1, le=4)]
Count = Annotated[int, Meta(ge=0, le=100)]
CandidateCount = Annotated[int, Meta(ge=1, le=32)]
Dash = Literal["-", "- ", "–", "– ", "—", "— "]
Colour = Annotated[
    str, Meta(pattern=r"^#[0-9A-Fa-f]{6}\Z", description='a string such as "#FFCC00"')
]
# A comma would end the field in ASS.
_FONT_PATTERN = r"^[^,\x00-\x1f]{1,100}\Z"
Font = Annotated[
    str, Meta(pattern=_FONT_PATTERN, description="a string without commas, naming one font")
]
Format = Literal["srt", "vtt", "ass", "ttml", "sbv", "txt", "json"]
Track = Literal["original", "english", "forced"]

# Their limits count full-width characters, so limits for alphabetic scripts do not apply.
FULL_WIDTH_LANGUAGES = ("ja", "ko", "zh")
# Languages that use another language's layout rules.
LAYOUT_LANGUAGE_ALIASES = {"yue": "zh", "cmn": "zh"}


def get_layout_language(tag: str) -> str:
    """Return the base language whose layout rules apply to the BCP 47 `tag`."""
    base = get_base_language(tag.lower())
    return LAYOUT_LANGUAGE_ALIASES.get(base, base)


class PresetSection(Struct, frozen=True, forbid_unknown_fields=True):
    """Base class for a TOML table in a preset file."""


class Decoding(PresetSection, frozen=True):
    precision: Literal["auto", "float32"] = "auto"
    beam_size: CandidateCount = 4
    patience: Annotated[float, Meta(gt=0, le=10)] = 1.0
    length_penalty: Annotated[float, Meta(ge=0, le=10)] = 1.0
    temperatures: Annotated[
        tuple[Annotated[float, Meta(ge=0, le=2)], ...], Meta(min_length=1, max_length=16)
    ] = (0.0, 0.2, 0.6)
    best_of: CandidateCount = 3
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    compression_ratio_limit: Annotated[float, Meta(gt=0, le=1000)] = 2.4
    logprob_limit: Annotated[float, Meta(ge=-1000, le=0)] = -1.0
    no_speech_limit: Probability = 0.6
    prompt: str = ""
    condition_on_previous: bool = False


class Guards(PresetSection, frozen=True):
    remove_invented: bool = True
    recover_missed: bool = True
    check_language: bool = True


class LanguageLayout(PresetSection, frozen=True, omit_defaults=True):
    """Per-language overrides of `Layout` keys. None inherits the general value."""

    line_length: LineLength | None = None
    max_lines: LineCount | None = None
    max_words: Count | None = None
    reading_speed: Rate | None = None
    words_per_minute: Rate | None = None
    min_duration: Seconds | None = None
    max_duration: Seconds | None = None
    dash: Dash | None = None
    dash_on_first_line: bool | None = None


class Layout(PresetSection, frozen=True):
    """Cue layout limits. Durations are in seconds. A count or speed of 0 means no limit."""

    line_length: LineLength = 42
    max_lines: LineCount = 2
    max_words: Count = 0
    reading_speed: Rate = 17
    words_per_minute: Rate = 0
    min_duration: Seconds = 0.833
    max_duration: Seconds = 7.0
    min_gap_frames: Count = 2
    close_gaps_under: Seconds = 0.5
    lead_out: Seconds = 0.5
    shot_changes: bool = False
    shot_margin: Annotated[float, Meta(ge=0, le=2)] = 0.5
    dash: Dash = "-"
    dash_on_first_line: bool = True
    keep_hesitations: bool = False
    languages: dict[str, LanguageLayout] = field(default_factory=dict)

    def resolve_for_language(self, tag: str) -> "Layout":
        """Return the layout with the overrides for `tag` applied: for pt-BR, `pt` then `pt-BR`."""
        tables = {name.lower(): table for name, table in self.languages.items()}
        values = {
            key: value
            for name in (get_layout_language(tag), tag.lower())
            for key, value in structs.asdict(tables.get(name, LanguageLayout())).items()
            if value is not None
        }
        return structs.replace(self, languages={}, **values)


class Style(PresetSection, frozen=True):
    """Text appearance. Sizes are percentages of the video height; `side_margin`, of its width."""

    font: Font = "Arial"
    size: Annotated[float, Meta(gt=0, le=50)] = 5.5
    bold: bool = False
    colour: Colour = "#FFFFFF"
    outline: Percent = 0.25
    outline_colour: Colour = "#000000"
    box: bool = False
    position: Literal["bottom", "middle", "top"] = "bottom"
    margin: Percent = 5.0
    side_margin: Annotated[float, Meta(ge=0, le=40)] = 5.0
    vertical: bool = False
    highlight: bool = False
    highlight_colour: Colour = "#FFE100"


class Output(PresetSection, frozen=True):
    formats: Annotated[tuple[Format, ...], Meta(min_length=1)] = ("srt",)
    tracks: Annotated[tuple[Track, ...], Meta(min_length=1)] = ("original",)


class Preset(PresetSection, frozen=True):
    description: str = ""
    model: str = "auto"
    device: str = "auto"
    language: str = "auto"
    translate: bool = False
    glossary: str = ""
    decoding: Decoding = Decoding()
    guards: Guards = Guards()
    layout: Layout = Layout()
    style: Style = Style()
    output: Output = Output()
