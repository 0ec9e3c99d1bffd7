"""`subtool models`, with the real huggingface_hub client and a mock hub on localhost."""

import hashlib
import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from subtool.cli.app import run_command
from subtool.whisper.store import (
    SEGMENTATION_FILENAME,
    SEGMENTATION_REPOSITORY,
    ensure_model,
    ensure_required_models,
)

COMMIT_HASH = "a" * 40
CONFIG = {
    "model_type": "whisper",
    "d_model": 64,
    "encoder_attention_heads": 1,
    "decoder_attention_heads": 1,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "num_mel_bins": 80,
    "vocab_size": 51865,
}
CONFIG_FILES = {"config.json": json.dumps(CONFIG).encode(), "tokenizer.json": b"{}"}
SHARDS = {f"model-0000{n}-of-00002.safetensors": bytes([n]) * 1_000_000 for n in (1, 2)}
SHARD_INDEX = json.dumps({"weight_map": {name: name for name in SHARDS}}).encode()
REPOSITORIES = {
    "openai/whisper-base": CONFIG_FILES
    | {"model.safetensors": bytes(3_000_000), "model.bin": b"x"},
    "someone/sharded": CONFIG_FILES | SHARDS | {"model.safetensors.index.json": SHARD_INDEX},
    SEGMENTATION_REPOSITORY: {SEGMENTATION_FILENAME: b"x"},
    "someone/deep": CONFIG_FILES
    | {
        "config.json": json.dumps(CONFIG | {"encoder_layers": 32}).encode(),
        "model.safetensors": b"x",
    },
    "someone/pickled": CONFIG_FILES | {"pytorch_model.bin": b"x"},
    "someone/bert": CONFIG_FILES
    | {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"x"},
}


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers["User-Agent"]))
        path = self.path.split("?")[0].removeprefix("/api/models")
        repository = "/".join(path.split("/")[1:3])
        files = REPOSITORIES.get(repository, {})
        entries = [
            {"type": "file", "path": name, "rfilename": name, "size": len(data), "oid": COMMIT_HASH}
            for name, data in files.items()
        ]
        info = {"id": repository, "sha": COMMIT_HASH, "siblings": entries}
        listing = json.dumps(entries if "/tree/" in path else info).encode()
        body = files[path.split("/", 5)[5]] if "/resolve/" in path else listing
        self.send_response(200 if files else 404)
        self.send_header("X-Error-Code", "" if files else "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT_HASH)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def set_hub_endpoint(monkeypatch, port):
    endpoint = f"http://127.0.0.1:{port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


def simulate_network_failure(monkeypatch):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        set_hub_endpoint(monkeypatch, unused_socket.getsockname()[1])


@pytest.fixture(autouse=True)
def mock_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", constants.DEFAULT_DOWNLOAD_TIMEOUT)
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        set_hub_endpoint(monkeypatch, server.server_port)
        yield server
        server.shutdown()


def list_downloaded_sizes(capsys):
    """Run `subtool models`, and return the printed size of each downloaded model by name."""
    capsys.readouterr()
    assert run_command(["models"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    return {row[0]: " ".join(row[1:3]) for row in rows if row[3] == "yes"}


def test_model_list_reflects_downloads_and_removals(capsys, monkeypatch, tmp_path):
    assert list_downloaded_sizes(capsys) == {}
    assert run_command(["models", "download", "base", "someone/sharded"]) == 0
    assert capsys.readouterr().err == ""
    simulate_network_failure(monkeypatch)
    assert list_downloaded_sizes(capsys) == {"base": "3 MB", "someone/sharded": "2 MB"}
    assert {path.name for path in ensure_model("base").iterdir()} == {
        *CONFIG_FILES,
        "model.safetensors",
    }
    assert run_command(["models", "remove", "openai/whisper-base"]) == 0
    assert list_downloaded_sizes(capsys) == {"someone/sharded": "2 MB"}
    assert not list((tmp_path / "hub").glob("models--openai*"))
    assert run_command(["models", "remove", "base"]) == 1


def test_download_reports_progress_and_sends_no_telemetry(mock_hub):
    fractions = []
    ensure_model("someone/sharded", fractions.append)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert any(0.4 < share < 0.6 for share in fractions)
    assert all(
        "someone/sharded" in path and "torch" not in user_agent
        for _, path, user_agent in mock_hub.requests
    )


def test_concurrent_calls_download_weights_once(mock_hub):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(ensure_model, ["base", "base"])
    assert first == second and (first / "model.safetensors").stat().st_size == 3_000_000
    requested_paths = [path for method, path, _ in mock_hub.requests if method == "GET"]
    assert sum(path.endswith(".safetensors") for path in requested_paths) == 1


def test_incomplete_download_is_resumed(capsys):
    shard = ensure_model("someone/sharded") / min(SHARDS)
    shard.resolve().unlink()
    assert list_downloaded_sizes(capsys) == {}
    assert (
        ensure_model("someone/sharded") == shard.parent and shard.read_bytes() == SHARDS[shard.name]
    )


def test_cached_snapshot_is_selected_by_ref_not_mtime(monkeypatch):
    snapshot = ensure_model("base")
    shutil.copytree(snapshot, snapshot.with_name("b" * 40)).touch()
    simulate_network_failure(monkeypatch)
    assert ensure_model("base") == snapshot


def test_corrupt_model_can_be_removed(tmp_path):
    (ensure_model("someone/sharded") / "config.json").write_text("{")
    (tmp_path / "hub/models--someone--sharded/refs/main").write_text("")
    assert run_command(["models", "remove", "someone/sharded"]) == 0
    assert not list((tmp_path / "hub").glob("models--*"))


def test_network_failure_prints_one_error_line(capsys, monkeypatch):
    simulate_network_failure(monkeypatch)
    assert run_command(["models", "download", "base"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "base" in line and "network" in line


def test_download_includes_all_that_transcription_needs_offline(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**12)  # too large for a socket
    assert run_command(["models", "download", "someone/deep"]) == 0
    simulate_network_failure(monkeypatch)
    assert ensure_required_models("someone/deep", print).is_dir()
    assert set(list_downloaded_sizes(capsys)) == {"base", "someone/deep"}
    assert list((tmp_path / "hub").glob(f"*/snapshots/*/{SEGMENTATION_FILENAME}"))


def test_unwritable_cache_error_names_directory(capsys, tmp_path):
    (tmp_path / "hub").touch()
    assert run_command(["models", "download", "base"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f"into {tmp_path / 'hub'}" in line


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("someone/pickled", "no safetensors weights"),
        ("someone/bert", "not a Whisper model"),
        ("someone/nothing", "no model or directory is named"),
    ],
)
def test_unsupported_repository_is_rejected_before_downloading_weights(
    capsys, mock_hub, name, message
):
    assert run_command(["models", "download", name]) == 2
    assert message in capsys.readouterr().err
    assert not any(path.endswith((".bin", ".safetensors")) for _, path, _ in mock_hub.requests)


def test_remove_rejects_non_whisper_models_and_local_directories(tmp_path):
    bert_snapshot = tmp_path / "hub/models--someone--bert/snapshots" / COMMIT_HASH
    bert_snapshot.mkdir(parents=True)
    (bert_snapshot / "config.json").write_text('{"model_type": "bert"}')
    assert run_command(["models", "remove", "someone/bert"]) == 2
    assert run_command(["models", "remove", str(bert_snapshot)]) == 2
    assert (bert_snapshot / "config.json").exists()
