"""The `subtool make` and `subtool align` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from subtool.cli import options


def run_make_command(
    media: options.MediaFiles,
    language: options.SpokenLanguage = None,
    translate: options.Translate = False,
    model: options.ModelName = None,
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    formats: options.Formats = None,
    output: options.OutputPath = None,
    audio_track: options.AudioTrackNumber = None,
    glossary: options.GlossaryPath = None,
    device: options.Device = None,
    force: Annotated[
        bool,
        Option(
            "--force",
            help="Transcribe again, keeping your edits. Back up and replace files in the way.",
        ),
    ] = False,
    mux: Annotated[
        bool, Option("--mux", help="Also write a copy of the video with a subtitle track.")
    ] = False,
    burn: Annotated[
        bool, Option("--burn", help="Also write a copy of the video with burned-in subtitles.")
    ] = False,
) -> None:
    """Transcribe video or audio files into subtitles.

    Writes NAME.LANGUAGE.srt next to each file, and a project that stores the transcript, so another
    preset or format needs no new transcription. A rerun resumes an interrupted run. Translation is
    into English only.

    Examples:
      subtool make film.mkv
      subtool make film.mkv --lang auto --translate
      subtool make talk.mp4 --preset netflix -f srt,ttml --glossary names.txt
      subtool make clip.mp4 --preset shorts --burn -o reel.mp4
    """
    from subtool.cli.make_summary import MakeDisplay
    from subtool.commands.make import make_files

    job_options = options.build_job_options(locals())
    with MakeDisplay() as display:
        outcomes = make_files(media, job_options, mux, burn, display.handle_event)
    display.print_footer(outcomes)
    raise Exit(max(outcome.error.exit_code if outcome.error else 0 for outcome in outcomes))


def run_align_command(
    media: Annotated[Path, Argument(metavar="MEDIA", help="Video or audio file.")],
    script: Annotated[Path, Argument(metavar="SCRIPT", help="Plain-text transcript.")],
    language: options.SpokenLanguage = None,
    model: options.ModelName = None,
    preset: options.PresetName = None,
    overrides: options.Overrides = None,
    formats: options.Formats = None,
    output: options.OutputPath = None,
    audio_track: options.AudioTrackNumber = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Align a plain-text script to the audio, keeping its exact wording.

    Writes NAME.LANGUAGE.srt and a project, as make does. Unspoken script lines and unscripted
    speech are omitted from the subtitles and reported; review can insert either.

    Examples:
      subtool align lesson.mp4 lesson.txt
      subtool align chapter1.mp3 book.txt --model small -f vtt -o subtitles
    """
    from subtool.cli.make_summary import MakeDisplay
    from subtool.commands.make import align_file

    job_options = options.build_job_options(locals())
    with MakeDisplay() as display:
        outcome = align_file(media, script, job_options, display.handle_event)
        display.handle_event(outcome)
    display.print_footer([outcome])
