import json
import os
import shutil
import subprocess
import sys

import pytest
from distributed import Client

from subtool.cli.app import run_command

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """A client of a local Dask scheduler, and the two worker processes by name."""

    def start_dask_process(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        command += ["--scheduler-file", tmp_path / "scheduler.json"]
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, cwd=tmp_path)

    scheduler = start_dask_process("scheduler", "--port", "0")
    options = ["--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
    workers = {
        name: start_dask_process("worker", "--name", name, *options) for name in ("one", "two")
    }
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
    finally:
        for process in (*workers.values(), scheduler):
            process.kill()
            process.wait()


def test_job_of_killed_worker_is_resumed_by_another_worker(
    cluster, tmp_path, english_clip, ffmpeg, capsys
):
    client, workers = cluster
    (library := tmp_path / "library").mkdir()
    shutil.copy(english_clip, library / "a short.opus")
    ffmpeg("-stream_loop 2 -i", english_clip, library / "b long.wav")
    command = ["batch", str(library), "--model", "tiny", "--json", "-o"]

    def install_crash_hook(marker_path):
        """Kill the first worker that journals a window ending after 40 s."""
        from subtool.speech.journal import Journal

        def append_then_kill(journal, request, result, append_result=Journal.append_result):
            append_result(journal, request, result)
            if request.window.owned_span[1] > 40_000 and not marker_path.exists():
                marker_path.touch()
                os.kill(os.getpid(), 9)

        Journal.append_result = append_then_kill

    client.run(install_crash_hook, tmp_path / "died")
    cluster_output = tmp_path / "shared"
    assert (
        run_command([*command, str(cluster_output), "--scheduler", client.scheduler.address]) == 0
    )
    assert [worker.poll() for worker in workers.values()].count(None) == 1
    assert json.loads(capsys.readouterr().out)["totals"] == {"made": 2}

    local_output = tmp_path / "local"
    assert run_command([*command, str(local_output)]) == 0
    assert sorted(os.listdir(cluster_output)) == sorted(os.listdir(local_output))  # noqa: PTH208
    for srt in local_output.glob("*.srt"):
        assert (cluster_output / srt.name).read_text() == srt.read_text()


def test_missing_dask_error_gives_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert run_command(["batch", str(tmp_path), "--scheduler", "never-used"]) == 2
    assert "pip install '.[cluster]'" in capsys.readouterr().err
