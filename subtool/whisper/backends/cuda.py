"""The CUDA backend: a dedicated stream, CUDA graphs for decoding, and validated Triton kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from subtool.whisper.backends.cuda_graphs import GraphedStep
from subtool.whisper.backends.kernel_validation import select_kernels
from subtool.whisper.backends.static import MAX_SLOT_COUNT, StaticBackend

STEP_BATCH_SIZES = (4, 16, 32, 64, 96, MAX_SLOT_COUNT)  # each needs a graph capture; a guess
MIN_FLOAT16_CAPABILITY = (7, 0)  # float16 is faster than float32 from this compute capability
# Excludes cuDNN, which builds a plan for every new batch size and sequence length.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class CudaBackend(StaticBackend):
    """Runs the model on its own stream, so that tasks can use the GPU during a batch.

    Tensors are safe to pass in both directions: the model's stream waits for the tasks' stream
    before each batch, and the host waits for the model's stream before it returns responses.
    """

    is_asynchronous = True
    max_encoder_batch_size = 32  # a guess

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        index = torch.cuda.current_device() if device.index is None else device.index
        device = torch.device("cuda", index)
        is_float16_slow = torch.cuda.get_device_capability(device) < MIN_FLOAT16_CAPABILITY
        super().__init__(device, torch.float32 if is_float16_slow else dtype)
        self.stream = torch.cuda.Stream(device)
        if self.dtype == torch.float16:
            with self.use_device():
                self.kernels = select_kernels(device)

    @contextmanager
    def use_device(self) -> Iterator[None]:
        """Make the device and stream current. Triton and CUDA graphs ignore a tensor's device."""
        self.stream.wait_stream(torch.cuda.current_stream(self.device))
        with (
            torch.cuda.device(self.device),
            torch.cuda.stream(self.stream),
            sdpa_kernel(SDPA_BACKENDS),
        ):
            yield

    def synchronize_device(self) -> None:
        self.stream.synchronize()

    def copy_to_device(self, values: Any) -> Tensor:
        """Return `values` as a GPU tensor, copied via pinned memory so that the CPU never waits."""
        return torch.as_tensor(values).pin_memory().to(self.device, non_blocking=True)

    def get_free_bytes(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0]

    def halve_batch_size(self, failed_batch_size: int) -> None:
        super().halve_batch_size(failed_batch_size)
        torch.cuda.empty_cache()  # cuBLAS and cuFFT also allocate outside torch

    def get_step_batch_size(self, active_count: int) -> int:
        return next((size for size in STEP_BATCH_SIZES if size >= active_count), active_count)

    def wrap_step(self, step: Callable[..., None]) -> Callable[..., None]:
        return GraphedStep(step)
