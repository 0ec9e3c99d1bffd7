"""Shot change detection, which runs in the background during transcription."""

import re
import threading

from subtool.media.probe import MediaInfo, VideoStream, create_media_input
from subtool.media.process import Closeable, FfmpegProcess

SHOT_CHANGE_THRESHOLD_PERCENT = 10  # scdet's change between frames; fast action reaches 9
MIN_SHOT_DURATION_MS = 250  # guess; closer changes are treated as a flash or strobe
# Deblocking is a quarter of the decoding work and has no visible effect after downscaling.
FAST_DECODING_OPTIONS = {"skip_loop_filter": "all"}
DETECTION_FILTERS = (
    "scale=160:90:flags=fast_bilinear",
    f"scdet=threshold={SHOT_CHANGE_THRESHOLD_PERCENT}",
    "settb=AVTB",  # microseconds: the printed seconds lose precision in a long file
    "metadata=mode=print:key=lavfi.scd.time:file=-",
)


class ShotDetector(Closeable):
    """Starts detection on construction. `close`, or leaving its `with` block, cancels it."""

    def __init__(self, media: MediaInfo) -> None:
        self._shot_changes: list[int] = []
        self._error_message = f"{media.path}: cannot decode the video stream"
        self._process: FfmpegProcess | None = None
        if media.video:
            source = create_media_input(media, **FAST_DECODING_OPTIONS)[str(media.video.index)]
            graph = source.output("-", vf=",".join(DETECTION_FILTERS), f="null")
            self._process = FfmpegProcess.start_graph(graph)
            self._thread = threading.Thread(
                target=self._collect_shot_changes, args=(self._process, media.video), daemon=True
            )
            self._thread.start()

    def wait_for_result(self) -> tuple[int, ...]:
        """Block until done, and return the start time in ms of every shot except the first."""
        if self._process:
            self._thread.join()
            self._process.check_success(self._error_message)
        return tuple(self._shot_changes)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._thread.join()
            self._process.close()

    def _collect_shot_changes(self, process: FfmpegProcess, video: VideoStream) -> None:
        previous_ms = -MIN_SHOT_DURATION_MS
        for timestamp in re.findall(rb" pts:(\d+)", process.output.read()):
            time_ms = round(int(timestamp) / 1000 + video.offset_seconds * 1000)
            if time_ms - previous_ms >= MIN_SHOT_DURATION_MS:
                self._shot_changes.append(time_ms)
            previous_ms = time_ms


def detect_shot_changes(media: MediaInfo) -> tuple[int, ...]:
    with ShotDetector(media) as detector:
        return detector.wait_for_result()
