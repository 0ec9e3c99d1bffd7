import pytest

from subtool import languages
from subtool.errors import UsageError
from subtool.sidecar_names import build_sidecar_stem, parse_sidecar_name


@pytest.mark.parametrize(
    ("tag", "aliases"),
    [
        ("de", ["de", "DE", "deu", "ger", "German", " deutsch "]),
        ("pt-BR", ["pt-br", "pt_BR", "Brazilian Portuguese", "Portuguese (Brazil)"]),
        ("zh-Hant", ["ZH-HANT", "Traditional Chinese", "Chinese (Traditional)"]),
        ("tl", ["tl", "fil", "Tagalog"]),
        ("he", ["iw"]),
    ],
)
def test_parse_language_accepts_codes_and_names(tag, aliases):
    assert {languages.parse_language(text) for text in aliases} == {tag}


def test_whisper_languages_round_trip_through_name_and_sidecar_tag():
    for code in languages.WHISPER_CODES:
        tag = languages.parse_language(
            languages.get_language_name(languages.from_whisper_code(code))
        )
        assert languages.to_whisper_code(tag) == code
        assert parse_sidecar_name(build_sidecar_stem("a", tag))[:3] == ("a", tag, ())


def test_unknown_or_unsupported_language_raises_usage_error():
    with pytest.raises(UsageError, match=r"did you mean German \(de\)"):
        languages.parse_language("Germn")
    with pytest.raises(UsageError, match="Whisper does not support Zulu"):
        languages.to_whisper_code("zu")


@pytest.mark.parametrize(
    ("tag", "expected_codes"),
    [
        ("de-AT", ("ger", "deu", "de-AT")),
        ("yue", ("chi", "zho", "yue")),
        ("hi", ("hin", "hin", "hin")),
        ("es-419", ("spa", "spa", "es")),
        ("und", ("und", "und", "und")),
    ],
)
def test_tag_converts_to_container_and_sidecar_codes(tag, expected_codes):
    converters = (
        languages.to_bibliographic_code,
        languages.to_terminology_code,
        lambda tag: build_sidecar_stem("a", tag)[2:],
    )
    assert tuple(convert(tag) for convert in converters) == expected_codes


@pytest.mark.parametrize(
    ("stem", "expected_parts"),
    [
        ("Film (2020).English.forced", ("Film (2020)", "en", ("forced",))),
        ("Film.eng.hi", ("Film", "en", ("sdh",))),
        ("Film.en.reviewed2", ("Film", "en", ("reviewed",))),
        ("Film.hi", ("Film", "hi", ())),
        ("The.Good.German.fr", ("The.Good.German", "fr", ())),
        ("Dr.No", ("Dr.No", "und", ())),
        ("Film.1080p.WEB", ("Film.1080p.WEB", "und", ())),
        ("Film.und", ("Film", "und", ())),
        ("it", ("it", "und", ())),
    ],
)
def test_parse_sidecar_name_returns_stem_language_and_flags(stem, expected_parts):
    assert parse_sidecar_name(stem)[:3] == expected_parts
