"""The `subtool reflow` and `subtool export` commands."""

from collections import Counter
from typing import Annotated

from typer import Option

from subtool.cli import console, options


def run_reflow_command(
    file: options.SourceFile,
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    formats: options.Formats = None,
    output: options.OutputPath = None,
    language: options.TextLanguage = None,
    video: options.VideoPath = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
    unlock: Annotated[
        bool, Option("--unlock", help="Also replace manual line breaks, splits and times.")
    ] = False,
) -> None:
    """Recompute the cue layout for a preset, without transcribing again.

    The words are unchanged, corrections included. Cues whose breaks or times you set by hand
    stay as they are. The project is also updated, unless -o is given.

    Examples:
      subtool reflow film.en.subtool --preset netflix
      subtool reflow film.en.srt --set layout.line_length=37 -o narrow.en.srt
    """
    from subtool.commands.convert import reflow_file

    job_options = options.build_job_options(locals())
    with console.show_progress(f"Laying out {file.name}"):
        result = reflow_file(file, job_options, unlock)
    console.print_results(result.warnings, result.paths)
    if result.lacks_shot_changes:
        console.print_info("Cues are not snapped to shot changes; pass the video with --video.")
    if not (cues := result.document.cues):
        console.print_info(f"{file}: has no words to lay out")
        return
    counts = Counter(violation.rule for violation in result.violations)
    remaining = ", ".join(f"{count} {rule}" for rule, count in counts.items())
    summary = "No rule violations."
    if counts:
        summary = f"Remaining violations: {remaining}; 'subtool check' lists them."
    previous_count = len(result.source.document.cues)
    console.print_info(f"Cues: {len(cues)} (previously {previous_count}). {summary}")
    if locked_count := sum(cue.is_layout_locked for cue in cues):
        console.print_info(
            f"Cues kept for their manual breaks or times: {locked_count}; --unlock releases them."
        )
    result.source.raise_if_incomplete()


def run_export_command(
    file: options.SourceFile,
    formats: options.Formats = None,
    output: options.OutputPath = None,
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert subtitles to other formats, with the cues unchanged.

    The preset sets only the ASS and TTML style; to recompute the layout, use reflow. Exits with 1
    if a cue could not be parsed; the other cues are still written.

    Examples:
      subtool export film.en.subtool -f vtt,ttml
      subtool export film.en.srt -o web/film.vtt
    """
    from subtool.commands.convert import export_file

    result = export_file(file, options.build_job_options(locals()))
    console.print_results(result.warnings, result.paths)
    result.source.raise_if_incomplete()
