"""Audio-only playback, with one ffplay process for each played span."""

import asyncio
import re
from collections.abc import Callable
from subprocess import DEVNULL, PIPE

from subtool.errors import SubtoolError
from subtool.media.probe import AudioStream, MediaInfo
from subtool.media.process import LOCAL_PROTOCOL_OPTIONS, to_file_url
from subtool.review.playback.player import Player

# ffplay seeks imprecisely, so it starts this early and `atrim` drops the excess. A guess.
SEEK_PREROLL_SECONDS = 1.0
# ffplay reads this far past the end, so that `atrim` signals EOF and `atempo` flushes. A guess.
READ_MARGIN_SECONDS = 0.5
# Silence after a span. ffplay exits with its last buffers unplayed, which cut off 70 to 140 ms.
END_PADDING_SECONDS = 0.15
# ffplay prints a status line 30 times per second, starting with the time played so far.
_TIMESTAMP_PATTERN = re.compile(rb"(-?\d+\.\d+) +M-A:")
_ERROR_PATTERN = re.compile(rb"(?:Could not|Failed to|SDL_OpenAudio)[^\r\n]*")


class FfplayPlayer(Player):
    def __init__(
        self, media: MediaInfo, stream: AudioStream, report_error: Callable[[str], None]
    ) -> None:
        super().__init__(report_error)
        self._media, self._stream = media, stream

    async def _play_span(self, start_ms: int, end_ms: int | None) -> None:
        self.position_ms = start_ms
        arguments = self._build_arguments(start_ms, end_ms)
        process = await asyncio.create_subprocess_exec(
            "ffplay", *arguments, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE
        )
        assert process.stderr
        try:
            while output := await process.stderr.read(4096):
                if error := _ERROR_PATTERN.search(output):
                    raise SubtoolError(f"ffplay: {error[0].decode(errors='replace')}")
                if timestamps := _TIMESTAMP_PATTERN.findall(output):
                    time_ms = start_ms + round(float(timestamps[-1]) * self.speed * 1000)
                    self._advance_position(time_ms, end_ms)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()
        self.position_ms = end_ms or self.position_ms

    def _build_arguments(self, start_ms: int, end_ms: int | None) -> list[str]:
        offset_seconds = self._media.start_seconds
        seek_seconds = max(start_ms / 1000 - SEEK_PREROLL_SECONDS, 0)
        start_seconds = offset_seconds + start_ms / 1000
        trim_filter = f"atrim=start={start_seconds:.3f}"
        options = {
            **LOCAL_PROTOCOL_OPTIONS,
            "ast": self._stream.index,
            "ss": seek_seconds,
        }
        if end_ms is not None:
            trim_filter += f":end={offset_seconds + end_ms / 1000:.3f}"
            options["t"] = end_ms / 1000 - seek_seconds + READ_MARGIN_SECONDS
        filters = [trim_filter, f"asetpts=PTS-({start_seconds:.3f})/TB"]
        filters += [f"atempo={self.speed}"] * (self.speed != 1)
        options["af"] = ",".join([*filters, f"apad=pad_dur={END_PADDING_SECONDS}"])
        arguments = [item for key, value in options.items() for item in (f"-{key}", str(value))]
        flags = ["-nodisp", "-vn", "-sn", "-autoexit", "-loglevel", "warning", "-stats"]
        return [*flags, *arguments, "-i", to_file_url(self._media.path)]
