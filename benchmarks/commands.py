"""Time every command and the Python API, each as a whole process with warm caches.

python benchmarks/commands.py SPEECH... [--model tiny] [--minutes 1]
    Time each command on a video of that many minutes, and on one ten times as long.
python benchmarks/commands.py SPEECH... --hours 1 10
    Measure how the time and peak memory of `make` grow on very long files.

The SPEECH recordings are concatenated, and looped if they are too short.
benchmarks/review.py times `review`.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import SUBTOOL, Measurement, measure_command

from subtool.project.storage import read_project

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
# The resolution is low so that x264 does not dominate the time of `burn`. The colour changes
# every 5 s, to create shot changes.
VIDEO_SOURCE = "color=red:s=320x180:r=25,hue=h=120*floor(t/5):b=4*mod(floor(t/5)\\,2)"
API_SCRIPT = "import subtool, sys; subtool.make(sys.argv[1], model=sys.argv[2], output=sys.argv[3])"
WARM_UP_SECONDS = 20
LONG_VIDEO_FACTOR = 10


def concatenate_audio(recordings: list[Path], output_path: Path) -> Path:
    inputs = [argument for recording in recordings for argument in ("-i", recording.absolute())]
    streams = "".join(f"[{index}:a:0]" for index in range(len(recordings)))
    filter_graph = f"{streams}concat=n={len(recordings)}:v=0:a=1"
    measure_command(
        *FFMPEG, *inputs, "-filter_complex", filter_graph, "-ac", 1, "-ar", 16000, output_path
    )
    return output_path


def create_media(speech: Path, seconds: float, directory: Path, has_video: bool = True) -> Path:
    """Create `directory`/film.mkv, which loops `speech` for `seconds`, and return its path."""
    directory.mkdir()
    video = ["-f", "lavfi", "-i", VIDEO_SOURCE, "-c:v", "libx264", "-preset", "ultrafast"]
    inputs = ["-stream_loop", -1, "-i", speech, *(video if has_video else [])]
    path = directory / "film.mkv"
    measure_command(*FFMPEG, *inputs, "-c:a", "flac", "-t", seconds, path)
    return path


def measure_subtool(*arguments: object, expected_exit_codes: tuple[int, ...] = (0,)) -> Measurement:
    return measure_command(*SUBTOOL, *arguments, "--quiet", expected_exit_codes=expected_exit_codes)


def measure_all_commands(
    media: Path, model: str, output_directory: Path
) -> Iterator[tuple[str, Measurement]]:
    """Run each command on `media`, and yield its label and measurement.

    Commands that transcribe run first, before there is a project next to `media` to reuse.
    """
    library, model_option = media.parent, ("--model", model)
    api_command = [sys.executable, "-c", API_SCRIPT, media, model, output_directory / "python"]
    yield "subtool.make()", measure_command(*api_command)
    yield "detect", measure_subtool("detect", media, *model_option)
    yield "make", measure_subtool("make", media, *model_option, "-o", output_directory)
    [project], [subtitles] = output_directory.glob("*.subtool"), output_directory.glob("*.srt")
    script = output_directory / "script.txt"
    script.write_text("".join(word.text for word in read_project(project).document.words), "utf-8")
    align_output, sync_output, reflow_output = (
        ("-o", output_directory / name) for name in ("align", "sync", "reflow")
    )
    yield "align", measure_subtool("align", media, script, *model_option, *align_output)
    yield "sync", measure_subtool("sync", media, subtitles, *model_option, *sync_output)
    yield "batch", (measurement := measure_subtool("batch", library, *model_option, "--json"))
    assert json.loads(measurement.stdout)["totals"] == {"made": 1}
    yield "batch again", measure_subtool("batch", library, *model_option)
    yield "make again, netflix", measure_subtool("make", media, "--preset", "netflix")
    yield "sync with a project", measure_subtool("sync", media, subtitles, *sync_output)
    yield "check", measure_subtool("check", subtitles, expected_exit_codes=(0, 1))
    yield "export", measure_subtool("export", project, "-f", "vtt,ass,ttml")
    yield "reflow", measure_subtool("reflow", project, "--preset", "dcmp", *reflow_output)
    yield "mux", measure_subtool("mux", media, subtitles, "-o", output_directory)
    yield "burn", measure_subtool("burn", media, subtitles, "-o", output_directory)
    for command in ("presets", "models", "--help"):
        yield command, measure_subtool(command)


def print_row(label: str, *cells: Measurement | str) -> None:
    texts = (
        cell if isinstance(cell, str) else f"{cell.seconds:.2f} s {cell.peak_memory_mb:5} MB"
        for cell in cells
    )
    print(f"{label:20}", *(f"{text:>19}" for text in texts), flush=True)


def benchmark_commands(speech: Path, model: str, minutes: float, temp_directory: Path) -> None:
    """Print each command's measurements for `minutes` of video and LONG_VIDEO_FACTOR times that."""
    durations_minutes = (minutes, minutes * LONG_VIDEO_FACTOR)
    videos = [
        create_media(speech, duration * 60, temp_directory / f"film {duration}")
        for duration in durations_minutes
    ]
    runs = [
        measure_all_commands(video, model, temp_directory / f"out {index}")
        for index, video in enumerate(videos)
    ]
    print_row(model, *(f"{duration:g} min" for duration in durations_minutes))
    for (label, short_measurement), (_, long_measurement) in zip(*runs, strict=True):
        print_row(label, short_measurement, long_measurement)


def benchmark_long_files(
    speech: Path, model: str, durations_hours: list[float], temp_directory: Path
) -> None:
    for hours in durations_hours:
        directory = temp_directory / f"{hours} hours"
        media = create_media(speech, hours * 3600, directory, has_video=False)
        measurement = measure_subtool("make", media, "--model", model)
        seconds_per_hour = measurement.seconds / hours
        print_row(f"{model}, {hours:g} h", measurement, f"{seconds_per_hour:.1f} s per hour")
        media.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("speech", type=Path, nargs="+")
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--hours", type=float, nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        temp_directory = Path(directory_name)
        speech = concatenate_audio(options.speech, temp_directory / "speech.wav")
        warm_up_video = create_media(speech, WARM_UP_SECONDS, temp_directory / "warm-up")
        measure_subtool("make", warm_up_video, "--model", options.model)
        if options.hours:
            benchmark_long_files(speech, options.model, options.hours, temp_directory)
        else:
            benchmark_commands(speech, options.model, options.minutes, temp_directory)


if __name__ == "__main__":
    main()
