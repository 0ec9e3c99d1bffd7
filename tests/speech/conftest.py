import pytest

from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.store import ensure_model
from subtool.whisper.tokenizer import Tokenizer


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer(*Checkpoint(ensure_model("tiny")).read_vocabulary())
