"""Shared fixtures: sample clips, an ffmpeg runner and isolated state directories."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import subtool

DATA_DIRECTORY = Path(__file__).parent / "data"
SAMPLES_DIRECTORY = Path(__file__).parent.parent / "samples"
# The cache directory is not isolated, because it holds the models and their compiled weights.
STATE_VARIABLES = (
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "WIN_PD_OVERRIDE_APPDATA",
)

# Triton reads this when it is first imported, which other libraries may do.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")
if "PYTEST_XDIST_WORKER" in os.environ:  # one core per worker
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def isolate_state(monkeypatch, directory):
    for variable in STATE_VARIABLES:
        monkeypatch.setenv(variable, str(directory / variable.lower()))


@pytest.fixture(scope="session", autouse=True)
def session_state_directory(tmp_path_factory):
    """Isolate the state directories for session- and module-scoped fixtures."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_state(monkeypatch, tmp_path_factory.mktemp("state"))
        yield


@pytest.fixture(autouse=True)
def isolated_state_directory(monkeypatch, tmp_path_factory):
    isolate_state(monkeypatch, tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def italian_clip():
    """32 s of 640x360 video at 25 fps, with speech from 4 to 31 s.

    Its shot changes are at 9.76, 16.28 and 20.64 s. Treat it as read-only: commands write to their
    input's directory, so pass them `italian_copy`.
    """
    return SAMPLES_DIRECTORY / "congratulations.mkv"


@pytest.fixture(scope="session")
def transcribed_directory(tmp_path_factory, english_clip):
    """A directory with a.opus, its project and its subtitles. Copy it before changing it."""
    directory = tmp_path_factory.mktemp("made")
    subtool.make(shutil.copy(english_clip, directory / "a.opus"), model="tiny")
    return directory


@pytest.fixture(scope="session")
def english_clip():
    """27 s of read English speech, audio only. Read-only; use `english_copy` for commands."""
    return DATA_DIRECTORY / "dashwood.opus"


@pytest.fixture(scope="session")
def english_text():
    return (DATA_DIRECTORY / "dashwood.txt").read_text(encoding="utf-8")


@pytest.fixture
def italian_copy(italian_clip, tmp_path):
    return Path(shutil.copy(italian_clip, tmp_path))


@pytest.fixture
def english_copy(english_clip, tmp_path):
    return Path(shutil.copy(english_clip, tmp_path))


@pytest.fixture(scope="session")
def ffmpeg():
    """A function that runs ffmpeg and returns stdout. It splits str arguments, but not Paths."""

    def run_ffmpeg(*arguments):
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
        for argument in arguments:
            command += [f"file:{argument}"] if isinstance(argument, Path) else argument.split()
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    return run_ffmpeg
