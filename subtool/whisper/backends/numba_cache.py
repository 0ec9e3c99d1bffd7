"""A numba disk cache that is invalidated by a change to any kernel source."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba as nb

SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def create_jit_decorator(**options: Any) -> Callable[[Any], Any]:
    """Return a `numba.njit(cache=True, **options)` decorator keyed by this package's source hash.

    numba hashes only the file that defines a function, but a kernel also contains functions and
    constants from the other files of this package. Cache files are named by `__qualname__`.
    """

    def compile_function(function: Any) -> Any:
        function.__qualname__ += f"_{SOURCE_DIGEST}"
        return nb.njit(cache=True, **options)(function)

    return compile_function
