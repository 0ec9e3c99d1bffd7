"""Remux a media file with additional subtitle tracks."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from subtool.languages import to_bibliographic_code, to_terminology_code
from subtool.media.containers import MATROSKA, MP4, Container
from subtool.media.probe import (
    BITMAP_SUBTITLE_CODECS,
    JsonObject,
    MediaInfo,
    create_media_input,
    get_stream_tags,
    read_ffprobe_report,
)
from subtool.media.process import ProgressCallback, create_input_node, create_output_node, run_graph

TEXT_SUBTITLE_CODECS = ("subrip", "ass", "ssa", "webvtt", "mov_text", "text")
# When it converts SRT, ffmpeg takes literal text such as "< b and c >" or "<John>" for a tag.
LITERAL_ANGLE_BRACKET = re.compile(
    r"<(?!\u2060|/?(?:[ibus]|em|strong|br ?/?)>|/?(?:font|span)\b)(?=(?:(?!\n\n)[^<>])*>)", re.I
)


class SubtitleInput(NamedTuple):
    text: str
    format: str  # srt, vtt or ass
    language: str
    title: str
    dispositions: tuple[str, ...]


class StreamGroups(NamedTuple):
    """The input's streams, as ffprobe reports them, grouped by how they are muxed."""

    copied: list[JsonObject]
    covers: list[JsonObject]  # Matroska attachments, which ffmpeg would turn into video tracks
    dropped: list[JsonObject]  # broadcast-only streams, such as ad markers and teletext


def classify_streams(media: MediaInfo, container: Container) -> StreamGroups:
    """Return which streams of `media` are copied to `container`, attached as covers, or dropped.

    Raise SubtoolError if a video, audio, attachment or bitmap subtitle stream is unsupported.
    """
    report, groups = read_ffprobe_report(media.path), StreamGroups([], [], [])
    for stream in report["streams"]:
        codec_type, codec = stream.get("codec_type", "data"), stream.get("codec_name", "")
        codec_tag = stream.get("codec_tag_string")
        if codec_tag == "tmcd" or (codec_tag == "text" and report["chapters"]):
            continue  # ffmpeg regenerates MP4 timecode and chapter tracks
        if stream["disposition"]["attached_pic"] and container is MATROSKA:
            groups.covers.append(stream)
        elif container.is_codec_supported(codec_type, codec) or codec in TEXT_SUBTITLE_CODECS:
            groups.copied.append(stream)
        elif codec_type == "data" and container.is_mp4 and media.container.startswith("mov"):
            groups.copied.append(stream)  # camera telemetry
        elif codec_type in ("data", "subtitle") and codec not in BITMAP_SUBTITLE_CODECS:
            groups.dropped.append(stream)
        else:
            container.require_codec(media, codec_type, codec)
    return groups


def mux_subtitles(
    media: MediaInfo,
    tracks: Sequence[SubtitleInput],
    output_path: Path,
    container: Container,
    on_progress: ProgressCallback,
) -> list[str]:
    """Copy `media` to `output_path`, adding `tracks`. Return the codecs of any dropped streams."""
    groups = classify_streams(media, container)
    # Matroska stores attachments last, so mapping them last keeps the output indices valid.
    attachments = [stream for stream in groups.copied if stream.get("codec_type") == "attachment"]
    media_streams = [stream for stream in groups.copied if stream not in attachments]
    source = create_media_input(media, fflags="+genpts")
    streams = [source[str(stream["index"])] for stream in media_streams]
    options = ["-c", "copy", "-map_metadata", "0", "-map_chapters", "0", *container.options]
    for output_index, stream in enumerate(media_streams):
        codec = stream.get("codec_name", "")
        if codec in TEXT_SUBTITLE_CODECS and not container.is_codec_supported("subtitle", codec):
            options += [f"-c:{output_index}", container.text_codec]
    with tempfile.TemporaryDirectory() as directory:
        for track in tracks:
            options += _build_track_options(track, len(streams), container)
            track_path = Path(directory, f"{len(streams)}.{track.format}")
            streams.append(_create_track_input(track, track_path, container))
        streams += [source[str(stream["index"])] for stream in attachments]
        for output_index, cover in enumerate(groups.covers, len(streams)):
            options += _extract_cover(media, cover, output_index, Path(directory))
        graph = create_output_node(streams, output_path, f=container.muxer)
        error_message = f"{media.path}: cannot be copied into {container.name}"
        run_graph(graph, error_message, options, media.duration_ms, on_progress)
    return [stream.get("codec_name", "unknown") for stream in groups.dropped]


def _create_track_input(track: SubtitleInput, path: Path, container: Container) -> Any:
    is_converted_srt = container.is_mp4 and track.format == "srt"
    text = LITERAL_ANGLE_BRACKET.sub("<\u2060", track.text) if is_converted_srt else track.text
    path.write_bytes(text.encode())
    return create_input_node(path, f="webvtt" if track.format == "vtt" else track.format)["0"]


def _build_track_options(
    track: SubtitleInput, output_index: int, container: Container
) -> list[str]:
    # QuickTime uses the bibliographic codes, like Matroska.
    to_language_code = to_terminology_code if container is MP4 else to_bibliographic_code
    options = [f"-disposition:{output_index}", "+".join(track.dispositions) or "0"]
    options += [f"-metadata:s:{output_index}", f"language={to_language_code(track.language)}"]
    if track.title:
        key = "handler_name" if container.is_mp4 else "title"
        options += [f"-metadata:s:{output_index}", f"{key}={track.title}"]
    if container.is_mp4:
        options += [f"-c:{output_index}", container.text_codec]
    return options


def _extract_cover(
    media: MediaInfo, cover: JsonObject, output_index: int, directory: Path
) -> list[str]:
    """Extract `cover` to `directory`, and return the ffmpeg options that attach it."""
    image_path = directory / f"cover{output_index}"
    source = create_input_node(media.path)[str(cover["index"])]
    graph = create_output_node([source], image_path, c="copy", f="rawvideo")
    run_graph(graph, f"{media.path}: cannot extract the cover art")
    image_format = cover["codec_name"].replace("mjpeg", "jpeg")
    extension = image_format.replace("jpeg", "jpg")
    tags = {"filename": f"cover.{extension}", "mimetype": f"image/{image_format}"}
    options = ["-attach", str(image_path)]
    for key, value in (tags | get_stream_tags(cover)).items():
        options += [f"-metadata:s:{output_index}", f"{key}={value}"]
    return options
