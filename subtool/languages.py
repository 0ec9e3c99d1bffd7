"""Language codes and names. Internally a language is a BCP 47 tag, or "und" if unknown."""

import re
from contextlib import suppress
from functools import cache

from subtool.errors import UsageError

UNKNOWN_LANGUAGE = "und"

# In the order of the model's language tokens.
WHISPER_CODES = tuple(
    """en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no
    th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl
    mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as
    tt haw ln ha ba jw su yue""".split()  # noqa: SIM905
)
_WHISPER_CODE_ALIASES = {"jv": "jw", "fil": "tl", "nb": "no", "cmn": "zh"}
_TAGS_BY_COMMON_NAME = {
    "mandarin": "zh",
    "simplified chinese": "zh-Hans",
    "traditional chinese": "zh-Hant",
    "brazilian": "pt-BR",
    "castilian": "es",
    "farsi": "fa",
    "tagalog": "tl",
}
_TAG_PATTERN = re.compile(r"[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?", re.IGNORECASE | re.ASCII)


def get_base_language(tag: str) -> str:
    """Return the primary language subtag: "pt" for "pt-BR"."""
    return tag.partition("-")[0]


def parse_language(text: str) -> str:
    """Return the tag for a code or name (de, deu, ger, German, Deutsch, pt_br, zh-Hant).

    Raise UsageError, suggesting the closest name, if `text` is not recognised.
    """
    if tag := find_language(text):
        return tag
    from difflib import get_close_matches

    tags = map(from_whisper_code, WHISPER_CODES)
    tags_by_name = {get_language_name(tag).lower(): tag for tag in tags}
    hint = "use a language code or name, such as de, pt-BR or German"
    if matches := get_close_matches(text.strip().lower(), tags_by_name, n=1):
        tag = tags_by_name[matches[0]]
        hint = f"did you mean {get_language_name(tag)} ({tag})?"
    raise UsageError(f"unknown language '{text}'; {hint}")


@cache
def find_language(text: str) -> str | None:
    """Return the BCP 47 tag for a language code or name, or None if it is not recognised."""
    text = " ".join(text.lower().split())
    if text in WHISPER_CODES:
        return from_whisper_code(text)
    return (
        _TAGS_BY_COMMON_NAME.get(text)
        or _find_tag_by_code(text.replace("_", "-"))
        or _find_tag_by_name(text)
    )


def _find_tag_by_code(code: str) -> str | None:
    import langcodes

    if not _TAG_PATTERN.fullmatch(code) or not langcodes.tag_is_valid(code):
        return None
    language = langcodes.Language.get(code).prefer_macrolanguage()
    if language.language == "fil":  # langcodes maps tl to fil; players and Whisper use tl
        language = language.update_dict({"language": "tl"})
    base = language.language or UNKNOWN_LANGUAGE
    # Reject rare languages: most three-letter words are valid codes, such as "the", "web", "sub".
    is_common = len(base) == 2 or base in WHISPER_CODES
    return language.to_tag() if is_common else None


def _find_tag_by_name(name: str) -> str | None:
    import langcodes

    name, _, qualifier = name.removesuffix(")").partition(" (")
    try:
        language = langcodes.find(name)
    except (LookupError, ValueError):
        return None
    # langcodes also matches a name that is only a prefix of the text, as in "English Patient".
    is_qualified = language.territory or language.script
    if " " in name and not is_qualified and language.display_name().lower() != name:
        language = langcodes.Language.make()
    for subtag_type in ("script", "territory") if qualifier else ():
        with suppress(LookupError):
            language = language.update(langcodes.find_name(subtag_type, qualifier, "en"))
    return _find_tag_by_code(language.to_tag())


def _resolve_alias(tag: str) -> str:
    base = get_base_language(tag)
    return _WHISPER_CODE_ALIASES.get(base, base)


def to_whisper_code(tag: str) -> str:
    """Return Whisper's code for `tag`. Raise UsageError if the language is unsupported."""
    code = _resolve_alias(tag)
    if code not in WHISPER_CODES:
        raise UsageError(f"Whisper does not support {get_language_name(tag)} ({tag})")
    return code


def from_whisper_code(whisper_code: str) -> str:
    """Return the BCP 47 tag for a Whisper code. Only Javanese differs."""
    return "jv" if whisper_code == "jw" else whisper_code


def is_same_language(first_tag: str, second_tag: str) -> bool:
    """Return whether two tags have the same language, ignoring region and script."""
    return _resolve_alias(first_tag) == _resolve_alias(second_tag)


def get_language_name(tag: str) -> str:
    """Return the English display name, such as "Portuguese (Brazil)", or `tag` if invalid."""
    import langcodes

    try:
        return langcodes.Language.get(tag).display_name()
    except ValueError:
        return tag


def to_bibliographic_code(tag: str) -> str:
    """Return the ISO 639-2/B code, which Matroska uses: "ger" for "de"."""
    return _get_alpha3_code(tag, "B")


def to_terminology_code(tag: str) -> str:
    """Return the ISO 639-2/T code, which MP4 uses: "deu" for "de"."""
    return _get_alpha3_code(tag, "T")


def _get_alpha3_code(tag: str, variant: str) -> str:
    import langcodes

    base = get_base_language(tag)
    try:  # ISO 639-2 has no Cantonese
        language = langcodes.Language.get("zh" if base == "yue" else base, normalize=False)
        return language.to_alpha3(variant=variant)
    except (LookupError, ValueError):
        return UNKNOWN_LANGUAGE
