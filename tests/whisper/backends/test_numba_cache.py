import os
import shutil
import subprocess
import sys

import pytest

from subtool.whisper.backends import numba_cache, simd

KERNEL_SOURCE = """
from constants import OFFSET
from numba_cache import create_jit_decorator

@create_jit_decorator()
def add_offset(value):
    return value + OFFSET

print(add_offset(1), len(add_offset.stats.cache_hits))
"""


def test_changing_an_imported_file_invalidates_cached_kernel(tmp_path):
    def run_kernel(offset):
        (tmp_path / "constants.py").write_text(f"OFFSET = {offset}")
        output = subprocess.check_output([sys.executable, "-B", tmp_path / "kernel.py"], text=True)
        return tuple(map(int, output.split()))

    shutil.copy(numba_cache.__file__, tmp_path)
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)
    assert [run_kernel(10), run_kernel(10), run_kernel(20)] == [(11, 0), (11, 1), (21, 0)]


@pytest.mark.skipif(not simd.HAS_AVX2, reason="needs x86 with AVX2")
def test_freshly_compiled_and_cached_kernels_give_identical_output(english_clip, tmp_path):
    def transcribe_clip(name):
        script = "import sys, subtool; subtool.make(sys.argv[1], model='tiny', output=sys.argv[2])"
        output = tmp_path / name / "words.json"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        subprocess.check_call([sys.executable, "-c", script, english_clip, output], env=environment)
        return output.read_text()

    assert transcribe_clip("compiled") == transcribe_clip("cached")
