"""Read a media file's streams with ffprobe, and select the audio stream to transcribe."""

import json
import re
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct

from subtool.errors import SubtoolError
from subtool.files import is_existing_path
from subtool.languages import UNKNOWN_LANGUAGE, find_language, get_base_language, is_same_language
from subtool.media.process import (
    LOCAL_PROTOCOL_OPTIONS,
    FfmpegProcess,
    create_input_node,
    to_file_url,
)
from subtool.printable import format_count

MAX_DURATION_HOURS = 24
MAX_DURATION_MS = MAX_DURATION_HOURS * 3_600_000
MAX_FRAME_RATE = 240  # guess; a higher value is the container's tick rate
UNKNOWN_WAV_SIZE_BYTES = 0x7FFF0000  # programs that write to a pipe declare at least this size
# In these formats ffmpeg takes time 0 from the first stream that it reads; players use the file's.
BROADCAST_FORMATS = ("mpegts", "mpeg")
# They have no global header, so finding a stream that starts late needs a deeper probe.
DEEP_PROBE_OPTIONS = {"analyzeduration": "60M", "probesize": "100M"}
MAX_BROADCAST_GAP_SECONDS = 60  # guess; a longer timestamp jump in all streams is a clock reset
BITMAP_SUBTITLE_CODECS = ("hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle", "xsub")
SECONDARY_DISPOSITIONS = ("comment", "visual_impaired", "descriptions")
SECONDARY_TITLE = re.compile(
    r"[ck]omm?ent(a|o\b)|коммент|audio.?des[ck]ri|descriptive|described", re.IGNORECASE
)
ORIGINAL_TITLE = re.compile(r"(?i:\borigin[ae]|ориг[иі]нал|オリジナル|原[声聲音])|\b(VO|OV)\b")
DUB_TITLE = re.compile(
    r"(?i:\bdub(s?\b|b|la[dgj])|\bdoubl(ag|é)|\bdobla|\bdoppia|\bsynchro(n|nfassung|nisation)?\b"
    r"|дубл|吹き?替|配音|더빙)|\bVF[FQ]?\b"
)

JsonObject = dict[str, Any]


class Stream(Struct, frozen=True):
    index: int  # among all the file's streams
    number: int  # among the streams of its type, from 1, as in players
    codec: str
    language: str  # BCP 47; "und" if unspecified
    title: str
    dispositions: frozenset[str]  # ffmpeg's names: default, forced, comment, attached_pic...
    offset_seconds: float  # playback time minus ffmpeg's time when it reads only this stream


class AudioStream(Stream, frozen=True):
    channel_count: int
    channel_layout: str  # empty if unspecified
    end_ms: int  # declared end time; 0 if unspecified

    @property
    def is_secondary(self) -> bool:
        """Whether the disposition or title marks this as a commentary or audio description."""
        has_secondary_disposition = not self.dispositions.isdisjoint(SECONDARY_DISPOSITIONS)
        return has_secondary_disposition or bool(SECONDARY_TITLE.search(self.title))

    @property
    def is_dub(self) -> bool:
        return "dub" in self.dispositions or bool(DUB_TITLE.search(self.title))

    @property
    def is_original(self) -> bool:
        """Whether the disposition or title marks this as the original-language audio."""
        has_original_title = bool(ORIGINAL_TITLE.search(self.title)) and not self.is_dub
        return "original" in self.dispositions or has_original_title

    def __str__(self) -> str:
        language = "" if self.language == UNKNOWN_LANGUAGE else self.language
        layout = self.channel_layout or format_count(self.channel_count, "channel")
        return f"{self.number} ({', '.join(filter(None, [language, self.title, layout]))})"


class SubtitleStream(Stream, frozen=True):
    @property
    def is_forced(self) -> bool:
        return "forced" in self.dispositions or "forced" in self.title.lower()

    @property
    def is_text(self) -> bool:
        return self.codec not in BITMAP_SUBTITLE_CODECS


class VideoStream(Stream, frozen=True):
    width: int  # as displayed: after rotation, in square pixels
    height: int
    frame_rate: tuple[int, int] | None


class MediaInfo(Struct, frozen=True):
    path: Path
    container: str
    start_seconds: float  # the container timestamp of playback time 0
    duration_ms: int  # 0 if unspecified
    video: VideoStream | None  # excludes cover art
    audio: tuple[AudioStream, ...]
    subtitles: tuple[SubtitleStream, ...]

    @property
    def frame_rate(self) -> tuple[int, int] | None:
        return self.video.frame_rate if self.video else None

    @property
    def video_size(self) -> tuple[int, int] | None:
        video = self.video
        return (video.width, video.height) if video and video.width and video.height else None


def probe_media(path: Path) -> MediaInfo:
    """Return the file's streams and duration. Raise SubtoolError if it is invalid or too long."""
    if not path.is_file():
        cause = "not a media file" if is_existing_path(path) else "no such file"
        raise SubtoolError(f"{path}: {'is a directory' if path.is_dir() else cause}")
    report = read_ffprobe_report(path)
    media = _parse_media_info(path, report["format"], report["streams"])
    if report["format"]["format_name"] == "tty" or not (media.audio or media.video):
        raise SubtoolError(f"{path}: not an audio or video file")
    check_duration_limit(path, media.duration_ms)
    return media


def read_ffprobe_report(path: Path) -> JsonObject:
    report = _run_ffprobe(path, LOCAL_PROTOCOL_OPTIONS)
    if report["format"]["format_name"] in BROADCAST_FORMATS and _is_report_incomplete(report):
        return _run_ffprobe(path, LOCAL_PROTOCOL_OPTIONS | DEEP_PROBE_OPTIONS)
    return report


def create_media_input(media: MediaInfo, **options: object) -> Any:
    """Return an ffmpeg-python input node for `media`, with the ffmpeg input `options`.

    For MPEG-TS and MPEG-PS, add options to find streams that start late, and to keep timestamp gaps
    as players do. ffmpeg removes any jump over `dts_delta_threshold` s, even in only one stream.
    """
    if media.container not in BROADCAST_FORMATS:
        return create_input_node(media.path, **options)
    threshold_seconds = media.duration_ms // 1000
    if threshold_seconds <= MAX_BROADCAST_GAP_SECONDS or not _has_continuous_video(media):
        threshold_seconds = MAX_BROADCAST_GAP_SECONDS
    options |= DEEP_PROBE_OPTIONS
    return create_input_node(media.path, dts_delta_threshold=threshold_seconds, **options)


def _has_continuous_video(media: MediaInfo) -> bool:
    """Return whether `media` has video with no timestamp jump over MAX_BROADCAST_GAP_SECONDS.

    Timestamps are sampled by seeking, to avoid reading the whole file.
    """
    if not media.video:
        return False
    start, end = round(media.start_seconds), round(media.start_seconds + media.duration_ms / 1000)
    seek_times = range(start, end, MAX_BROADCAST_GAP_SECONDS // 2)
    options = LOCAL_PROTOCOL_OPTIONS | {
        "select_streams": str(media.video.index),
        "read_intervals": ",".join(f"{time}%+#1" for time in seek_times),
        "show_entries": "packet=dts_time",
    }
    packets: list[JsonObject] = []
    with suppress(SubtoolError):  # a seek can fail after a clock reset
        packets = _run_ffprobe(media.path, options).get("packets", [])
    times = [start, *(float(packet["dts_time"]) for packet in packets if "dts_time" in packet), end]
    max_gap_seconds = max(abs(later - earlier) for earlier, later in pairwise(times))
    return max_gap_seconds <= MAX_BROADCAST_GAP_SECONDS


def check_duration_limit(path: Path, duration_ms: int) -> None:
    if duration_ms > MAX_DURATION_MS:
        cause = f"longer than the limit of {MAX_DURATION_HOURS} hours"
        raise SubtoolError(f"{path}: {cause}; split it first")


def select_audio_stream(
    media: MediaInfo,
    track_number: int | None = None,
    language: str | None = None,
    prefer_original: bool = False,
) -> AudioStream:
    """Return audio track `track_number` (from 1), or the best-ranked track if it is None.

    Tracks are ranked by having channels, not being commentary or audio description, matching
    `language`, and having the default disposition, in that order. With `prefer_original`, three
    criteria precede the last: being marked as original, not being a dub, and not being English.
    """
    if not media.audio:
        raise SubtoolError(f"{media.path}: has no audio track")
    if track_number is not None:
        if not 1 <= track_number <= len(media.audio):
            choices = ", ".join(map(str, media.audio))
            raise SubtoolError(f"{media.path}: has no audio track {track_number}, only {choices}")
        return media.audio[track_number - 1]

    # An untagged track outranks an English one only if the file is known to have another language.
    has_foreign_stream = any(
        get_base_language(stream.language) not in ("en", UNKNOWN_LANGUAGE)
        for stream in media.audio
        if not (stream.is_secondary or stream.is_dub)
    )

    def rank_stream(stream: AudioStream) -> tuple[bool, ...]:
        has_language = language is not None and is_same_language(stream.language, language)
        rank = [bool(stream.channel_count), not stream.is_secondary, has_language]
        if prefer_original:
            is_likely_dub = has_foreign_stream and is_same_language(stream.language, "en")
            rank += [stream.is_original, not stream.is_dub, not is_likely_dub]
        return *rank, "default" in stream.dispositions

    return max(media.audio, key=rank_stream)


def _run_ffprobe(path: Path, options: dict[str, str]) -> JsonObject:
    arguments = [argument for key, value in options.items() for argument in (f"-{key}", value)]
    arguments += ["-show_format", "-show_streams", "-show_chapters", "-of", "json"]
    with FfmpegProcess("ffprobe", [*arguments, to_file_url(path)]) as process:
        report = process.output.read()
        process.check_success(f"{path}: cannot be read as audio or video")
    return json.loads(report.decode(errors="replace"), strict=False)


def _is_report_incomplete(report: JsonObject) -> bool:
    """Return whether ffprobe found no audio stream, or a stream with unknown parameters."""
    streams = report["streams"]
    if any(stream.get("channels") == 0 or stream.get("width") == 0 for stream in streams):
        return True
    return not any("channels" in stream for stream in streams)


def _parse_media_info(path: Path, container: JsonObject, streams: list[JsonObject]) -> MediaInfo:
    def collect_streams(codec_type: str) -> list[tuple[JsonObject, JsonObject]]:
        matching_streams = [stream for stream in streams if stream.get("codec_type") == codec_type]
        return [
            (stream, _parse_stream_fields(stream, number, container))
            for number, stream in enumerate(matching_streams, 1)
        ]

    audio_tracks = collect_streams("audio")
    videos = [_parse_video_stream(*track) for track in collect_streams("video")]
    return MediaInfo(
        path=path,
        container=container["format_name"],
        start_seconds=_get_start_seconds(container),
        duration_ms=round(1000 * _get_duration_seconds(container)),
        video=next((video for video in videos if "attached_pic" not in video.dispositions), None),
        audio=tuple(_parse_audio_stream(*track, container, path) for track in audio_tracks),
        subtitles=tuple(SubtitleStream(**fields) for _, fields in collect_streams("subtitle")),
    )


def _get_start_seconds(entry: JsonObject) -> float:
    return float(entry.get("start_time", 0))


def _get_duration_seconds(container: JsonObject) -> float:
    """Return the duration of `container`, less the start time that Matroska includes in it."""
    start, duration = _get_start_seconds(container), float(container.get("duration", 0))
    is_measured_from_zero = container["format_name"].startswith("matroska") and duration > start
    return duration - max(start, 0) if is_measured_from_zero else duration


def get_stream_tags(stream: JsonObject) -> dict[str, str]:
    return {key.lower(): value for key, value in stream.get("tags", {}).items()}


def _parse_stream_fields(stream: JsonObject, number: int, container: JsonObject) -> JsonObject:
    tags = get_stream_tags(stream)
    language = tags.get("language", UNKNOWN_LANGUAGE)
    handler_name = tags.get("handler_name", "")  # in MP4, a track title or the muxer's default
    if re.search("handler|media|gpac", handler_name, re.IGNORECASE):
        handler_name = ""
    is_broadcast = container["format_name"] in BROADCAST_FORMATS
    delay_seconds = max(_get_start_seconds(stream) - _get_start_seconds(container), 0)
    return {
        "index": stream["index"],
        "number": number,
        "codec": stream.get("codec_name", ""),
        "language": (language != UNKNOWN_LANGUAGE and find_language(language)) or UNKNOWN_LANGUAGE,
        "title": tags.get("title") or tags.get("name") or handler_name.strip(),
        "dispositions": frozenset(name for name, is_set in stream["disposition"].items() if is_set),
        "offset_seconds": delay_seconds if is_broadcast else 0,
    }


def _parse_audio_stream(
    stream: JsonObject, fields: JsonObject, container: JsonObject, path: Path
) -> AudioStream:
    start_seconds, end_seconds = _get_start_seconds(container), _get_duration_seconds(container)
    duration_tag = get_stream_tags(stream).get("duration", "")
    if match := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", duration_tag):
        tag_seconds = int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
        end_seconds = min(tag_seconds - start_seconds, end_seconds)
    elif "duration" in stream:
        delay_seconds = _get_start_seconds(stream) - start_seconds
        end_seconds = min(delay_seconds + float(stream["duration"]), end_seconds)
    if container["format_name"] == "wav":
        end_seconds *= _read_declared_size_ratio(path)
    return AudioStream(
        **fields,
        channel_count=stream.get("channels", 0),
        channel_layout=stream.get("channel_layout", "").replace("unknown", ""),
        end_ms=round(1000 * end_seconds),
    )


def _read_declared_size_ratio(wav_path: Path) -> float:
    """Return the ratio of the size in a WAV header to the actual file size, at least 1.

    ffprobe derives the duration from the actual size, which would hide truncation.
    """
    with wav_path.open("rb") as file:
        declared_bytes = int.from_bytes(file.read(8)[4:], "little")
    size_ratio = max(declared_bytes / wav_path.stat().st_size, 1)
    return size_ratio if declared_bytes < UNKNOWN_WAV_SIZE_BYTES else 1


def _parse_ratio(text: str) -> Fraction:
    """Parse an ffprobe ratio such as 30000/1001 or 16:15. Return 0 for 0/0 or invalid text."""
    match = re.fullmatch(r"(\d+)[/:]([1-9]\d*)", text)
    return Fraction(int(match[1]), int(match[2])) if match else Fraction(0)


def _parse_video_stream(stream: JsonObject, fields: JsonObject) -> VideoStream:
    pixel_aspect_ratio = _parse_ratio(stream.get("sample_aspect_ratio", "")) or 1
    width, height = round(stream.get("width", 0) * pixel_aspect_ratio), stream.get("height", 0)
    rotation = sum(data.get("rotation", 0) for data in stream.get("side_data_list", ()))
    if round(rotation / 90) % 2:
        width, height = height, width
    return VideoStream(**fields, width=width, height=height, frame_rate=_parse_frame_rate(stream))


def _parse_frame_rate(stream: JsonObject) -> tuple[int, int] | None:
    """Return the frame rate as (numerator, denominator), or None if unknown or implausible.

    The nominal rate is exact but counts fields in interlaced video, so the average rate is used if
    the nominal rate is over 1.5 times as high.
    """
    nominal, average = _parse_ratio(stream["r_frame_rate"]), _parse_ratio(stream["avg_frame_rate"])
    rate = average if average and nominal > 1.5 * average else nominal or average
    return rate.limit_denominator(1001).as_integer_ratio() if 0 < rate <= MAX_FRAME_RATE else None
