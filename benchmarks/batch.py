"""Time the whole `subtool batch` process, with warm caches.

python benchmarks/batch.py clips SPEECH... [--model small] [--count 100]
    Transcribe 20 s clips of the recordings, and compare with one faster-whisper process.
python benchmarks/batch.py rerun [--count 5000]
    Run on a library that is already up to date, with one directory per file.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import FASTER_WHISPER, SAMPLE_VIDEO, SUBTOOL, measure_command

CLIP_SECONDS = 20
RERUN_COUNT = 5


def measure_batch_seconds(
    library: Path, model: str, expected_totals: dict[str, int], *arguments: object
) -> float:
    """Return the seconds that `subtool batch` takes. Exit unless it reports `expected_totals`."""
    measurement = measure_command(
        *SUBTOOL, "batch", library, "-m", model, "--json", "-q", *arguments
    )
    totals = json.loads(measurement.stdout)["totals"]
    if totals != expected_totals:
        sys.exit(f"subtool batch reported totals {totals}; expected {expected_totals}")
    return measurement.seconds


def create_clips(recordings: list[Path], clip_count: int, directory: Path) -> list[Path]:
    """Split `recordings` into `clip_count` distinct clips of CLIP_SECONDS each, in `directory`."""
    directory.mkdir()
    for index, recording in enumerate(recordings):
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", recording.absolute()]
        segmenting = ["-vn", "-ac", 1, "-ar", 16000, "-f", "segment", "-segment_time", CLIP_SECONDS]
        measure_command(*command, *segmenting, directory / f"{index:03}-%03d.wav")
        max(directory.iterdir()).unlink()  # a recording's last clip is shorter than CLIP_SECONDS
    clips = sorted(directory.iterdir())
    if len(clips) < clip_count:
        sys.exit(
            f"--count is {clip_count}, but the recordings give only {len(clips)} clips; "
            "add recordings or lower --count"
        )
    for extra_clip in clips[clip_count:]:
        extra_clip.unlink()
    return clips[:clip_count]


def benchmark_clips(options: argparse.Namespace, temp_directory: Path) -> None:
    model, clip_count = options.model, options.count
    library = temp_directory / "clips"
    clips = create_clips(options.speech, clip_count, library)
    baseline_command = [*FASTER_WHISPER, model, temp_directory / "faster-whisper"]
    # Warm up both tools on one clip.
    measure_command(*baseline_command, clips[0])
    measure_command(*SUBTOOL, "make", clips[0], "-q", "-m", model, "-o", temp_directory / "warm-up")
    baseline_seconds = measure_command(*baseline_command, *clips).seconds
    subtool_seconds = measure_batch_seconds(
        library, model, {"made": clip_count}, "-o", temp_directory / "subtool"
    )
    print(f"{clip_count} clips of {CLIP_SECONDS} s with {model}")
    print(f"faster-whisper  {baseline_seconds:6.1f} s")
    print(f"subtool batch   {subtool_seconds:6.1f} s  {baseline_seconds / subtool_seconds:.2f}x")


def benchmark_rerun(options: argparse.Namespace, temp_directory: Path) -> None:
    template_directory, library = temp_directory / "template", temp_directory / "library"
    template_directory.mkdir()
    shutil.copy(SAMPLE_VIDEO, template_directory)
    measure_batch_seconds(template_directory, "tiny", {"made": 1})
    for index in range(options.count):
        shutil.copytree(template_directory, library / f"Film {index}", copy_function=os.link)
    run_seconds = [
        measure_batch_seconds(library, "tiny", {"done": options.count}) for _ in range(RERUN_COUNT)
    ]
    print(
        f"rerun over {options.count} files: median {statistics.median(run_seconds):.2f} s, "
        f"slowest {max(run_seconds):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    subparsers = parser.add_subparsers(required=True)
    clips_parser = subparsers.add_parser("clips")
    clips_parser.add_argument("speech", type=Path, nargs="+")
    clips_parser.add_argument("--model", default="small")
    clips_parser.add_argument("--count", type=int, default=100)
    clips_parser.set_defaults(run_benchmark=benchmark_clips)
    rerun_parser = subparsers.add_parser("rerun")
    rerun_parser.add_argument("--count", type=int, default=5000)
    rerun_parser.set_defaults(run_benchmark=benchmark_rerun)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        options.run_benchmark(options, Path(temp_directory))


if __name__ == "__main__":
    main()
