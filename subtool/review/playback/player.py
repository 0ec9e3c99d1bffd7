"""The player interface. Calls do not block, and each request cancels the previous one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from subtool.errors import SubtoolError

POLL_INTERVAL_SECONDS = 0.04  # between reads of the playback position; a guess
LOOP_PAUSE_SECONDS = 0.25  # between repetitions of a looped span; a guess
PLAYBACK_SPEEDS = (0.5, 0.75, 1.0, 1.25, 1.5, 2.0)  # the atempo filter's minimum is 0.5


class Player:
    """Base class and null player. Playing raises SubtoolError if `unavailable_reason` is set."""

    def __init__(self, report_error: Callable[[str], None], unavailable_reason: str = "") -> None:
        self.position_ms = 0
        self.is_playing = False
        self.speed = 1.0  # media seconds per second; change it with `set_speed`
        self.unavailable_reason = unavailable_reason
        self._report_error = report_error
        self._request_task: asyncio.Task[None] | None = None
        self._playback_request: Callable[[], Awaitable[None]] | None = None  # the latest

    def start_playback(self, start_ms: int, end_ms: int | None = None, loop: bool = False) -> None:
        """Play from `start_ms` to `end_ms`, or to the end of the media if that is None."""
        if self.unavailable_reason:
            raise SubtoolError(self.unavailable_reason)

        async def run_playback() -> None:
            if end_ms is None or self.position_ms < end_ms:
                await self._play_span(self.position_ms, end_ms)
            while loop:
                await asyncio.sleep(LOOP_PAUSE_SECONDS)
                await self._play_span(max(start_ms, 0), end_ms)

        self._playback_request = run_playback
        self._replace_request(run_playback, start_ms)
        self.is_playing = True

    def set_speed(self, speed: float) -> None:
        """Set the speed, keeping the pitch. Playback in progress continues from `position_ms`."""
        is_changed, self.speed = speed != self.speed, speed
        if is_changed and self.is_playing and self._playback_request:
            self._replace_request(self._playback_request, self.position_ms)
            self.is_playing = True

    def stop_playback(self, time_ms: int | None = None) -> None:
        """Pause, and seek to `time_ms` if it is given."""
        position_ms = self.position_ms if time_ms is None else time_ms
        self._replace_request(self._pause_at_position, position_ms)

    def show_subtitles(self, ass_text: str) -> None:
        """Overlay the ASS subtitles in `ass_text` on the video, if there is one."""

    @property
    def has_video(self) -> bool:
        return False

    async def close(self) -> None:
        if self._request_task:
            self._request_task.cancel()
            with suppress(asyncio.CancelledError):
                await self._request_task

    async def _play_span(self, start_ms: int, end_ms: int | None) -> None:
        """Play until `end_ms` or the end of the media, updating `position_ms` meanwhile."""

    async def _pause_at_position(self) -> None:
        """Pause and seek to `position_ms`."""

    def _advance_position(self, time_ms: int, end_ms: int | None) -> None:
        """Move `position_ms` to the reported `time_ms`, but never back or beyond `end_ms`."""
        self.position_ms = max(self.position_ms, min(time_ms, end_ms or time_ms))

    def _replace_request(self, request: Callable[[], Awaitable[None]], position_ms: int) -> None:
        if self._request_task:
            self._request_task.cancel()
        self.position_ms, self.is_playing = max(position_ms, 0), False
        self._request_task = asyncio.create_task(self._run_request(request))

    async def _run_request(self, request: Callable[[], Awaitable[None]]) -> None:
        try:
            await request()
        except (SubtoolError, OSError) as error:
            self._report_error(f"No audio: {error}")
        self.is_playing = False
