"""The one entry point to the model. Decodes the next files' audio while it transcribes one."""

import gc
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.pipeline.events import EventCallback, Waiting, ignore_event
from subtool.preset import Preset
from subtool.speech.request import TranscriptionRequest
from subtool.whisper.catalog import select_model
from subtool.whisper.store import ensure_required_models

if TYPE_CHECKING:
    from subtool.speech.model_session import ModelSession

READ_AHEAD_COUNT = 2  # files whose audio is decoded while they wait for the model (guess)


class ModelConfig(NamedTuple):
    name: str
    device: str
    precision: str


@dataclass(eq=False)
class ModelCall:
    model: ModelConfig
    requests: Sequence[TranscriptionRequest]
    results: dict[TranscriptionRequest, Document | SubtoolError] = field(default_factory=dict)
    is_isolated: bool = False  # it shared a batch that crashed, so it is retried alone


# The work on one file. It yields a ModelConfig to wait, with no file open, for that model's turn,
# and a ModelCall to receive a document for each request. Failures are raised at the yield.
type FileTask[Result] = Generator[ModelConfig | ModelCall, Any, Result]


def select_model_config(preset: Preset, language: str | None) -> ModelConfig:
    """Return the model for `preset`. Raise UsageError if unfit for `language` or `translate`."""
    is_gpu = preset.model == "auto" and preset.translate and _resolve_device(preset.device) != "cpu"
    name = select_model(preset.model, preset.translate, is_gpu, language)
    return ModelConfig(name, preset.device, preset.decoding.precision)


def load_model(model: ModelConfig, report: EventCallback) -> "ModelSession":
    """Download the model if necessary, and load it. This imports torch, which takes seconds."""
    if model.device != "auto":  # refuse a missing GPU before a long download
        _resolve_device(model.device)
    ensure_required_models(
        model.name, lambda fraction: report(Waiting(f"Downloading {model.name}", fraction))
    )
    report(Waiting(f"Loading {model.name}"))
    from subtool.speech.model_session import ModelSession

    return ModelSession(*model)


def _resolve_device(name: str) -> str:
    if name == "cpu":
        return name
    from subtool.whisper.backends.selection import select_device

    return select_device(name).type


class Runner:
    """Runs file tasks with one model in memory at a time, which it keeps for the next run."""

    def __init__(self) -> None:
        self._sessions: dict[ModelConfig, ModelSession] = {}

    def run_tasks[Result](
        self, tasks: Sequence[FileTask[Result]], report: EventCallback = ignore_event
    ) -> list[Result]:
        """Return the result of each task, in order. An error that a task raises ends the run."""
        queue = _FileQueue(tasks)
        with ExitStack() as stack:
            for task in tasks:
                stack.enter_context(closing(task))
            while model := queue.select_next_model():
                try:
                    session = self._get_session(model, report)
                except SubtoolError as error:
                    for _ in queue.pull_requests():  # those of every file that needs this model
                        queue.fail_active_calls(error)
                    continue
                try:
                    for request, result in session.run_requests(queue.pull_requests()):
                        queue.accept_result(request, result)
                except Exception as error:  # such as MemoryError
                    if not queue.fail_active_calls(error):
                        raise
        return [queue.results[task] for task in tasks]

    def _get_session(self, model: ModelConfig, report: EventCallback) -> "ModelSession":
        if model not in self._sessions:
            if self._sessions:
                self._sessions.clear()
                gc.collect()  # two models may not fit in memory
            self._sessions[model] = load_model(model, report)
        return self._sessions[model]


class _FileQueue:
    """Moves tasks from waiting to ready to active, and postpones those for another model."""

    def __init__(self, tasks: Sequence[FileTask[Any]]) -> None:
        self.results: dict[FileTask[Any], Any] = {}
        self._model: ModelConfig | None = None
        self._waiting = deque(tasks)
        self._postponed: list[tuple[FileTask[Any], ModelConfig | ModelCall]] = []
        self._ready = deque[tuple[FileTask[Any], ModelCall]]()
        self._active: dict[ModelCall, FileTask[Any]] = {}

    def select_next_model(self) -> ModelConfig | None:
        """Advance tasks until one needs a model, and return that model. None if all are done."""
        self._read_ahead()
        while not self._ready and self._postponed:
            postponed, self._postponed, self._model = self._postponed, [], None
            for task, step in reversed(postponed):
                self._enqueue_step(task, step)
            self._postponed.reverse()
            self._read_ahead()
        return self._model if self._ready else None

    def pull_requests(self) -> Iterator[TranscriptionRequest]:
        while self._ready:
            task, call = self._ready[0]
            if self._active and any(other.is_isolated for other in (call, *self._active)):
                return
            self._active[self._ready.popleft()[1]] = task
            self._read_ahead()
            for request in call.requests:
                if call in self._active:
                    yield request

    def accept_result(self, request: TranscriptionRequest, result: Document | SubtoolError) -> None:
        call = next(call for call in self._active if request in call.requests)
        call.results[request] = result
        if len(call.results) == len(call.requests):
            results = [call.results[request] for request in call.requests]
            error = next((each for each in results if isinstance(each, SubtoolError)), None)
            self._resume_task(self._active.pop(call), error or results)
            self._read_ahead()

    def fail_active_calls(self, error: Exception) -> bool:
        """Raise `error` in the active call's task or, if several are active, retry each alone.

        Return whether any call was active.
        """
        active, self._active = self._active, {}
        for call, task in active.items():
            if len(active) == 1:
                self._resume_task(task, error)
            else:
                self._ready.appendleft((task, ModelCall(call.model, call.requests, {}, True)))
        self._read_ahead()
        return bool(active)

    def _read_ahead(self) -> None:
        while self._waiting and len(self._ready) < READ_AHEAD_COUNT:
            self._resume_task(self._waiting.popleft(), None)

    def _resume_task(self, task: FileTask[Any], value: object) -> None:
        try:
            step = task.throw(value) if isinstance(value, Exception) else task.send(value)
        except StopIteration as stop:
            self.results[task] = stop.value
        else:
            self._enqueue_step(task, step)

    def _enqueue_step(self, task: FileTask[Any], step: ModelConfig | ModelCall) -> None:
        model = step.model if isinstance(step, ModelCall) else step
        self._model = self._model or model
        if model != self._model:
            self._postponed.append((task, step))
        elif isinstance(step, ModelCall):
            self._ready.append((task, step))
        else:
            self._waiting.appendleft(task)
