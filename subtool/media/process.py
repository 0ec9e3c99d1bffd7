"""Run ffmpeg and ffprobe with safe file names, one-line errors and guaranteed cleanup."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, Self, cast

import ffmpeg

from subtool.errors import SubtoolError

ProgressCallback = Callable[[float], None]

# A file with a video suffix may be a playlist of arbitrary URLs, so allow only local files.
LOCAL_PROTOCOL_OPTIONS = {"protocol_whitelist": "file"}
PIPE_BUFFER_BYTES = 1 << 20  # lets ffmpeg keep writing while another thread holds the GIL
MAX_LOG_BYTES = 1 << 16  # a corrupt file can log an error for every frame
# Output of the metadata filters: a line with the frame's timestamp, then a key=value line.
METADATA_LOG_ENTRY = re.compile(r"^frame:\d+ +pts:(-?\d+).*\n.*=.*\n", re.MULTILINE)
# ffmpeg 5 exits with 0 when the disk fills at the very end.
FINALIZE_ERROR = re.compile("Error (writing trailer|closing file)")
# The component, file or function name that precedes an ffmpeg error message.
LOG_PREFIX = re.compile(r"^(\[.*? @ \w+\] )+|^.*file:.*: |^\w+\(\): ")
INSTALL_COMMANDS = {"darwin": "brew install ffmpeg", "win32": "winget install ffmpeg"}


def ignore_progress(fraction: float) -> None:
    """Do nothing. This is the default ProgressCallback."""


def to_file_url(path: Path) -> str:
    """Return a `file:` URL, which ffmpeg cannot parse as an option (-x) or protocol (Ep1:a)."""
    return f"file:{path.absolute()}"


def create_input_node(path: Path, **options: object) -> Any:
    """Return an ffmpeg-python input node for `path`, restricted to the file protocol.

    The name is passed as bytes, because ffmpeg-python fails on strings that are not valid UTF-8.
    """
    return ffmpeg.input(os.fsencode(to_file_url(path)), **LOCAL_PROTOCOL_OPTIONS, **options)


def create_output_node(streams: Sequence[Any], path: Path, **options: object) -> Any:
    return ffmpeg.output(*streams, os.fsencode(to_file_url(path)), **options)


class Closeable(ABC):
    """A context manager that calls `close` on exit."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FfmpegProcess(Closeable):
    """An ffmpeg or ffprobe subprocess, killed on leaving its `with` block or at exit."""

    def __init__(self, program: str, arguments: Sequence[str]) -> None:
        executable = shutil.which(program)
        if not executable:
            command = INSTALL_COMMANDS.get(sys.platform, "sudo apt install ffmpeg")
            raise SubtoolError(f"{program} is not installed or not on PATH (try: {command})")
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115 - a second pipe could deadlock
        self._child = subprocess.Popen(
            [executable, "-v", "error", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._stderr_file,
            pipesize=PIPE_BUFFER_BYTES,
        )
        atexit.register(self.kill)
        self.output = cast(IO[bytes], self._child.stdout)

    @classmethod
    def start_graph(cls, graph: Any, options: Sequence[str] = ()) -> Self:
        """Start ffmpeg for `graph`, an ffmpeg-python output node, and return the process.

        `options` go before the output path. They can repeat an option, which `graph` cannot.
        """
        *arguments, output = graph.get_args()
        return cls("ffmpeg", ["-nostdin", "-y", *arguments, *options, output])

    def wait_for_exit(self) -> int:
        return self._child.wait()

    def read_log(self) -> str:
        """Wait for the process to exit, and return the first MAX_LOG_BYTES of its stderr."""
        self.wait_for_exit()
        if self._stderr_file.closed:
            return ""
        self._stderr_file.seek(0)
        return self._stderr_file.read(MAX_LOG_BYTES).decode(errors="replace")

    def read_error_lines(self) -> list[str]:
        """Return the stderr lines, excluding the output of metadata filters."""
        return METADATA_LOG_ENTRY.sub("", self.read_log()).strip().splitlines()

    def check_success(self, message: str) -> None:
        """Wait for exit. On failure, raise SubtoolError with `message` and the first error line."""
        status, lines = self.wait_for_exit(), self.read_error_lines()
        if status or any(map(FINALIZE_ERROR.search, lines)):
            cause = lines[0] if lines else f"ffmpeg exited with status {status}"
            raise SubtoolError(f"{message} ({LOG_PREFIX.sub('', cause).strip().rstrip('.')})")

    def kill(self) -> None:
        """Kill and reap the process. Thread-safe and idempotent."""
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        self.kill()
        atexit.unregister(self.kill)
        self.output.close()
        self._stderr_file.close()


def run_graph(
    graph: Any,
    error_message: str,
    options: Sequence[str] = (),
    duration_ms: int = 0,
    on_progress: ProgressCallback = ignore_progress,
) -> str:
    """Run ffmpeg for `graph`, an ffmpeg-python output node, and return its stderr.

    `on_progress` receives the completed fraction of `duration_ms`. If ffmpeg fails, raise
    SubtoolError with `error_message`.
    """
    with FfmpegProcess.start_graph(graph, [*options, "-progress", "pipe:1"]) as process:
        for line in process.output:
            if duration_ms and (time_match := re.match(rb"out_time_us=(\d+)", line)):
                on_progress(min(int(time_match[1]) / 1000 / duration_ms, 1))
        process.check_success(error_message)
        return process.read_log()
