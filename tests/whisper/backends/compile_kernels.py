"""Compile the Triton kernels for the compute capability in argv[1], without a GPU."""

import sys
from functools import partialmethod
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from subtool.whisper.backends import triton_kernels
from subtool.whisper.backends.kernel_validation import build_sample_arguments


def compile_without_launch(kernel, launch, *arguments, grid, warmup):
    compiled = launch(kernel, *arguments, grid=grid, warmup=True)
    print(compiled.name, len(compiled.asm["cubin"]), compiled.metadata.shared)


if __name__ == "__main__":
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.run = partialmethod(compile_without_launch, triton.JITFunction.run)
    for name, arguments in build_sample_arguments(
        torch.device("cpu"), window_count=1, beam_count=1
    ).items():
        getattr(triton_kernels, name)(*arguments)
