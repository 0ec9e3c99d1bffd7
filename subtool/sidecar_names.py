"""Parse and build sidecar file names, such as Film.en.forced.srt."""

import re
from collections.abc import Container
from functools import cache
from typing import NamedTuple

from subtool.languages import UNKNOWN_LANGUAGE, find_language

# Qualifiers are the words in a file name or stream title that give the kind of subtitles.
FORCED_QUALIFIERS = {"forced", "foreign"}
NON_DIALOGUE_QUALIFIERS = {"commentary", "signs", "songs"}
_OTHER_QUALIFIERS = {"sdh", "cc", "hi", "default", "full", "auto", "orig", "reviewed"}
_QUALIFIERS = FORCED_QUALIFIERS | NON_DIALOGUE_QUALIFIERS | _OTHER_QUALIFIERS

WORD_PATTERN = re.compile(r"[^\W_]+")
_SEPARATOR_PATTERN = re.compile(r"[._ -]")


class SidecarName(NamedTuple):
    stem: str  # of the media file; empty if it is unknown
    language: str
    qualifiers: tuple[str, ...]
    is_recognized: bool  # only qualifiers and at most one language follow the stem

    @property
    def is_forced(self) -> bool:
        return not FORCED_QUALIFIERS.isdisjoint(self.qualifiers)


def build_sidecar_stem(media_stem: str, language: str, is_forced: bool = False) -> str:
    """Return the stem of the subtitle file for a media file, such as "Film.en.forced"."""
    # mpv reads .hi as "hearing impaired", and cannot parse a numeric region such as es-419.
    tag = "hin" if language == "hi" else re.sub(r"-\d+", "", language)
    return f"{media_stem}.{tag}{'.forced' * is_forced}"


def match_sidecar_name(sidecar_stem: str, media_stems: Container[str]) -> SidecarName:
    """Return the media stem, language and qualifiers (forced, sdh) in a subtitle file's stem.

    The media stem is the longest of the casefolded `media_stems` that prefixes `sidecar_stem`, or
    "" if none does. The rest of `sidecar_stem` must start with "." or hold only a language and
    qualifiers, so the media stem "film" matches "Film_en" but not "Film 2".
    """
    name = sidecar_stem.casefold()
    offsets = [match.start() for match in _SEPARATOR_PATTERN.finditer(name)]
    for offset in reversed([*offsets, len(name)]):
        if name[:offset] in media_stems:
            suffix = _parse_suffix(name[offset:])
            if name[offset : offset + 1] in "." or suffix.is_recognized:
                return suffix._replace(stem=name[:offset])
    return _parse_suffix(name)


def parse_sidecar_name(sidecar_stem: str) -> SidecarName:
    """Split a subtitle file's stem, such as "Film.en.sdh", into media stem, language and flags."""
    parts = sidecar_stem.split(".")
    result = SidecarName(sidecar_stem, UNKNOWN_LANGUAGE, (), True)
    for index in range(len(parts) - 1, 0, -1):
        suffix = _parse_suffix(".".join(parts[index:]).casefold())
        is_title_word = len(parts[index]) == 2 and parts[index].istitle()  # Dr.No is not Norwegian
        if is_title_word or not suffix.is_recognized:
            break
        result = suffix._replace(stem=".".join(parts[:index]))
    return result


@cache
def _parse_suffix(suffix: str) -> SidecarName:
    """Return the language and qualifiers (forced, sdh) in a file name suffix such as ".en.sdh".

    "hi" means Hindi if there is no other language, and otherwise hearing impaired (sdh).
    """
    words = [word for part in suffix.split(".") for word in _split_words(part.strip(" _-[]"))]
    words = [re.sub(r"(?<=reviewed)\d+", "", word) for word in words]
    qualifiers = [word for word in words if word in _QUALIFIERS]
    languages = [
        word if word == UNKNOWN_LANGUAGE else find_language(word)
        for word in words
        if word not in _QUALIFIERS
    ]
    language = next(filter(None, reversed(languages)), UNKNOWN_LANGUAGE)
    if language == UNKNOWN_LANGUAGE and "hi" in qualifiers:
        qualifiers.remove(language := "hi")
    qualifiers = ["sdh" if word == "hi" else word for word in qualifiers]
    return SidecarName("", language, tuple(qualifiers), all(languages) and len(languages) < 2)


def _split_words(part: str) -> list[str]:
    """Return the words of `part`, such as "en-forced", but keep a tag like "pt-br" whole."""
    words = WORD_PATTERN.findall(part)
    is_language = len(words) > 1 and _QUALIFIERS.isdisjoint(words) and find_language(part)
    return [part] if is_language else words
