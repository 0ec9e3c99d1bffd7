"""Burn ASS subtitles into the video stream."""

import re
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import ffmpeg

from subtool.errors import SubtoolError
from subtool.media.containers import WEBM, Container
from subtool.media.probe import MediaInfo, VideoStream, create_media_input, read_ffprobe_report
from subtool.media.process import ProgressCallback, create_input_node, create_output_node, run_graph

H264_OPTIONS = {"vcodec": "libx264", "crf": 18, "preset": "fast"}
VP9_OPTIONS = {"vcodec": "libvpx-vp9", "crf": 28, "b:v": 0, "cpu-used": 4, "row-mt": 1}
HDR_TRANSFERS = ("smpte2084", "arib-std-b67")
GLYPH_CHECK_FPS = 5  # samples every cue of 200 ms or more; a shorter one is unreadable
MISSING_GLYPH = re.compile(r"failed to find any fallback with glyph 0x([0-9A-F]+)")
MAX_REPORTED_CHARACTERS = 5


class MissingFontError(SubtoolError):
    """No installed font has a required glyph. The caller adds the subtitle file's path."""


def require_video_stream(media: MediaInfo, container: Container) -> VideoStream:
    """Return the video stream. Raise if there is none or `container` cannot store the audio."""
    if not media.video:
        raise SubtoolError(f"{media.path}: has no video stream to burn subtitles into")
    for audio_stream in media.audio:
        container.require_codec(media, "audio", audio_stream.codec)
    return media.video


def burn_subtitles(
    media: MediaInfo,
    ass_text: str,
    output_path: Path,
    container: Container,
    on_progress: ProgressCallback,
) -> None:
    """Re-encode the video to `output_path` with `ass_text` burned in, copying all audio streams."""
    video = require_video_stream(media, container)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "script.ass").write_bytes(ass_text.encode())
        (directory / "fonts").mkdir()
        streams = read_ffprobe_report(media.path)["streams"]
        _extract_fonts(media, streams, directory / "fonts")
        _check_glyph_coverage(media, directory)
        source = create_media_input(media)
        cropped = source[str(video.index)].filter("crop", "floor(iw/2)*2", "floor(ih/2)*2", 0, 0)
        # With the display size, libass keeps the glyph aspect ratio on non-square pixels.
        display_size = f"{video.width}x{video.height}"
        video_node = _add_ass_filter(cropped, directory, original_size=display_size)
        is_hdr = streams[video.index].get("color_transfer") in HDR_TRANSFERS
        graph = create_output_node(
            [video_node, *(source[str(audio_stream.index)] for audio_stream in media.audio)],
            output_path,
            f=container.muxer,
            acodec="copy",
            pix_fmt="yuv420p10le" if is_hdr else "yuv420p",
            **(VP9_OPTIONS if container is WEBM else H264_OPTIONS),
        )
        error_message = f"{media.path}: cannot be written as {container.name}"
        run_graph(graph, error_message, container.options, media.duration_ms, on_progress)


def _add_ass_filter(video_node: Any, directory: Path, **options: str) -> Any:
    return video_node.filter(
        "ass",
        filename=str(directory / "script.ass"),  # only keyword arguments are fully escaped
        fontsdir=str(directory / "fonts"),
        shaping="complex",
        **options,
    )


def _extract_fonts(media: MediaInfo, streams: list[dict[str, Any]], directory: Path) -> None:
    """Extract the file's attachments to `directory`, because the subtitles may use these fonts.

    Files are named by stream index, since the stored file names are untrusted.
    """
    dump_options = {
        f"dump_attachment:{stream['index']}": str(directory / f"{stream['index']}.ttf")
        for stream in streams
        if stream.get("codec_type") == "attachment"
    }
    if dump_options:
        graph = create_input_node(media.path, **dump_options).output("-", f="null", t=0)
        run_graph(graph, f"{media.path}: cannot extract the attached fonts")


def _check_glyph_coverage(media: MediaInfo, directory: Path) -> None:
    """Raise MissingFontError if a character in the subtitles has no glyph in any installed font.

    Only libass knows which fonts it resolves, so this renders the subtitles in `directory` on a
    small blank video and parses the warnings.
    """
    blank_video = f"color=s=64x36:r={GLYPH_CHECK_FPS}:d={media.duration_ms / 1000}"
    graph = _add_ass_filter(ffmpeg.input(blank_video, f="lavfi"), directory).output("-", f="null")
    error_message = "ffmpeg cannot render subtitles; install a build with libass"
    log = run_graph(graph, error_message, ["-v", "warning"])
    characters = dict.fromkeys(chr(int(digits, 16)) for digits in MISSING_GLYPH.findall(log))
    if "\0" in characters:
        raise MissingFontError("no fonts are installed; install some, such as Noto")
    missing = [character for character in characters if unicodedata.category(character) != "Cf"]
    if missing:
        examples = " ".join(missing[:MAX_REPORTED_CHARACTERS])
        name = unicodedata.name(missing[0], f"U+{ord(missing[0]):04X}")
        raise MissingFontError(
            f"no installed font can draw {examples} ({name}); install one that can, such as Noto"
        )
