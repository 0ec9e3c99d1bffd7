"""A batched decoding loop for greedy search, sampling and beam search.

A slot is an index into the cross-attention cache, and holds one request for one audio window.
Each slot has `width` rows of search state, one per hypothesis. All of the search state is in
fixed-size tensors that a step updates in place, so a GPU can replay steps without synchronizing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from subtool.whisper.backends.reference import MAX_TEXT_TOKENS, BatchIndices
from subtool.whisper.logit_filters import LogitFilter
from subtool.whisper.model import Caches, Decoder
from subtool.whisper.search_tree import Branch, find_branches
from subtool.whisper.tokenizer import Tokenizer

MAX_NEW_TOKENS = MAX_TEXT_TOKENS // 2
# A beam is pruned when its log-probability is this far below the best, so that extra beams are
# computed only where the model is uncertain. A guess.
BEAM_PRUNING_MARGIN = 2.5
# A beam is also pruned when it ends in the same tokens as a better one, allowing for a lag.
RECOMBINATION_SUFFIX_TOKENS = 3  # a guess
MAX_RECOMBINATION_LAG_TOKENS = 3  # a guess


@dataclass(frozen=True)
class DecodeRequest:
    """A request to generate the tokens after `prefix`.

    `width` is the beam size at temperature 0, and the number of samples at higher temperatures.
    """

    prefix: Sequence[int]
    temperature: float = 0.0
    width: int = 1
    patience: float = 1.0
    length_penalty: float = 1.0
    seed: int = 0
    max_new_tokens: int = MAX_NEW_TOKENS

    @property
    def max_length(self) -> int:
        """The token count, including the prefix, at which a hypothesis is truncated."""
        return min(len(self.prefix) + min(self.max_new_tokens, MAX_NEW_TOKENS), MAX_TEXT_TOKENS - 1)

    @property
    def initial_row_count(self) -> int:
        """The initial hypothesis count: `width` when sampling, and 1 for beam search."""
        return self.width if self.temperature else 1

    @property
    def required_finished_count(self) -> int:
        return max(1, round(self.width * (1 if self.temperature else self.patience)))


@dataclass(frozen=True)
class DecodeResult:
    """The generated tokens, without the prefix. The last is end-of-text unless truncated."""

    tokens: list[int]
    logprobs: list[float]
    branches: Sequence[Branch] = ()

    @property
    def mean_logprob(self) -> float:
        return sum(self.logprobs) / len(self.logprobs)


def pad_rows(
    rows: Sequence[Sequence[float]], fill_value: float, length: int = 0
) -> list[list[float]]:
    """Pad each row with `fill_value` to `length`, by default the length of the longest row."""
    length = length or max(map(len, rows))
    return [[*row, *[fill_value] * (length - len(row))] for row in rows]


class Candidates(NamedTuple):
    """One-token extensions of the hypotheses. Each field has shape (slot, candidate)."""

    parent_rows: Tensor
    tokens: Tensor
    logprobs: Tensor
    sum_logprobs: Tensor  # -inf for a pruned candidate

    def gather_columns(self, indices: Tensor) -> "Candidates":
        return Candidates(*(field.gather(1, indices) for field in self))

    def prune_candidates(self, mask: Tensor) -> "Candidates":
        return self._replace(sum_logprobs=self.sum_logprobs.masked_fill(mask, -math.inf))


class BatchedSearch:
    """Decodes one request per cache slot, with at most `width` hypotheses each."""

    def __init__(self, decoder: Decoder, tokenizer: Tokenizer, caches: Caches, width: int) -> None:
        self.decoder, self.caches = decoder, caches
        self.end_of_text, self.width = tokenizer.end_of_text, width
        self.backend = decoder.backend
        self.device = device = self.backend.device
        self.logit_filter = LogitFilter(tokenizer, device)
        slot_count, row_count = caches.slot_count, caches.slot_count * width

        def create_zeros(count: int, *size: int, dtype: torch.dtype = torch.long) -> Tensor:
            return torch.zeros(count, *size, dtype=dtype, device=device)

        # State per row. `beam_indices` gives the self-attention cache row of each token.
        self.tokens, self.beam_indices = create_zeros(2, row_count, MAX_TEXT_TOKENS)
        self.logprobs, self.uniform_samples = create_zeros(
            2, row_count, MAX_TEXT_TOKENS, dtype=torch.float32
        )
        # Each step's (token, parent, summed log-probability), which later steps do not reorder.
        self.tree = create_zeros(row_count, MAX_TEXT_TOKENS, 3, dtype=torch.float32)
        # -inf marks an inactive row.
        self.sum_logprobs = torch.full((row_count,), -math.inf, device=device)
        # State per slot: request parameters, current length and best finished hypothesis.
        self._integer_state = create_zeros(5, slot_count) + 1
        self._float_state = create_zeros(3, slot_count, dtype=torch.float32)
        self.prefix_lengths, self.lengths, self.max_lengths, self.widths, self.remaining_counts = (
            self._integer_state
        )
        self.temperatures, self.length_penalties, self.best_scores = self._float_state
        self.best_tokens = create_zeros(slot_count, MAX_TEXT_TOKENS)
        self.best_lengths = create_zeros(slot_count)
        self.best_logprobs = create_zeros(slot_count, MAX_TEXT_TOKENS, dtype=torch.float32)
        self.requests: dict[int, DecodeRequest] = {}
        self._pending_slots: list[int] = []
        self._length_bounds = [0] * slot_count  # upper bounds after the launched steps
        self._launched_slots: Tensor | None = None
        self._wrapped_step = self.backend.wrap_step(self.run_step)

    def add_request(self, slot: int, request: DecodeRequest) -> None:
        self.requests[slot] = request
        self._pending_slots.append(slot)
        self._length_bounds[slot] = len(request.prefix)

    def clear_requests(self) -> None:
        self.requests, self._pending_slots, self._launched_slots = {}, [], None
        self.sum_logprobs.fill_(-math.inf)

    def launch_steps(self) -> None:
        """Process the prefixes of new requests, then enqueue decoding steps without waiting."""
        backend, active_slots = self.backend, list(self.requests)
        while new_slots := self._pending_slots[: backend.encoder_batch_size]:
            self._prefill_slots(new_slots)
            del self._pending_slots[: len(new_slots)]
        idle_slots = [slot for slot in range(self.caches.slot_count) if slot not in self.requests]
        batch_size = backend.get_step_batch_size(len(active_slots))
        slots = backend.copy_to_device((active_slots + idle_slots)[:batch_size])
        is_sampling = any(request.temperature for request in self.requests.values())
        step_count, bounds = backend.steps_between_checks, self._length_bounds
        for slot, request in self.requests.items():
            bounds[slot] = min(bounds[slot] + step_count, request.max_length)
        attention_length = backend.get_attention_length(max(bounds[slot] for slot in active_slots))
        for _ in range(step_count):
            self._wrapped_step(slots, is_sampling, attention_length)
        self._launched_slots = slots[: len(active_slots)]

    def collect_results(self) -> dict[int, DecodeResult]:
        """Return {slot: result} for the requests that have finished, and remove those requests.

        Waits for the steps enqueued by `launch_steps`, calling that method first if there are none.
        """
        if self._launched_slots is None:
            self.launch_steps()
        slots, self._launched_slots = self._launched_slots, None
        assert slots is not None
        finished = slots[self.sum_logprobs[self._get_rows(slots)].amax(1) == -math.inf]
        if not len(finished):
            return {}
        best_state = self.best_lengths, self.best_tokens, self.best_logprobs
        lengths, tokens, logprobs = (best[finished].tolist() for best in best_state)
        trees, results = self.tree[self._get_rows(finished)].cpu().transpose(1, 2), {}
        for index, slot in enumerate(finished.tolist()):
            generated = slice(len(self.requests.pop(slot).prefix), lengths[index])
            best = tokens[index][generated], logprobs[index][generated]
            branches = find_branches(trees[index, generated].tolist(), *best)
            results[slot] = DecodeResult(*best, branches)
        return results

    def _prefill_slots(self, new_slots: list[int]) -> None:
        """Reset the search state of `new_slots`, and run the decoder on each request's prefix."""
        copy_to_device = self.backend.copy_to_device
        requests = [self.requests[slot] for slot in new_slots]
        slots = copy_to_device(new_slots)
        prefixes = copy_to_device(pad_rows([each.prefix for each in requests], self.end_of_text))
        rows = self._get_rows(slots)
        self.tokens[rows, : prefixes.shape[1]] = prefixes[:, None]
        self.beam_indices[rows] = rows[:, :1, None]
        self.logprobs.index_fill_(0, rows.flatten(), 0.0)
        initial_sums = [[0.0] * request.initial_row_count for request in requests]
        self.sum_logprobs[rows] = copy_to_device(pad_rows(initial_sums, -math.inf, self.width))
        integer_state = [
            [len(each.prefix)] * 2 + [each.max_length, each.width, each.required_finished_count]
            for each in requests
        ]
        self._integer_state[:, slots] = copy_to_device(integer_state).T
        float_state = [(each.temperature, each.length_penalty, -math.inf) for each in requests]
        self._float_state[:, slots] = copy_to_device(float_state).T
        for slot_rows, request in zip(rows, requests, strict=True):
            if request.temperature:
                generator = torch.Generator().manual_seed(request.seed)
                uniform_samples = torch.rand(request.width, MAX_TEXT_TOKENS, generator=generator)
                self.uniform_samples[slot_rows[: request.width]] = copy_to_device(uniform_samples)
        # The first step processes the last prefix token. Later steps overwrite the cache entries
        # that the padding writes.
        if prefill_length := prefixes.shape[1] - 1:
            positions = torch.arange(prefill_length, device=self.device).expand(len(slots), -1)
            batch = BatchIndices(slots, self.beam_indices[rows[:, 0]], positions)
            self.decoder(prefixes[:, :prefill_length], batch, self.caches)

    def run_step(
        self, slots: Tensor, is_sampling: bool, attention_length: int = MAX_TEXT_TOKENS
    ) -> None:
        """Extend by one token each active hypothesis of the requests in `slots`."""
        candidates = self._generate_candidates(slots, is_sampling, attention_length)
        candidates = self._prune_candidates(slots, candidates)
        is_at_max_length = self.lengths[slots] + 1 >= self.max_lengths[slots]
        is_finished = (candidates.tokens == self.end_of_text) | is_at_max_length[:, None]
        self._record_finished_hypotheses(slots, candidates.prune_candidates(~is_finished))
        is_stopped = is_finished | (self.remaining_counts[slots] <= 0)[:, None]
        self._update_hypotheses(slots, candidates.prune_candidates(is_stopped))

    def _get_rows(self, slots: Tensor) -> Tensor:
        return slots[:, None] * self.width + torch.arange(self.width, device=self.device)

    def _generate_candidates(
        self, slots: Tensor, is_sampling: bool, attention_length: int
    ) -> Candidates:
        """Return the next-token candidates of each hypothesis: the top `width`, or one sample."""
        all_rows, has_fixed_shapes = self._get_rows(slots).flatten(), self.backend.has_fixed_shapes
        selection: slice | Tensor = slice(None)
        if not has_fixed_shapes:
            selection = (self.sum_logprobs[all_rows] > -math.inf).nonzero()[:, 0]
        rows = all_rows[selection]
        row_slots, history = rows // self.width, self.tokens[rows]
        lengths = self.lengths[row_slots]
        self.beam_indices[rows, lengths - 1] = rows
        cache_slots, positions = slots if has_fixed_shapes else row_slots, lengths[:, None] - 1
        batch = BatchIndices(cache_slots, self.beam_indices[rows], positions, attention_length)
        hidden = self.decoder(history.gather(1, positions), batch, self.caches)
        logits = self.decoder.compute_logits(hidden)[:, 0]
        logprobs = self.logit_filter(logits, history, self.prefix_lengths[row_slots], lengths)
        token_logprobs, tokens = logprobs.topk(self.width)
        if is_sampling:
            temperatures = self.temperatures[row_slots, None]
            cdf = (logprobs / temperatures.clamp(min=1e-3)).softmax(1).cumsum(1)
            thresholds = (1 - self.uniform_samples[rows, lengths, None]) * cdf[:, -1:]
            sampled_tokens = torch.searchsorted(cdf, thresholds).clamp(max=cdf.shape[1] - 1)
            tokens = torch.where(temperatures > 0, sampled_tokens, tokens)
            is_unused = (temperatures > 0) & (torch.arange(self.width, device=self.device) > 0)
            token_logprobs = logprobs.gather(1, tokens).masked_fill(is_unused, -math.inf)
        parent_rows = all_rows[:, None].expand(-1, self.width)
        all_tokens = torch.zeros_like(parent_rows)
        all_logprobs = token_logprobs.new_zeros(parent_rows.shape)
        all_tokens[selection], all_logprobs[selection] = tokens, token_logprobs
        sums = self.sum_logprobs[parent_rows]
        sums = torch.where(sums > -math.inf, sums + all_logprobs, sums)
        fields = parent_rows, all_tokens, all_logprobs, sums
        return Candidates(*(field.reshape(len(slots), -1) for field in fields))

    def _prune_candidates(self, slots: Tensor, candidates: Candidates) -> Candidates:
        """Sort `candidates` best first, and prune those beyond the request's `width`.

        Beam search first prunes duplicates and those over BEAM_PRUNING_MARGIN below the best.
        """
        indices = candidates.sum_logprobs.argsort(dim=1, descending=True, stable=True)
        ranked = candidates.gather_columns(indices)
        is_below_margin = ranked.sum_logprobs < ranked.sum_logprobs[:, :1] - BEAM_PRUNING_MARGIN
        is_beam_search = self.temperatures[slots, None] == 0
        is_pruned = (
            is_below_margin | self._find_duplicate_candidates(slots, ranked)
        ) & is_beam_search
        is_pruned |= (~is_pruned).cumsum(1) > self.widths[slots, None]
        return ranked.prune_candidates(is_pruned)

    def _find_duplicate_candidates(self, slots: Tensor, ranked: Candidates) -> Tensor:
        """Return a mask of the `ranked` candidates whose last 3 tokens match a better one's.

        Up to MAX_RECOMBINATION_LAG_TOKENS trailing tokens of either candidate may be ignored.
        """
        token_count = RECOMBINATION_SUFFIX_TOKENS + MAX_RECOMBINATION_LAG_TOKENS
        offsets = torch.arange(1, token_count, device=self.device)
        positions = (self.lengths[slots, None, None] - offsets).clamp(min=0)
        history_indices = ranked.parent_rows[..., None], positions
        # Newest first: the tokens, and the summed log-probability at each lag.
        tokens = torch.cat([ranked.tokens[..., None], self.tokens[history_indices]], 2)
        logprobs = torch.cat([ranked.logprobs[..., None], self.logprobs[history_indices]], 2)
        logprobs = logprobs[..., :MAX_RECOMBINATION_LAG_TOKENS]
        sum_logprobs = ranked.sum_logprobs[..., None] - F.pad(logprobs.cumsum(2), (1, 0))
        suffixes = tokens.unfold(2, RECOMBINATION_SUFFIX_TOKENS, 1)
        # Shape (slot, candidate, other candidate, lag).
        has_same_suffix = (suffixes[:, :, None, :1] == suffixes[:, None]).all(4)
        is_worse = sum_logprobs[:, :, None, :1] <= sum_logprobs[:, None]
        is_dominated = (has_same_suffix & is_worse).any(3) | (has_same_suffix & ~is_worse).any(3).mT
        return is_dominated.tril(-1).any(2)

    def _record_finished_hypotheses(self, slots: Tensor, finished: Candidates) -> None:
        """Count the `finished` candidates; store each slot's best by length-normalized score."""
        self.remaining_counts[slots] -= (finished.sum_logprobs > -math.inf).sum(1)
        top = finished.gather_columns(finished.sum_logprobs.argmax(1, keepdim=True))
        lengths = self.lengths[slots]
        generated_counts = lengths + 1 - self.prefix_lengths[slots]
        scores = top.sum_logprobs[:, 0] / generated_counts ** self.length_penalties[slots]
        is_better = scores > self.best_scores[slots]
        tokens, logprobs = self._append_tokens(top, lengths)
        for state, new_value in (
            (self.best_scores[:, None], scores[:, None]),
            (self.best_lengths[:, None], lengths[:, None] + 1),
            (self.best_tokens, tokens[:, 0]),
            (self.best_logprobs, logprobs[:, 0]),
        ):
            state[slots] = torch.where(is_better[:, None], new_value, state[slots])

    def _update_hypotheses(self, slots: Tensor, unfinished: Candidates) -> None:
        """Replace each slot's hypotheses with the best `self.width` candidates in `unfinished`."""
        indices = unfinished.sum_logprobs.argsort(dim=1, descending=True, stable=True)
        survivors = unfinished.gather_columns(indices[:, : self.width])
        rows = self._get_rows(slots)
        lengths = self.lengths[slots]
        self.tokens[rows], self.logprobs[rows] = self._append_tokens(survivors, lengths)
        self.beam_indices[rows] = self.beam_indices[survivors.parent_rows]
        self.sum_logprobs[rows] = survivors.sum_logprobs
        nodes = survivors.tokens, survivors.parent_rows % self.width, survivors.sum_logprobs
        self.tree[rows, lengths[:, None]] = torch.stack(nodes, 2)
        self.lengths[slots] = lengths + (survivors.sum_logprobs[:, 0] > -math.inf)

    def _append_tokens(self, candidates: Candidates, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return (tokens, logprobs) of each candidate's hypothesis, extended at index `lengths`."""
        is_next = torch.arange(MAX_TEXT_TOKENS, device=self.device) == lengths[:, None, None]
        parent_rows, tokens, logprobs, _ = candidates
        return (
            torch.where(is_next, tokens[..., None], self.tokens[parent_rows]),
            torch.where(is_next, logprobs[..., None], self.logprobs[parent_rows]),
        )
