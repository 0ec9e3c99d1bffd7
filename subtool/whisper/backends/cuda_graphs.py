"""Replaying the decoding step as a CUDA graph: one launch instead of several hundred."""

import logging
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

log = logging.getLogger(__name__)


def capture_graph(function: Callable[[], Any], pool: Any = None) -> torch.cuda.CUDAGraph:
    """Return a CUDA graph of the GPU operations in `function`, without executing them.

    `function` must already have run once on the current stream, which must not be the default one.
    `torch.cuda.graph` is avoided because it empties the allocator caches that the encoder needs.
    """
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool=pool, capture_error_mode="thread_local")
    try:
        function()
    finally:
        graph.capture_end()
    return graph


class GraphedStep:
    """Replays `step`, capturing one graph per combination of slot count and other arguments.

    The graphs share one memory pool. That is safe in any replay order, because a step returns
    nothing: it writes all persistent state to the search's own tensors.
    """

    def __init__(self, step: Callable[..., None]) -> None:
        # A weak reference avoids a cycle, which the garbage collector might free during a capture.
        self._step = weakref.WeakMethod(step)
        self._pool = torch.cuda.graph_pool_handle()
        self._is_capture_supported = True
        self.graphs: dict[tuple[Hashable, ...], tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def __call__(self, slots: Tensor, *settings: Hashable) -> None:
        key = len(slots), *settings
        if entry := self.graphs.get(key):
            graph, graph_slots = entry
            graph_slots.copy_(slots)
            graph.replay()
            return
        step = self._step()
        assert step
        step(slots, *settings)  # the real step is the warm-up, so no state needs restoring
        if self._is_capture_supported:
            static_slots = slots.clone()
            try:
                graph = capture_graph(lambda: step(static_slots, *settings), self._pool)
            except RuntimeError as error:
                self._is_capture_supported = False
                self.graphs.clear()  # freeing a graph may also free the cuBLAS workspace
                log.warning(
                    "Decoding without CUDA graphs, which is slower: %s", summarize_error(error)
                )
            else:
                self.graphs[key] = graph, static_slots


def summarize_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
