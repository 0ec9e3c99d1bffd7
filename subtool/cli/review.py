"""The `subtool review` command."""

import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from subtool.cli import console, options
from subtool.cli.make import run_make_command
from subtool.errors import SubtoolError, UsageError
from subtool.files import is_existing_path

# Maximum time that a background save holds the GIL while a key press is pending; guess.
THREAD_SWITCH_INTERVAL_SECONDS = 0.001


def run_review_command(
    path: Annotated[
        Path,
        Argument(
            metavar="PATH",
            help="A video, a project, a subtitle file or a directory.",
            readable=False,
        ),
    ],
    video: Annotated[
        Path | None,
        Option(
            "--media",
            "--video",
            metavar="FILE",
            help="Video file, if it is not next to the subtitle file.",
        ),
    ] = None,
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    audio_track: options.AudioTrackNumber = None,
    encoding: options.Encoding = None,
) -> None:
    """Edit subtitles in a terminal editor.

    Edits are timed from the word timestamps, and flags mark the spans to verify. Edits are
    autosaved; Ctrl+S writes the subtitle files, Ctrl+Q quits and ? lists the key bindings. A video
    without subtitles is transcribed first.

    Examples:
      subtool review film.mkv
      subtool review theirs.srt --media film.mkv --preset netflix
      subtool review "Season 1"
    """
    from subtool.pipeline.library import is_media_name
    from subtool.review.launch import build_app
    from subtool.review.locating import find_reviewable_files

    job_options = options.build_job_options(locals())
    for candidate in (path, video):
        if candidate and not is_existing_path(candidate):
            raise SubtoolError(f"{candidate}: no such file or directory")
    if video and path.is_dir():
        raise UsageError(f"{path}: is a directory; --media applies only to a single file")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("review needs a terminal; for a report in a script, use 'subtool check'")
    files = find_reviewable_files(path)
    if not files and path.is_file() and is_media_name(path.name):
        console.print_info(f"{path} has no subtitles; transcribing it first.")
        with suppress(Exit):
            run_make_command([path], preset=preset, overrides=overrides, audio_track=audio_track)
        if not (files := find_reviewable_files(path)):
            raise Exit(1)
    if not files:
        raise SubtoolError(f"{path}: no subtitles found; generate them with 'subtool batch'")

    app = build_app(path, files, job_options)
    # Otherwise the garbage collector scans every loaded word every few seconds, delaying input.
    gc.freeze()
    sys.setswitchinterval(THREAD_SWITCH_INTERVAL_SECONDS)
    app.run()
    for unsaved_path in app.unsaved_files:
        console.print_warning(
            f"{unsaved_path}: edits are autosaved but not written to the subtitle file; "
            "review it again and press Ctrl+S"
        )
    raise Exit(app.return_code or 0)
