"""Fakes that run the logic of the GPU backends on the CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from subtool.whisper.backends.cuda import CudaBackend
from subtool.whisper.backends.cuda_graphs import GraphedStep
from subtool.whisper.backends.static import StaticBackend


class FakeCudaBackend(StaticBackend):
    """The static backend with the CUDA backend's scheduling parameters."""

    is_asynchronous = CudaBackend.is_asynchronous
    max_encoder_batch_size = CudaBackend.max_encoder_batch_size
    steps_between_checks = 3

    def __init__(self, device="cpu", dtype=torch.float32, free_bytes=10**10):
        super().__init__(torch.device(device), dtype)
        self.free_bytes = free_bytes

    def get_free_bytes(self):
        return self.free_bytes

    get_step_batch_size = CudaBackend.get_step_batch_size


class FakeGraphBackend(FakeCudaBackend):
    def wrap_step(self, step):
        self.graphed_step = GraphedStep(step)
        return self.graphed_step


class OperationRecorder(TorchDispatchMode):
    """Records each torch operation with its arguments and results."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.calls.append((operation, arguments, options, operation(*arguments, **options or {})))
        return self.calls[-1][-1]


class FakeCudaGraph(OperationRecorder):
    """Emulates a CUDA graph: capture mutates no tensor, and replay skips the step's Python code."""

    def capture_begin(self, pool, capture_error_mode):
        self.overwritten = []
        self.__enter__()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation._schema.is_mutable:
            self.overwritten.append((arguments[0], arguments[0].clone()))
        return super().__torch_dispatch__(operation, types, arguments, options)

    def capture_end(self):
        self.__exit__(None, None, None)
        while self.overwritten:
            tensor, original = self.overwritten.pop()
            tensor.copy_(original)

    def replay(self):
        replayed_tensors = {}
        for operation, *inputs, results in self.calls:
            arguments, options = tree_map(
                lambda value: replayed_tensors.get(id(value), value), inputs
            )
            new_results = tree_leaves(operation(*arguments, **options or {}))
            replayed_tensors.update(zip(map(id, tree_leaves(results)), new_results, strict=True))
