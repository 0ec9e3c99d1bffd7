"""The `subtool detect` command."""

from typer import Exit

from subtool.cli import options


def run_detect_command(
    media: options.MediaFiles,
    as_json: options.JsonOutput = False,
    model: options.ModelName = None,
    audio_track: options.AudioTrackNumber = None,
    device: options.Device = None,
) -> None:
    """Detect the spoken languages, with their percentages and time spans.

    Analyzes all speech and writes no file. --json prints a list with one entry per file, and
    times in seconds.

    Examples:
      subtool detect film.mkv
      subtool detect episode1.mkv episode2.mkv --model base --json
    """
    from subtool.cli.detect_report import DetectDisplay
    from subtool.commands.detect import detect_files

    job_options = options.build_job_options(locals())
    with DetectDisplay(as_json) as display:
        detect_files(media, job_options, display.handle_event, display.add_result)
    raise Exit(display.finish_report())
