"""Compare the time and peak memory of `subtool make` and faster-whisper, with warm caches.

python benchmarks/speed.py MEDIA... [--model small] [--runs 1]

Each measurement covers the whole process. subtool uses its default settings; faster-whisper is
int8, batched and greedy, with word timestamps.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from measure import FASTER_WHISPER, SAMPLE_VIDEO, SUBTOOL, Measurement, measure_command


def measure_both_tools(media: Path, model: str) -> tuple[Measurement, Measurement]:
    """Return the measurements of subtool and then faster-whisper transcribing `media`."""
    with tempfile.TemporaryDirectory() as output_directory:
        return (
            measure_command(
                *SUBTOOL, "make", media, "--model", model, "-o", output_directory, "--quiet"
            ),
            measure_command(*FASTER_WHISPER, model, output_directory, media),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", type=Path, nargs="+")
    parser.add_argument("--model", default="small")
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    # Warm up: download and convert the model, and compile the kernels.
    measure_both_tools(SAMPLE_VIDEO, options.model)
    for media in options.media:
        run_pairs = [measure_both_tools(media, options.model) for _ in range(options.runs)]
        runs_by_tool = list(zip(*run_pairs, strict=True))
        subtool_seconds, baseline_seconds = (
            statistics.median(run.seconds for run in runs) for runs in runs_by_tool
        )
        subtool_mb, baseline_mb = (max(run.peak_memory_mb for run in runs) for runs in runs_by_tool)
        print(
            f"{media.name}, {options.model}: subtool {subtool_seconds:.1f} s and {subtool_mb} MB, "
            f"faster-whisper {baseline_seconds:.1f} s and {baseline_mb} MB: "
            f"{baseline_seconds / subtool_seconds:.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
