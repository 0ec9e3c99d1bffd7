"""Find a media file's sidecar and embedded subtitles, and match them to the requested tracks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from subtool.languages import UNKNOWN_LANGUAGE, get_base_language, is_same_language
from subtool.media.probe import MediaInfo
from subtool.pipeline.library import DirectoryListing, list_directory
from subtool.preset.schema import Track
from subtool.sidecar_names import (
    FORCED_QUALIFIERS,
    NON_DIALOGUE_QUALIFIERS,
    WORD_PATTERN,
    match_sidecar_name,
)

SIDECAR_EXTENSIONS = frozenset(
    ["srt", "vtt", "ass", "ssa", "ttml", "dfxp", "itt", "sbv", "smi", "sami", "sub", "idx", "sup"]
)
SUBTITLE_DIRECTORY_NAMES = ("subs", "sub", "subtitles")


class ExistingSubtitles(NamedTuple):
    """A sidecar file or an embedded subtitle stream."""

    language: str
    is_forced: bool
    label: str  # for messages: the file name or the stream number
    path: Path | None = None  # None for an embedded stream


class SidecarIndex:
    """An index of the sidecar files in a directory and its subtitle directories, by media stem."""

    def __init__(self, listing: DirectoryListing, media_names: Sequence[str]) -> None:
        self._media_stems = {_get_casefolded_stem(name) for name in media_names}
        self._sidecars_by_stem = defaultdict[str, list[ExistingSubtitles]](list)
        self._index_files(listing)
        for name in listing.directories:
            if name.lower() in SUBTITLE_DIRECTORY_NAMES:
                self._index_subtitle_directory(list_directory(listing.path / name))

    def get_sidecars(self, media_name: str) -> list[ExistingSubtitles]:
        return self._sidecars_by_stem[_get_casefolded_stem(media_name)]

    def _index_subtitle_directory(self, listing: DirectoryListing) -> None:
        """Record which media file each subtitle file in a directory such as Subs/ belongs to.

        Subs/Film.en.srt and Subs/Film/2_English.srt belong to Film.mkv. Subs/English.srt is
        recorded only if all the media files have the same stem.
        """
        only_stem = next(iter(self._media_stems)) if len(self._media_stems) == 1 else None
        self._index_files(listing, only_stem)
        for name in listing.directories:
            if name.casefold() in self._media_stems:
                self._index_files(list_directory(listing.path / name), name.casefold())

    def _index_files(
        self, listing: DirectoryListing, default_media_stem: str | None = None
    ) -> None:
        """Index the dialogue subtitles in `listing` by media stem, or else `default_media_stem`."""
        for name in listing.files:
            if name.rpartition(".")[2].lower() not in SIDECAR_EXTENSIONS:
                continue
            sidecar = match_sidecar_name(_get_casefolded_stem(name), self._media_stems)
            media_stem = sidecar.stem or default_media_stem
            if media_stem and NON_DIALOGUE_QUALIFIERS.isdisjoint(sidecar.qualifiers):
                path = listing.path / name
                subtitles = ExistingSubtitles(sidecar.language, sidecar.is_forced, name, path)
                self._sidecars_by_stem[media_stem].append(subtitles)


def list_embedded_subtitles(media: MediaInfo) -> list[ExistingSubtitles]:
    """Return the text subtitle streams of `media` that contain dialogue.

    Bitmap streams are excluded because few players can show them without transcoding the video.
    """
    subtitles = []
    for stream in media.subtitles:
        qualifiers = {*WORD_PATTERN.findall(stream.title.lower()), *stream.dispositions}
        if stream.is_text and qualifiers.isdisjoint({"comment", *NON_DIALOGUE_QUALIFIERS}):
            is_forced = stream.is_forced or not qualifiers.isdisjoint(FORCED_QUALIFIERS)
            label = f"embedded track {stream.number}"
            subtitles.append(ExistingSubtitles(stream.language, is_forced, label))
    return subtitles


def find_matching_subtitles(
    track: Track,
    requested_tracks: Sequence[Track],
    spoken_language: str | None,
    candidates: Iterable[ExistingSubtitles],
) -> ExistingSubtitles | None:
    """Return the first of `candidates` that makes generating `track` unnecessary, or None.

    `track` ("original", "english" or "forced") is one of `requested_tracks`. A candidate must match
    it in language and forced disposition. `spoken_language` is None if it is unknown. An unforced
    candidate without a language counts as "original" if requested, else as "english".
    """
    for candidate in candidates:
        language = candidate.language
        if candidate.is_forced != (track == "forced"):
            continue
        if language == UNKNOWN_LANGUAGE:
            is_match = track != "english" or "original" not in requested_tracks
        elif track == "english" or spoken_language:
            requested_tag = spoken_language if spoken_language and track != "english" else "en"
            is_match = _is_language_compatible(language, requested_tag)
        else:
            has_english_track = track == "original" and "english" in requested_tracks
            is_match = not (has_english_track and _is_language_compatible(language, "en"))
        if is_match:
            return candidate
    return None


def _is_language_compatible(actual_tag: str, requested_tag: str) -> bool:
    """Return whether the tags are equal or one is the base language of the other.

    pt and pt-BR are compatible in both directions; zh-Hans and zh-Hant are not.
    """
    has_base_tag = any(tag == get_base_language(tag) for tag in (actual_tag, requested_tag))
    is_variant_compatible = has_base_tag or actual_tag == requested_tag
    return is_same_language(actual_tag, requested_tag) and is_variant_compatible


def _get_casefolded_stem(file_name: str) -> str:
    return file_name.rpartition(".")[0].casefold()
