"""Run a command in a subprocess, and measure its elapsed time and peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

BENCHMARKS_DIRECTORY = Path(__file__).parent
SAMPLE_VIDEO = BENCHMARKS_DIRECTORY.parent / "samples" / "congratulations.mkv"
SUBTOOL = [Path(sys.executable).with_name("subtool")]
FASTER_WHISPER = [sys.executable, BENCHMARKS_DIRECTORY / "run_faster_whisper.py"]
RSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10  # ru_maxrss is in bytes or KB


class Measurement(NamedTuple):
    seconds: float
    peak_memory_mb: int
    stdout: bytes


def measure_command(*command: object, expected_exit_codes: tuple[int, ...] = (0,)) -> Measurement:
    """Run `command`; return its time, peak memory and stdout. Exit on an unexpected exit code."""
    arguments = [str(argument) for argument in command]
    start_time = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        stdout = process.stdout.read()
        _, wait_status, usage = os.wait4(process.pid, 0)
    if (exit_code := os.waitstatus_to_exitcode(wait_status)) not in expected_exit_codes:
        sys.exit(f"command failed with exit code {exit_code}: {' '.join(arguments)}")
    elapsed_seconds = time.perf_counter() - start_time
    return Measurement(elapsed_seconds, usage.ru_maxrss // RSS_UNITS_PER_MB, stdout)
