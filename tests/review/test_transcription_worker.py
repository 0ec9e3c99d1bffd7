"""The worker's isolation from the editor, tested from a separate parent process."""

import asyncio
import subprocess
import sys

import pytest

from subtool.errors import SubtoolError
from subtool.preset import load_preset
from subtool.review.transcription_worker import TranscriptionWorker, WorkerRequest

KILLED_PARENT_SCRIPT = """
import asyncio, os, pathlib, signal, sys
from subtool.preset import load_preset
from subtool.review.transcription_worker import TranscriptionWorker, WorkerRequest

worker = TranscriptionWorker(pathlib.Path(sys.argv[1]), 1)
result = asyncio.run(worker.run_request(WorkerRequest(load_preset())))
print(bool(result.speech), "torch" in sys.modules, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_worker_is_silent_ignores_current_directory_and_exits_with_parent(italian_copy, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported from the current directory')")
    command = [sys.executable, "-c", f"import sys; del sys.path[0]{KILLED_PARENT_SCRIPT}"]
    # The resource tracker holds the output pipes until the worker exits, so this waits for both.
    result = subprocess.run(
        [*command, italian_copy], cwd=tmp_path, capture_output=True, text=True, timeout=90
    )
    assert (result.stdout, result.stderr) == ("True False\n", "")


def test_worker_reports_its_death_and_restarts(tmp_path):
    worker, request = TranscriptionWorker(tmp_path / "absent.mkv", 1), WorkerRequest(load_preset())

    async def run_scenario():
        asyncio.get_running_loop().call_soon(worker.close)
        with pytest.raises(SubtoolError, match="exited without a result"):
            await worker.run_request(request)
        with pytest.raises(SubtoolError, match=r"absent\.mkv"):
            await worker.run_request(request)
        worker.close()

    asyncio.run(run_scenario())
