"""Runs many tasks on one model, batching their requests.

A task is a generator. It yields a request (`EncodeRequest`, `RangeRequest`, `DecodeRequest`,
`AttentionRequest` or a `CostMatrix` for DTW) and receives the response, so it is written as
sequential code. It owns one slot of the cross-attention cache, filled by its last `EncodeRequest`.

A batch has two phases: starting it, which does not synchronize with a GPU, and collecting its
responses. Between the two, tasks process the responses of the previous batch.
"""

import re
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from subtool.errors import SubtoolError
from subtool.whisper.backends.reference import WINDOW_FRAMES, Backend, BatchIndices
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.decoding import BatchedSearch, DecodeRequest, pad_rows
from subtool.whisper.dtw import CostMatrix
from subtool.whisper.mel import WINDOW_SAMPLES, compute_log_mel
from subtool.whisper.model import Decoder, Encoder
from subtool.whisper.tokenizer import Tokenizer

# Heads averaged for word timestamps. On the en_timit_1 recording, the 10 sharpest put 72% (small)
# and 66% (turbo) of word boundaries within 50 ms, against 70% and 62% for the configured heads.
MAX_ALIGNMENT_HEADS = 10

type ModelTask[Result] = Generator[Any, Any, Result]
Responses = list[tuple["_ActiveTask", Any]]
type Collector[Result] = Callable[[], Result]

# Only CUDA's allocator raises a dedicated exception; cuBLAS, cuFFT, cuDNN and MPS do not.
OUT_OF_MEMORY_PATTERN = re.compile("out of memory|ALLOC(ATION)?_FAILED")


@dataclass(frozen=True)
class EncodeRequest:
    """A request to encode at most 30 s of `samples`. The response is an `EncoderResult`."""

    samples: np.ndarray
    may_merge_audio: bool = True  # False limits token merging to the padding


@dataclass(frozen=True)
class EncoderResult:
    language_probs: dict[str, float]
    no_speech_prob: float


@dataclass(frozen=True)
class RangeRequest:
    """A request to classify parts of the encoded window, without encoding them again.

    The response has a `RangeResult` for each half-open range of encoder frames.
    """

    frame_ranges: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class RangeResult:
    language_probs: dict[str, float]
    music_note_prob: float  # of the first text token; Whisper starts lyrics with a note


@dataclass(frozen=True)
class AttentionRequest:
    """A request to run the decoder on `tokens` with teacher forcing.

    The response is the alignment heads' mean cross-attention, of shape (token, frame).
    """

    tokens: Sequence[int]
    frame_count: int  # frames that contain audio; the rest are padding


@dataclass(eq=False)
class _ActiveTask:
    key: Hashable
    generator: ModelTask[Any]
    slot: int
    request: Any = None  # None while the request is in flight


class Engine:
    def __init__(self, checkpoint: Checkpoint, backend: Backend, slot_count: int = 0) -> None:
        """Load `checkpoint`. `slot_count` limits concurrent tasks; 0 lets `backend` choose it."""
        self.backend, self.dimensions = backend, checkpoint.dimensions
        self.tokenizer = Tokenizer(*checkpoint.read_vocabulary())
        self.alignment_heads = checkpoint.select_alignment_heads()
        with self._use_device():
            self.encoder, self.decoder = Encoder(checkpoint, backend), Decoder(checkpoint, backend)
            backend.configure_batch_size(self.dimensions, len(self.alignment_heads))
            slot_count = slot_count or backend.get_slot_count(self.dimensions)
            self.caches = self.decoder.create_caches(slot_count)
            self.search = BatchedSearch(self.decoder, self.tokenizer, self.caches, width=1)

    def run_tasks(
        self, tasks: Iterator[tuple[Hashable, ModelTask[Any]] | None]
    ) -> Iterator[tuple[Any, Any]]:
        """Run the (key, task) pairs of `tasks`, and yield (key, return value) as each finishes.

        A task is a generator that yields model requests, which are batched across tasks, and is
        sent the responses. `tasks` may yield None if its next task depends on a pending result.
        """
        free_slots, active_tasks = list(range(self.caches.slot_count)), list[_ActiveTask]()
        responses: Responses = []
        with self._use_device():
            self.search.clear_requests()  # discard the state of an abandoned run
        while True:
            is_asynchronous = self.backend.is_asynchronous
            collect_results = self._start_batch(active_tasks) if is_asynchronous else None
            yield from _resume_tasks(responses, active_tasks, free_slots)
            while free_slots and self._has_capacity(active_tasks) and (entry := next(tasks, None)):
                active_tasks.append(_ActiveTask(*entry, slot=free_slots.pop(0)))
                yield from _resume_tasks([(active_tasks[-1], None)], active_tasks, free_slots)
            if not active_tasks:
                return
            collect_results = collect_results or self._start_batch(active_tasks)
            with self._use_device():
                responses = collect_results()
                self.backend.synchronize_device()

    @contextmanager
    def _use_device(self) -> Iterator[None]:
        try:
            with torch.no_grad(), self.backend.use_device():
                yield
        except RuntimeError as error:
            if not OUT_OF_MEMORY_PATTERN.search(str(error)):
                raise
            raise SubtoolError(
                f"device {self.backend.device} is out of memory: use a smaller model, "
                "a smaller decoding.beam_size, or --device cpu"
            ) from error

    def _has_capacity(self, active_tasks: list[_ActiveTask]) -> bool:
        pending_count = len(_filter_tasks(active_tasks, EncodeRequest))
        return not self.backend.is_asynchronous or pending_count < self.backend.encoder_batch_size

    def _start_batch(self, active_tasks: list[_ActiveTask]) -> Collector[Responses]:
        """Start a batch of one request type; return a function that gives (task, response) pairs.

        Decoding starts only if no other type is pending, so that decoding batches are larger.
        """
        handlers = (
            (CostMatrix, self._start_dtw),
            (AttentionRequest, self._start_attention),
            (RangeRequest, self._start_range_classification),
            (EncodeRequest, self._start_encoding),
        )
        with self._use_device():
            for request_type, start_requests in handlers:
                if tasks := _filter_tasks(active_tasks, request_type):
                    return self._start_largest_batch(tasks, start_requests)
            return self._start_decoding(active_tasks)

    def _start_largest_batch(
        self,
        pending_tasks: list[_ActiveTask],
        start_requests: Callable[[list[_ActiveTask]], Collector[list[Any]]],
    ) -> Collector[Responses]:
        """Call `start_requests` on a batch of `pending_tasks`, halving it while memory runs out.

        Returns a function that gives the batch's (task, response) pairs. Other tasks stay pending.
        """
        while True:
            tasks = pending_tasks[: self.backend.encoder_batch_size]
            try:
                collect_results = start_requests(tasks)
                break
            except RuntimeError as error:
                if len(tasks) == 1 or not OUT_OF_MEMORY_PATTERN.search(str(error)):
                    raise
            # Outside `except`, because the exception references the batch's tensors.
            self.backend.halve_batch_size(len(tasks))
        for task in tasks:
            task.request = None
        return lambda: list(zip(tasks, collect_results(), strict=True))

    def _start_decoding(self, active_tasks: list[_ActiveTask]) -> Collector[Responses]:
        """Launch decoding steps; return a function that gives the finished (task, result) pairs.

        If a request's `width` exceeds `self.search.width`, new requests wait for the running ones.
        """
        pending_tasks = _filter_tasks(active_tasks, DecodeRequest)
        max_width = max((task.request.width for task in pending_tasks), default=1)
        if max_width > self.search.width and not self.search.requests:
            row_count = self.caches.slot_count * max_width
            cache = self.backend.create_self_attention_cache(self.dimensions, row_count)
            self.caches = replace(self.caches, self_attention=cache)
            self.search = BatchedSearch(self.decoder, self.tokenizer, self.caches, max_width)
        for task in pending_tasks if max_width <= self.search.width else ():
            self.search.add_request(task.slot, task.request)
            task.request = None
        if not self.search.requests:
            return list
        self.search.launch_steps()
        tasks = list(active_tasks)  # the caller changes `active_tasks` before collecting

        def collect_results() -> Responses:
            results = self.search.collect_results()
            return [(task, results[task.slot]) for task in tasks if task.slot in results]

        return collect_results

    def _start_encoding(self, tasks: list[_ActiveTask]) -> Collector[list[EncoderResult]]:
        backend, tokenizer = self.backend, self.tokenizer
        samples = torch.zeros(len(tasks), WINDOW_SAMPLES, device=backend.device)
        for window, task in zip(samples, tasks, strict=True):
            audio = np.require(task.request.samples, np.float32, ["C", "W"])
            window[: len(audio)] = backend.copy_to_device(audio)
        max_sample_count = max(len(task.request.samples) for task in tasks)
        audio_frame_count = max_sample_count * WINDOW_FRAMES // WINDOW_SAMPLES
        mel = compute_log_mel(samples, self.dimensions.mel_bin_count)
        merges_audio = all(task.request.may_merge_audio for task in tasks)
        states = self.encoder(
            mel, audio_frame_count if backend.merges_tokens else None, merges_audio
        )
        self.decoder.cache_encoder_states(states, [task.slot for task in tasks], self.caches)
        tokens, batch = self._build_batch(tasks, [[tokenizer.start_of_transcript]] * len(tasks))
        logits = self.decoder.compute_logits(self.decoder(tokens, batch, self.caches))[:, 0]
        no_speech_probs = logits.softmax(1)[:, tokenizer.no_speech]
        collect_language_probs = self._start_language_probs(logits)
        return lambda: list(map(EncoderResult, collect_language_probs(), no_speech_probs.tolist()))

    def _start_range_classification(
        self, tasks: list[_ActiveTask]
    ) -> Collector[list[list[RangeResult]]]:
        row_tasks = [task for task in tasks for _ in task.request.frame_ranges]
        frame_ranges = [each for task in tasks for each in task.request.frame_ranges]
        # English gives the music note about the same probability as the spoken language does.
        prefix = [*self.tokenizer.build_prefix("en"), self.tokenizer.no_timestamps]
        tokens, batch = self._build_batch(row_tasks, [prefix] * len(row_tasks))
        hidden = self.decoder(tokens, batch._replace(frame_ranges=frame_ranges), self.caches)
        first_logits, last_logits = self.decoder.compute_logits(
            torch.stack([hidden[:, 0], hidden[:, -1]])
        )
        note_tokens = self.backend.copy_to_device(self.tokenizer.music_note_tokens)
        note_probs = last_logits.softmax(1)[:, note_tokens].sum(1)
        collect_language_probs = self._start_language_probs(first_logits)

        def collect_results() -> list[list[RangeResult]]:
            rows = map(RangeResult, collect_language_probs(), note_probs.tolist())
            return [list(islice(rows, row_tasks.count(task))) for task in tasks]

        return collect_results

    def _start_language_probs(self, logits: Tensor) -> Collector[list[dict[str, float]]]:
        """Return a function that gives each row's language probabilities from its `logits`."""
        if not self.tokenizer.is_multilingual:
            return lambda: [{"en": 1.0} for _ in logits]
        tokens = self.tokenizer.language_tokens
        probs = logits[:, self.backend.copy_to_device(list(tokens.values()))].softmax(1)
        return lambda: [dict(zip(tokens, row, strict=True)) for row in probs.tolist()]

    def _start_attention(self, tasks: list[_ActiveTask]) -> Collector[list[Tensor]]:
        tokens, batch = self._build_batch(tasks, [task.request.tokens for task in tasks])
        scores = self.decoder.compute_attention_scores(
            tokens, batch, self.caches, self.alignment_heads
        )
        attentions = []
        for heads, task in zip(scores, tasks, strict=True):
            heads = heads[:, : len(task.request.tokens), : task.request.frame_count].softmax(2)
            attention = _select_sharpest_heads(heads).mean(0)
            attentions.append(self.backend.apply_median_filter(attention))
        return lambda: attentions

    def _start_dtw(self, tasks: list[_ActiveTask]) -> Collector[list[np.ndarray]]:
        paths = self.backend.compute_dtw_paths([task.request for task in tasks])
        return lambda: paths

    def _build_batch(
        self, tasks: list[_ActiveTask], sequences: list[Any]
    ) -> tuple[Tensor, BatchIndices]:
        tokens = self.backend.copy_to_device(pad_rows(sequences, self.tokenizer.end_of_text))
        slots = self.backend.copy_to_device([task.slot for task in tasks])
        positions = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        return tokens, BatchIndices(slots, beam_indices=None, positions=positions)


def _select_sharpest_heads(heads: Tensor) -> Tensor:
    """Return the MAX_ALIGNMENT_HEADS heads with the largest sum of row and column L2 norms.

    `heads` has shape (head, token, frame). Larger norms mean more concentrated attention.
    """
    if len(heads) <= MAX_ALIGNMENT_HEADS:
        return heads
    squares = heads.square()
    sharpness = squares.sum(1).sqrt().sum(1) + squares.sum(2).sqrt().sum(1)
    return heads[sharpness.topk(MAX_ALIGNMENT_HEADS).indices]


def _filter_tasks(active_tasks: list[_ActiveTask], request_type: type) -> list[_ActiveTask]:
    return [task for task in active_tasks if isinstance(task.request, request_type)]


def _resume_tasks(
    responses: Responses, active_tasks: list[_ActiveTask], free_slots: list[int]
) -> Iterator[tuple[Any, Any]]:
    """Send each response to its task, and yield (key, result) for the tasks that finish."""
    for task, response in responses:
        try:
            with torch.no_grad():
                task.request = task.generator.send(response)
        except StopIteration as stop:
            active_tasks.remove(task)
            free_slots.insert(0, task.slot)
            yield task.key, stop.value
