"""Queries a dictionary in a subprocess.

Hunspell holds the GIL: in a thread, loading Czech or one suggestion would block the UI for 0.4 s.
"""

import asyncio
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Literal, Self

from subtool.errors import SubtoolError
from subtool.files import translate_os_errors

SERVER_PATH = Path(__file__).with_name("hunspell_server.py")
RESPONSE_TIMEOUT_SECONDS = 30  # includes loading the dictionary; a guess


class HunspellClient:
    def __init__(self, dictionary_path: Path, process: asyncio.subprocess.Process) -> None:
        self._dictionary_path, self._process = dictionary_path, process
        self._lock = asyncio.Lock()

    @classmethod
    async def start_process(cls, dictionary_path: Path) -> Self:
        command = sys.executable, "-P", SERVER_PATH, dictionary_path
        with translate_os_errors(dictionary_path, "start the spell checker"):
            process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
            )
        return cls(dictionary_path, process)

    async def query_words(self, method: Literal["spell", "suggest"], words: Sequence[str]) -> Any:
        """Return a list with Hunspell's result for each of `words`."""
        # A cancelled exchange would leave its response in the pipe, for the next request to read.
        line = await asyncio.shield(self._exchange_line(json.dumps([method, words])))
        if not line.endswith(b"\n"):
            raise SubtoolError(
                f"{self._dictionary_path}: Hunspell exited or timed out; "
                "check that the .dic and .aff files are readable and valid"
            )
        return json.loads(line)

    async def close(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
        async with self._lock:
            assert self._process.stdin
            self._process.stdin.close()
            await self._process.wait()

    async def _exchange_line(self, request: str) -> bytes:
        """Send `request` and return the response line, or b"" if the process exits or times out."""
        assert self._process.stdin and self._process.stdout
        async with self._lock:
            if self._process.returncode is not None:
                return b""
            self._process.stdin.write(f"{request}\n".encode())
            try:
                return await asyncio.wait_for(
                    self._process.stdout.readline(), RESPONSE_TIMEOUT_SECONDS
                )
            except TimeoutError:
                self._process.kill()
                return b""
