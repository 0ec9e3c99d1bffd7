"""A JSON Lines cache of transcribed windows, from which an interrupted run resumes."""

from contextlib import suppress
from pathlib import Path

import msgspec

from subtool.errors import SubtoolError
from subtool.speech.window_transcriber import WindowRequest, WindowResult


class Journal:
    """Window results by request, persisted to `path`, or only in memory if `path` is None."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.entries: dict[WindowRequest, WindowResult] = {}
        try:
            lines = path.read_bytes().splitlines() if path and path.exists() else []
        except OSError as error:
            raise SubtoolError(
                f"{path}: cannot read the resume journal ({error.strerror}); delete it and retry"
            ) from error
        for line in lines:
            # A killed process can leave a truncated line.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                request, result = msgspec.json.decode(line, type=tuple[WindowRequest, WindowResult])
                self.entries[request] = result

    def append_result(self, request: WindowRequest, result: WindowResult) -> None:
        self.entries[request] = result
        if not self.path:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode((request, result)))
        except OSError as error:
            raise SubtoolError(
                f"{self.path}: cannot write the resume journal ({error.strerror}); "
                "check the directory's permissions and free space"
            ) from error
