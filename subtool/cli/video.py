"""The `subtool mux` and `subtool burn` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from subtool.cli import console, options


def run_mux_command(
    media: options.InputVideo,
    subtitles: Annotated[
        list[Path], Argument(metavar="SUBS", help="Subtitle files or projects, one per track.")
    ],
    output: options.OutputPath = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Add subtitle tracks to a video without re-encoding it.

    Writes film.subtitled.mkv; -o accepts an .mkv, .mp4, .mov or .webm file. Each track's language
    and dispositions (forced, sdh, default) are parsed from its file name.

    Examples:
      subtool mux film.mkv film.en.srt film.de.forced.srt
      subtool mux lesson.mp4 lesson.en.vtt -o publish/
    """
    from subtool.commands.sources import open_source
    from subtool.commands.video import mux_video
    from subtool.media.probe import probe_media

    job_options = options.build_job_options(locals())
    video = probe_media(media)
    sources = [open_source(path, encoding) for path in dict.fromkeys(subtitles)]
    with console.show_progress(f"Muxing {media.name}") as on_progress:
        path, warnings = mux_video(video, sources, job_options, on_progress)
    console.print_results(warnings, [path])
    for source in sources:
        source.raise_if_incomplete()


def run_burn_command(
    media: options.InputVideo,
    subtitles: Annotated[Path, Argument(metavar="SUBS", help="A subtitle file or a project.")],
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    output: options.OutputPath = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Burn subtitles into the video, in a preset's style.

    Writes film.burned.mkv with the audio stream copied; -o accepts an .mkv, .mp4, .mov or .webm
    file. Without --preset or --set, an ASS file or a project keeps its own style.

    Examples:
      subtool burn film.mkv film.en.srt
      subtool burn clip.mp4 clip.en.ass --preset shorts -o reel.mp4
    """
    from subtool.commands.sources import open_source
    from subtool.commands.video import burn_video
    from subtool.media.probe import probe_media

    job_options = options.build_job_options(locals())
    video, source = probe_media(media), open_source(subtitles, encoding)
    with console.show_progress(f"Burning subtitles into {media.name}") as on_progress:
        path, warnings = burn_video(video, [source], job_options, on_progress)
    console.print_results(warnings, [path])
    source.raise_if_incomplete()
