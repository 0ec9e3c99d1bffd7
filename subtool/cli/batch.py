"""The `subtool batch` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from subtool.cli import options

GlobList = list[str] | None


def run_batch_command(
    directories: Annotated[
        list[Path], Argument(metavar="DIRECTORY", help="Directories to scan recursively.")
    ],
    preset: options.PresetName = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan without executing it.")
    ] = False,
    include_globs: Annotated[
        GlobList,
        Option(
            "--include",
            metavar="GLOB",
            help="Process only matching files or directories. May be repeated.",
        ),
    ] = None,
    exclude_globs: Annotated[
        GlobList,
        Option(
            "--exclude", metavar="GLOB", help="Skip matching files or directories. May be repeated."
        ),
    ] = None,
    output_root: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIRECTORY",
            help="Write to a mirrored directory tree here; the input directories are only read.",
        ),
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Keep running, and process new files once they stop changing.")
    ] = False,
    scheduler_address: Annotated[
        str | None,
        Option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
    ] = None,
    language: options.SpokenLanguage = None,
    translate: options.Translate = False,
    model: options.ModelName = None,
    overrides: options.Overrides = None,
    formats: options.Formats = None,
    audio_track: options.AudioTrackNumber = None,
    glossary: options.GlossaryPath = None,
    device: options.Device = None,
    force: Annotated[
        bool,
        Option(
            "--force",
            help="Transcribe every file again. User-modified subtitles are never overwritten.",
        ),
    ] = False,
    as_json: options.JsonOutput = False,
) -> None:
    """Generate subtitles for all video and audio files in directories.

    Files with existing subtitles are skipped, a failed file does not stop the batch, and a rerun
    resumes an interrupted run. A subtool.toml overrides the preset for its directory and
    subdirectories. Translation is into English only.

    Examples:
      subtool batch ~/Videos --dry-run
      subtool batch ~/Videos --preset netflix --lang en --exclude Extras
      subtool batch /mnt/library -o ~/subtitles --watch
    """
    from subtool.batch.discovery import Library
    from subtool.cli.batch_run import BatchRun

    job_options = options.build_job_options(locals())
    library = Library(directories, include_globs or (), exclude_globs or (), output_root)
    batch = BatchRun(library, job_options, as_json)
    raise Exit(batch.print_plan() if dry_run else batch.process_library(scheduler_address, watch))
