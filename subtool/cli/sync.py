"""The `subtool sync` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from subtool.cli import console, options


def run_sync_command(
    media: Annotated[Path, Argument(metavar="MEDIA", help="Reference video or audio file.")],
    subtitles: Annotated[Path, Argument(metavar="SUBS", help="The subtitle file to retime.")],
    output: options.OutputPath = None,
    model: options.ModelName = None,
    language: options.SpokenLanguage = None,
    audio_track: options.AudioTrackNumber = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Synchronize existing subtitles to the speech.

    Corrects a constant offset, a frame rate mismatch, and inserted or removed ad breaks. The
    subtitles may be in any language; --lang is the spoken language. Writes film.synced.en.srt
    unless they are already in sync. Uses the transcript in the video's project if there is one,
    and otherwise transcribes with the base model.

    Examples:
      subtool sync film.mkv film.en.srt
      subtool sync film.mkv film.en.srt -o film.en.srt --force
    """
    from subtool.commands.sources import open_source
    from subtool.commands.sync import sync_file

    job_options = options.build_job_options(locals())
    source = open_source(subtitles, encoding)
    with console.show_progress(f"Synchronizing to {media.name}") as on_progress:
        result = sync_file(media, source, job_options, on_progress)
    console.print_results(result.warnings, [*result.changes, *result.files])
    source.raise_if_incomplete()
