"""A loaded model that transcribes many recordings, batching their windows together."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from subtool.document import Document
from subtool.errors import SubtoolError, UsageError
from subtool.languages import get_language_name, to_whisper_code
from subtool.speech.request import TranscriptionRequest
from subtool.speech.script.aligner import align_script
from subtool.speech.transcriber import TaskRounds, Transcriber
from subtool.speech.vad import detect_voice_activity
from subtool.speech.window_transcriber import WindowTranscriber
from subtool.whisper import catalog, store
from subtool.whisper.backends.selection import select_backend, select_device
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.engine import Engine, ModelTask

TranscriptionResults = Iterator[tuple[TranscriptionRequest, Document | SubtoolError]]


class ModelSession:
    def __init__(self, model: str, device: str = "auto", precision: str = "auto") -> None:
        backend = select_backend(select_device(device), precision)
        self.model, self.device = model, str(backend.device)
        self.engine = Engine(Checkpoint(store.ensure_model(model)), backend)
        self.screening_engine = None
        if catalog.needs_screening_model(self.engine.dimensions):
            checkpoint = Checkpoint(store.ensure_model(catalog.SCREENING_MODEL))
            screening_backend = select_backend(backend.device, precision)
            self.screening_engine = Engine(checkpoint, screening_backend, slot_count=1)

    def run_requests(self, requests: Iterable[TranscriptionRequest]) -> TranscriptionResults:
        """Transcribe `requests`, and yield (request, document or error) in order of completion.

        `requests` is consumed lazily, as the engine has capacity.
        """
        queue = _TaskQueue(_RequestState(each, self._generate_rounds(each)) for each in requests)
        for (state, index), result in self.engine.run_tasks(queue):
            if queue.record_result(state, index, result):
                yield state.request, state.outcome

    def _generate_rounds(self, request: TranscriptionRequest) -> TaskRounds[Document]:
        """Validate `request`, run the VAD, yield lists of model tasks, and return the document."""
        request.on_progress(0)
        engine, language = self.engine, request.language
        catalog.validate_model_capabilities(
            self.model, engine.dimensions, request.translate, language
        )
        if language and to_whisper_code(language) not in engine.tokenizer.language_tokens:
            name = get_language_name(language)
            raise UsageError(f"model {self.model} does not support {name}: use turbo or large-v3")
        vad = detect_voice_activity(request.audio, request.span, engine.backend.device)
        transcriber = WindowTranscriber(request, vad, engine.tokenizer, self.screening_engine)
        if (script := request.script) is not None:
            return (yield from align_script(transcriber, script, request.on_alignment_progress))
        if not request.is_detection_only:
            return (yield from Transcriber(transcriber).transcribe_audio())
        if not engine.tokenizer.is_multilingual:
            message = f"model {self.model} supports only English, so it cannot detect languages"
            raise UsageError(message)
        return (yield from Transcriber(transcriber).detect_languages())


@dataclass(eq=False)
class _RequestState:
    request: TranscriptionRequest
    rounds: TaskRounds[Document]
    round_results: list[Any] = field(default_factory=list)
    pending_count: int = 0  # unfinished tasks in the current round
    outcome: Document | SubtoolError | None = None


class _TaskQueue:
    """Supplies tasks to the engine. A SubtoolError ends only the request that raised it."""

    def __init__(self, states: Iterator[_RequestState]) -> None:
        self.states = states
        self.tasks: deque[tuple[tuple[_RequestState, int], ModelTask[Any]]] = deque()

    def __iter__(self) -> "_TaskQueue":
        return self

    def __next__(self) -> tuple[Any, ModelTask[Any]] | None:
        if not self.tasks and (state := next(self.states, None)):
            self._start_round(state, None)
        return self.tasks.popleft() if self.tasks else None

    def record_result(self, state: _RequestState, index: int, result: Any) -> bool:
        """Store `result` of task `index` in `state`. Return whether `state.request` is finished."""
        state.round_results[index] = result
        state.pending_count -= 1
        if state.pending_count:
            return False
        errors = [item for item in state.round_results if isinstance(item, SubtoolError)]
        state.outcome = state.outcome or next(iter(errors), None)
        if state.outcome is None:
            self._start_round(state, state.round_results)
            return False
        return True

    def _start_round(self, state: _RequestState, previous_results: Any) -> None:
        """Resume the generator `state.rounds` with `previous_results`, and queue its next tasks.

        If the generator ends, store its return value or SubtoolError in `state.outcome`.
        """
        tasks = []
        try:
            while not (tasks := state.rounds.send(previous_results)):
                previous_results = []
        except StopIteration as stop:
            state.outcome = stop.value
        except SubtoolError as error:
            state.outcome = error
        tasks = tasks or [_create_empty_task()]  # an outcome is yielded only when a task ends
        state.round_results, state.pending_count = [None] * len(tasks), len(tasks)
        self.tasks += (((state, index), _catch_error(task)) for index, task in enumerate(tasks))


def _create_empty_task() -> ModelTask[None]:
    yield from ()


def _catch_error(task: ModelTask[Any]) -> ModelTask[Any]:
    """Run `task`, and return its result or the SubtoolError that it raises."""
    try:
        return (yield from task)
    except SubtoolError as error:
        return error
