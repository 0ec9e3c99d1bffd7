"""Selecting the device, and the fastest backend that supports it."""

import logging
import re

import torch

from subtool.errors import UsageError
from subtool.whisper.backends import simd
from subtool.whisper.backends.cuda import CudaBackend
from subtool.whisper.backends.int8 import Int8Backend
from subtool.whisper.backends.reference import Backend
from subtool.whisper.backends.static import StaticBackend

log = logging.getLogger(__name__)


def select_device(name: str) -> torch.device:
    if name == "auto":
        default_gpu = torch.device("cuda")
        if _is_cuda_usable(default_gpu):
            return default_gpu
        if torch.cuda.device_count():
            log.warning("Using the CPU: %s.", _describe_cuda_failure(default_gpu))
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:[1-9]?[0-9])?", name):
        raise UsageError(f"unknown device {name}: use auto, cpu, cuda, cuda:N or mps")
    device = torch.device(name)
    if device.type == "cuda" and not _is_cuda_usable(device):
        raise UsageError(f"device {name} is not available: {_describe_cuda_failure(device)}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise UsageError("device mps is not available: it requires a Mac with Apple silicon")
    return device


def _is_cuda_usable(device: torch.device) -> bool:
    """Return whether a test kernel runs. A listed GPU may be out of memory, reserved or too old."""
    if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
        return False
    try:
        return bool(torch.ones(1, device=device).sum())
    except RuntimeError:
        return False


def _describe_cuda_failure(device: torch.device) -> str:
    if not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA support. Install a CUDA build, or use --device cpu"
    gpu_count = torch.cuda.device_count()
    if (device.index or 0) < gpu_count:
        return "the GPU is out of memory or reserved, or it or its driver is too old for this torch"
    return f"the last GPU is cuda:{gpu_count - 1}" if gpu_count else "torch finds no GPU"


def select_backend(device: torch.device, precision: str = "auto") -> Backend:
    dtype = torch.float32 if precision == "float32" else torch.float16
    if device.type == "cuda":
        return CudaBackend(device, dtype)
    if device.type == "mps":
        return StaticBackend(device, dtype)
    if precision == "float32":
        return Backend(device)
    backend = Int8Backend() if simd.HAS_AVX2 else Backend(device)
    backend.merges_tokens = True
    return backend
