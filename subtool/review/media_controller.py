"""The editor's media tasks: probing, playback, waveform peaks, shot detection and transcription.

All run in the background, so they delay neither the first screen nor a key press.
"""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.formats.subtitles import render_subtitles
from subtool.review.background_tasks import BackgroundTasks
from subtool.review.editor_protocol import Editor
from subtool.review.playback.player import Player
from subtool.review.transcription_worker import TranscriptionWorker, WorkerRequest

if TYPE_CHECKING:
    from subtool.media.probe import AudioStream, MediaInfo

NO_MEDIA_MESSAGE = "No audio: no video found in this file's directory; pass one with --media"
SUBTITLE_UPDATE_DELAY_SECONDS = 0.25  # from an edit until the video shows it; a guess
PRELOADED_MODULES = ("playback.selection", "playback.peaks")  # slow to import


class MediaController:
    def __init__(self, screen: Editor) -> None:
        self._screen = screen
        self._report_error = screen.show_warning
        reason = "The player is starting" if screen.open_document.media_file else NO_MEDIA_MESSAGE
        self.player = Player(self._report_error, reason)
        self._worker: TranscriptionWorker | None = None
        self._task_labels: list[str] = []
        self._video_size: tuple[int, int] | None = None
        self._tasks = BackgroundTasks(screen.show_warning)
        self._is_subtitle_update_scheduled = False
        self.detected_fields: dict[str, object] = {}  # the `Document` fields read from the media
        self.is_detecting_shots = self.has_frame_rate = False
        self.duration_ms = 0

    @property
    def task_label(self) -> str:
        return self._task_labels[-1] if self._task_labels else ""

    def open_media(self) -> None:
        if path := self._screen.open_document.media_file:
            self._start_task(self._load_media(path))
        else:
            self._set_waveform_placeholder(NO_MEDIA_MESSAGE)

    async def close(self) -> None:
        await self._tasks.cancel_all()
        await self.player.close()
        if self._worker:
            self._worker.close()

    def require_idle_worker(self) -> TranscriptionWorker:
        """Return the transcription worker. Raise SubtoolError if it is busy or has no media."""
        if self._worker is None:
            raise SubtoolError(self.player.unavailable_reason)
        if self._worker.is_busy:
            raise SubtoolError(
                "Transcription or voice activity detection is still running; wait for it to finish"
            )
        return self._worker

    def submit_request(
        self, request: WorkerRequest, label: str, callback: Callable[[Document], object]
    ) -> None:
        """Run `request` in the worker, showing `label` in the title bar; then call `callback`."""
        worker = self.require_idle_worker()

        async def await_result() -> None:
            callback(await worker.run_request(request))

        self._start_task(await_result(), label)

    def ensure_speech_spans(self, callback: Callable[[], object]) -> None:
        """Call `callback` once the document has speech spans.

        A subtitle file without a project has none, so VAD runs on first use. `callback` is then
        skipped if the user is typing, or on another screen, when VAD finishes.
        """
        screen = self._screen

        def store_speech_spans(result: Document) -> None:
            self.update_metadata(speech=result.speech)
            if screen.is_active and not screen.is_typing:
                callback()

        if screen.session.document.speech or "speech" in self.detected_fields:
            callback()
        else:
            request = WorkerRequest(screen.session.preset)
            self.submit_request(request, "voice activity detection", store_speech_spans)

    def schedule_subtitle_update(self) -> None:
        if self.player.has_video and not self._is_subtitle_update_scheduled:
            self._is_subtitle_update_scheduled = True
            self._start_task(self._update_subtitles())

    async def _update_subtitles(self) -> None:
        await asyncio.sleep(SUBTITLE_UPDATE_DELAY_SECONDS)
        self._is_subtitle_update_scheduled = False
        document, preset = self._screen.get_document_with_typed_text(), self._screen.session.preset
        text = await asyncio.to_thread(render_subtitles, document, "ass", preset, self._video_size)
        self.player.show_subtitles(text)

    async def _load_media(self, path: Path) -> None:
        screen = self._screen
        self._set_waveform_placeholder("Reading the audio…")
        try:
            media, stream = await asyncio.to_thread(self._probe_media, path)
        except SubtoolError as error:
            self.player.unavailable_reason = f"No audio: {error}"
            self._set_waveform_placeholder(self.player.unavailable_reason)
            return
        from subtool.review.playback.selection import create_player

        position_ms, speed = self.player.position_ms, self.player.speed
        self.player = create_player(media, stream, self._report_error)
        self.player.set_speed(speed)
        self.player.stop_playback(position_ms)
        self._video_size = media.video_size
        self.duration_ms = media.duration_ms
        self._worker = TranscriptionWorker(media.path, stream.number)
        if self.player.unavailable_reason and not screen.open_document.warnings:
            self._report_error(self.player.unavailable_reason)
        document, self.has_frame_rate = screen.session.document, bool(media.frame_rate)
        # The video's rate replaces one that was typed for a subtitle file, but not a project's.
        is_replaceable = document.origin or not document.frame_rate
        if is_replaceable and media.frame_rate not in (None, document.frame_rate):
            self.update_metadata(frame_rate=media.frame_rate)
        self.schedule_subtitle_update()
        lacks_shot_changes = screen.session.document.shot_changes is None
        self.is_detecting_shots = media.video is not None and lacks_shot_changes
        await self._load_peaks(media, stream)
        if self.is_detecting_shots:
            self._start_task(self._detect_shots(media), "detecting shot changes")

    def _probe_media(self, path: Path) -> tuple[MediaInfo, AudioStream]:
        """Probe `path` and select its audio stream. Runs in a thread."""
        from subtool.media.probe import probe_media, select_audio_stream

        for module in PRELOADED_MODULES:  # importing them later would block the UI thread
            import_module(f"subtool.review.{module}")
        media, open_document = probe_media(path), self._screen.open_document
        language = open_document.document.spoken_language
        known_language = None if language == "und" else language
        return media, select_audio_stream(media, open_document.audio_track, known_language)

    async def _load_peaks(self, media: MediaInfo, stream: AudioStream) -> None:
        from subtool.media.audio import decode_audio
        from subtool.review.playback.peaks import compute_peaks, read_cached_peaks

        if (peaks := read_cached_peaks(media, stream)) is None:
            with decode_audio(media, stream) as audio:
                peaks = await asyncio.to_thread(compute_peaks, audio, media, stream)
        self._screen.waveform.peaks = peaks
        self._set_waveform_placeholder("")

    async def _detect_shots(self, media: MediaInfo) -> None:
        from subtool.media.shots import ShotDetector

        try:
            with ShotDetector(media) as detector:
                shot_changes = await asyncio.to_thread(detector.wait_for_result)
                self.update_metadata(shot_changes=shot_changes)
        finally:
            self.is_detecting_shots = False

    def update_metadata(self, **fields: object) -> None:
        """Set `Document` fields that describe the media. A reload keeps them."""
        self.detected_fields |= fields
        self._screen.session.update_metadata(**fields)
        self._screen.refresh_widgets()

    def _set_waveform_placeholder(self, text: str) -> None:
        self._screen.waveform.placeholder = text
        self._screen.waveform.refresh()

    def _start_task(self, awaitable: Awaitable[None], label: str = "") -> None:
        """Run `awaitable` in the background with `label` in the title bar; report its errors."""

        async def run_task() -> None:
            self._task_labels += [label] * bool(label)
            self._screen.update_title_bar()
            try:
                await awaitable
            finally:
                if label:
                    self._task_labels.remove(label)
                    self._screen.update_title_bar()

        self._tasks.start_task(run_task())
