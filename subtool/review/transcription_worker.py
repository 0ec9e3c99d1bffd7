"""Runs transcription and VAD in a subprocess, so that torch neither slows nor outlives the UI."""

import asyncio
import multiprocessing
import os
import threading
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnProcess
from pathlib import Path
from typing import NamedTuple

from subtool.document import Document, Span, Word
from subtool.errors import SubtoolError
from subtool.preset import Preset

# For the worker and multiprocessing's resource tracker. Both start as `python -c`, which would
# otherwise import modules from the current directory and print warnings on the terminal.
SUBPROCESS_ENVIRONMENT = {"PYTHONSAFEPATH": "1", "PYTHONWARNINGS": "ignore"}


class WorkerRequest(NamedTuple):
    preset: Preset
    span: Span | None = None  # the span to transcribe, or None to run only VAD on the whole file


class Retranscription(NamedTuple):
    span: Span
    label: str  # the model and the language
    words: tuple[Word, ...]


@dataclass
class RetranscriptionHistory:
    last_model: str
    results: list[Retranscription] = field(default_factory=list)
    has_unseen_result: bool = False  # the last result has not been shown in a dialog yet


class TranscriptionWorker:
    """Sends requests to a subprocess that starts on first use and keeps its model loaded."""

    def __init__(self, media_path: Path, track_number: int) -> None:
        self._audio_source = media_path, track_number
        self._process: SpawnProcess | None = None
        self.is_busy = False

    async def run_request(self, request: WorkerRequest) -> Document:
        if not (self._process and self._process.is_alive()):
            self._start_process()
        self.is_busy = True
        try:
            self._connection.send(request)
            response: Document | str = await asyncio.to_thread(self._connection.recv)
        except EOFError, OSError:
            self.close()
            response = "The transcription process exited without a result; try again"
        finally:
            self.is_busy = False
        if isinstance(response, str):
            raise SubtoolError(response)
        return response

    def _start_process(self) -> None:
        os.environ.update(SUBPROCESS_ENVIRONMENT)
        self._connection, child_connection = multiprocessing.Pipe()
        arguments = child_connection, *self._audio_source
        process = SpawnProcess(target=_serve_requests, args=arguments, daemon=True)
        # The resource tracker cannot start with Textual's `sys.stderr`, whose descriptor is -1.
        with child_connection, redirect_stderr(None):
            process.start()
        self._process = process

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _serve_requests(connection: Connection, media_path: Path, track_number: int) -> None:
    """Answer each `WorkerRequest` on `connection` with a `Document` or an error message."""
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):  # stdin, stdout and stderr are the editor's terminal
        os.dup2(null_descriptor, descriptor)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from subtool.media.audio import DecodedAudio, decode_audio
    from subtool.media.probe import probe_media, select_audio_stream
    from subtool.pipeline.glossary import read_glossary
    from subtool.pipeline.runner import FileTask, ModelCall, Runner, select_model_config
    from subtool.pipeline.track_inputs import build_request
    from subtool.speech.vad import detect_speech_spans

    runner = Runner()

    @cache
    def load_audio() -> DecodedAudio:
        media = probe_media(media_path)
        return decode_audio(media, select_audio_stream(media, track_number))

    def transcribe_span(preset: Preset, span: Span) -> FileTask[Document]:
        glossary = read_glossary(Path(preset.glossary)) if preset.glossary else ()
        request = build_request(load_audio(), preset, span=span, glossary=glossary)
        [document] = yield ModelCall(select_model_config(preset, request.language), [request])
        return document

    while True:
        preset, span = connection.recv()
        try:
            if span:
                connection.send(*runner.run_tasks([transcribe_span(preset, span)]))
            else:
                connection.send(Document(speech=detect_speech_spans(load_audio())))
        except Exception as error:  # stderr is discarded, so only a response can report it
            connection.send(str(error) or type(error).__name__)


def _exit_with_parent() -> None:
    """Exit as soon as the editor's process has ended, abandoning any running request."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
