"""The output containers for mux and burn, and the codecs that each supports."""

import re
from pathlib import Path
from typing import NamedTuple

from subtool.errors import SubtoolError, UsageError
from subtool.media.probe import MediaInfo


class Container(NamedTuple):
    name: str
    muxer: str
    options: tuple[str, ...]
    text_codec: str
    codec_patterns: dict[str, str]  # a regex of the supported codec names, by codec type

    @property
    def is_mp4(self) -> bool:
        return self.muxer in ("mp4", "mov")

    def is_codec_supported(self, codec_type: str, codec: str) -> bool:
        pattern = self.codec_patterns.get(codec_type)
        return bool(pattern and re.fullmatch(pattern, codec))

    def require_codec(self, media: MediaInfo, codec_type: str, codec: str) -> None:
        if not self.is_codec_supported(codec_type, codec):
            hint = "" if self is MATROSKA else "; write an .mkv file instead"
            cause = f"{self.name} cannot hold its {codec} {codec_type}"
            raise SubtoolError(f"{media.path}: {cause}{hint}")


# Without this, ffmpeg 4 sets the default disposition on the first subtitle stream.
_DISPOSITION_OPTIONS = ("-default_mode", "passthrough")
# Put the index first, for streaming. FLAC, TrueHD and Dolby Vision need `-strict experimental`.
_MP4_OPTIONS = ("-movflags", "+faststart", "-strict", "experimental")
_ANY_VIDEO_OR_AUDIO = {"video": ".*", "audio": ".*"}
_MATROSKA_CODECS = _ANY_VIDEO_OR_AUDIO | {
    "attachment": ".*",
    "subtitle": "subrip|ass|ssa|webvtt|text|dv[bd]_subtitle|hdmv_.*",
}
_WEBM_CODECS = {"video": "vp8|vp9|av1", "audio": "opus|vorbis", "subtitle": "webvtt"}
_MP4_CODECS = _ANY_VIDEO_OR_AUDIO | {"subtitle": "mov_text|dvd_subtitle"}
_QUICKTIME_CODECS = _ANY_VIDEO_OR_AUDIO | {"subtitle": "mov_text|eia_608"}

MATROSKA = Container("MKV", "matroska", _DISPOSITION_OPTIONS, "srt", _MATROSKA_CODECS)
WEBM = Container("WebM", "webm", _DISPOSITION_OPTIONS, "webvtt", _WEBM_CODECS)
MP4 = Container("MP4", "mp4", _MP4_OPTIONS, "mov_text", _MP4_CODECS)
QUICKTIME = Container("MOV", "mov", _MP4_OPTIONS, "mov_text", _QUICKTIME_CODECS)

CONTAINERS_BY_SUFFIX = {
    ".mkv": MATROSKA,
    ".mka": MATROSKA,
    ".webm": WEBM,
    ".mp4": MP4,
    ".m4v": MP4,
    ".m4a": MP4,
    ".mov": QUICKTIME,
}


def get_container(path: Path) -> Container:
    """Return the container for the suffix of `path`. Raise UsageError if it is unsupported."""
    if container := CONTAINERS_BY_SUFFIX.get(path.suffix.lower()):
        return container
    raise UsageError(f"{path}: unsupported output container; use .mkv, .mp4, .mov or .webm")


def get_default_suffix(media: MediaInfo) -> str:
    """Return the extension of `media` if it is a supported output container, or else ".mkv"."""
    return media.path.suffix if media.path.suffix.lower() in CONTAINERS_BY_SUFFIX else ".mkv"
