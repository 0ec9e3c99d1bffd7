"""Audio and video playback, with one long-lived mpv process controlled over JSON IPC."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

from subtool.errors import SubtoolError
from subtool.media.probe import AudioStream, MediaInfo
from subtool.review.playback.player import POLL_INTERVAL_SECONDS, Player

IPC_TIMEOUT_SECONDS = 20  # for startup or a reply; a guess that allows a disk to spin up
# Above normal speed, mpv 0.35's pitch correction drops the end of a span: 75 ms at speed 2.
END_MARGIN_PER_SPEED_MS = 75
MPV_OPTIONS = (
    "--no-terminal",
    "--idle=once",
    "--pause",
    "--keep-open=always",
    "--force-window=no",
    "--audio-display=no",
    "--autofit-larger=50%x50%",
    "--osd-level=0",
    "--sid=no",
    "--sub-auto=no",
    "--audio-fallback-to-null=yes",
    "--audio-pitch-correction=yes",
    # These override the user's mpv.conf, so that mpv's timestamps match the transcript's.
    "--rebase-start-time=yes",
    "--ordered-chapters=no",
    "--resume-playback=no",
    "--save-position-on-quit=no",
    "--loop-file=no",
    "--access-references=no",
)


class MpvConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer
        self._request_ids = count(1)

    def send_command(self, *command: object) -> int:
        """Send `command` without waiting for the reply, and return its request ID."""
        request_id = next(self._request_ids)
        request = {"command": command, "request_id": request_id}
        self.writer.write(json.dumps(request).encode() + b"\n")
        return request_id

    async def run_command(self, *command: object) -> Any:
        """Send `command`, wait for the reply, and return its `data` field."""
        reply = await self.wait_for_message("request_id", self.send_command(*command))
        return reply.get("data")

    async def wait_for_message(self, key: str, value: object) -> dict[str, Any]:
        """Return the next mpv IPC message whose field `key` is `value`, discarding earlier ones."""
        try:
            async with asyncio.timeout(IPC_TIMEOUT_SECONDS):
                while line := await self._reader.readline():
                    message = json.loads(line.decode(errors="replace"))
                    if message.get(key) == value:
                        return message
                    if "file_error" in message:
                        raise SubtoolError(f"mpv cannot play the media ({message['file_error']})")
        except TimeoutError:
            raise SubtoolError(f"mpv IPC request timed out after {IPC_TIMEOUT_SECONDS} s") from None
        except ConnectionError:
            pass
        raise SubtoolError("mpv was closed; play again to restart it")


async def _open_connection(ipc_address: str) -> MpvConnection:
    if sys.platform == "win32":
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await loop.create_pipe_connection(lambda: protocol, ipc_address)
        return MpvConnection(reader, asyncio.StreamWriter(transport, protocol, reader, loop))
    return MpvConnection(*await asyncio.open_unix_connection(ipc_address))


class MpvPlayer(Player):
    def __init__(
        self, media: MediaInfo, stream: AudioStream, report_error: Callable[[str], None]
    ) -> None:
        super().__init__(report_error)
        self._media, self._stream = media, stream
        self._temp_directory = TemporaryDirectory(prefix="subtool-", ignore_cleanup_errors=True)
        directory = Path(self._temp_directory.name)  # mode 0700: other users cannot connect
        self._subtitle_path = directory / "live.ass"
        self.ipc_address = (
            rf"\\.\pipe\{directory.name}" if os.name == "nt" else str(directory / "mpv")
        )
        self._process: Popen[bytes] | None = None
        self._startup_task: asyncio.Task[MpvConnection] | None = None
        self._connection: MpvConnection | None = None
        self._has_subtitle_track = False
        self._has_checked_audio_device = False

    @property
    def has_video(self) -> bool:
        display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        has_display = sys.platform in ("win32", "darwin") or bool(display)
        return self._media.video is not None and has_display

    def show_subtitles(self, ass_text: str) -> None:
        self._subtitle_path.write_bytes(ass_text.encode())
        if self._connection and not self._has_process_exited():
            self._load_subtitles(self._connection)

    async def close(self) -> None:
        await super().close()
        if self._startup_task:
            self._startup_task.cancel()
            await asyncio.gather(self._startup_task, return_exceptions=True)
        self._kill_process()
        self._temp_directory.cleanup()

    async def _play_span(self, start_ms: int, end_ms: int | None) -> None:
        self.position_ms = start_ms
        connection = await self._ensure_connection()
        await self._seek_to_position(connection, end_ms)
        connection.send_command("set", "pause", "no")
        if not self._has_checked_audio_device:
            if await connection.run_command("get_property", "current-ao") == "null":
                self._report_error("No audio: mpv found no audio device")
            self._has_checked_audio_device = True
        while not await connection.run_command("get_property", "pause"):
            if (seconds := await connection.run_command("get_property", "time-pos")) is not None:
                self._advance_position(round(seconds * 1000), end_ms)
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        if end_ms is not None and await connection.run_command("get_property", "eof-reached"):
            self.position_ms = end_ms

    async def _pause_at_position(self) -> None:
        """Show the frame at `position_ms`, without reopening a window that the user closed."""
        if (self._startup_task or self.has_video) and not self._has_process_exited():
            await self._seek_to_position(await self._ensure_connection())

    async def _seek_to_position(self, connection: MpvConnection, end_ms: int | None = None) -> None:
        """Pause and seek. mpv then buffers audio, so `end_ms` and the speed must be set first."""
        connection.send_command("set", "pause", "yes")
        connection.send_command("set", "speed", str(self.speed))
        margin_ms = END_MARGIN_PER_SPEED_MS * max(self.speed - 1, 0)
        end = "none" if end_ms is None else str((end_ms + margin_ms) / 1000)
        connection.send_command("set", "end", end)
        await connection.run_command("seek", self.position_ms / 1000, "absolute+exact")
        await connection.wait_for_message("event", "playback-restart")

    def _has_process_exited(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    async def _ensure_connection(self) -> MpvConnection:
        if self._startup_task is None or (self._startup_task.done() and self._has_process_exited()):
            self._kill_process()
            self._startup_task = asyncio.create_task(self._start_process())
        return await asyncio.shield(self._startup_task)

    async def _start_process(self) -> MpvConnection:
        options = [f"--input-ipc-server={self.ipc_address}", f"--aid={self._stream.number}"]
        if not self.has_video:
            options.append("--vid=no")
        if os.name != "nt":  # mpv exits when its stdin closes, even if the editor gets SIGKILL
            options.append("--input-ipc-client=fd://0")
        command = ["mpv", *MPV_OPTIONS, *options]
        self._process = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
        connection = await self._wait_for_socket()
        connection.send_command("loadfile", str(self._media.path.absolute()))
        await connection.wait_for_message("event", "playback-restart")
        self._connection = connection
        if self._subtitle_path.exists():
            self._load_subtitles(connection)
        return connection

    async def _wait_for_socket(self) -> MpvConnection:
        for _ in range(round(IPC_TIMEOUT_SECONDS / POLL_INTERVAL_SECONDS)):
            try:
                return await _open_connection(self.ipc_address)
            except OSError:
                if self._has_process_exited():
                    break
                await asyncio.sleep(POLL_INTERVAL_SECONDS)
        raise SubtoolError(
            f"mpv exited or did not open its IPC socket within {IPC_TIMEOUT_SECONDS} s"
        )

    def _load_subtitles(self, connection: MpvConnection) -> None:
        if self._has_subtitle_track:
            connection.send_command("sub-reload")
        else:
            connection.send_command("sub-add", str(self._subtitle_path), "select")
        self._has_subtitle_track = True

    def _kill_process(self) -> None:
        if self._connection:
            self._connection.writer.close()
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process, self._connection, self._has_subtitle_track = None, None, False
