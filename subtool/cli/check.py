"""The `subtool check` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from subtool.cli import console, options
from subtool.errors import SubtoolError, UsageError

if TYPE_CHECKING:
    from fractions import Fraction


def run_check_command(
    files: Annotated[list[Path], Argument(metavar="FILE", help="Subtitle files or projects.")],
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    language: options.TextLanguage = None,
    video: options.VideoPath = None,
    encoding: options.Encoding = None,
    as_json: options.JsonOutput = False,
    timecode: Annotated[
        bool,
        Option("--timecode", help="Show times as HH:MM:SS:FF; drop-frame at 29.97 and 59.94 fps."),
    ] = False,
    non_drop: Annotated[
        bool, Option("--non-drop", help="Show times as non-drop timecode at every frame rate.")
    ] = False,
    frame_rate: Annotated[
        str | None,
        Option(
            "--fps",
            metavar="RATE",
            help="Frame rate: 25, 23.976, 30000/1001. Default: the video's or the project's.",
        ),
    ] = None,
) -> None:
    """Check subtitles for rule violations.

    Exits with 1 if there are any. A project is checked against its stored preset unless --preset
    is given, and the comments on its cues are listed.

    Examples:
      subtool check film.en.srt
      subtool check film.en.srt --preset netflix --video film.mkv
      subtool check film.en.srt --timecode --fps 29.97
      subtool check film.en.srt film.de.srt --json
    """
    from subtool.cli.check_report import (
        CheckReport,
        build_timecode_formatter,
        print_report_table,
        print_reports_json,
    )
    from subtool.commands.convert import check_file

    job_options = options.build_job_options(locals())
    fps = None if frame_rate is None else _parse_fps_option(frame_rate)
    reports = []
    for path in files:
        try:
            with console.show_progress(f"Analyzing {video.name}") if video else nullcontext():
                result = check_file(path, job_options, fps)
            formatter = None
            if timecode or non_drop:
                formatter = build_timecode_formatter(path, result.document, not non_drop)
        except UsageError:
            raise
        except SubtoolError as error:
            console.print_error(error)
            reports.append(CheckReport(path, error=str(error)))
            continue
        console.print_results(result.warnings, ())
        if result.lacks_shot_changes:
            console.print_info(f"{path}: shot changes are not checked; pass the video with --video")
        unreadable_cues = result.source.origin.problems
        reports.append(
            CheckReport(path, result.document, result.violations, unreadable_cues, formatter)
        )
        if not as_json:
            print_report_table(reports[-1])
    if as_json:
        print_reports_json(reports)
    if not all(report.passed for report in reports):
        raise Exit(1)


def _parse_fps_option(text: str) -> Fraction:
    from subtool.frame_timecode import parse_usable_frame_rate

    try:
        return parse_usable_frame_rate(text)
    except SubtoolError as error:
        raise UsageError(f"--fps {error}") from None
