"""Loading legacy, fine-tuned, corrupt and non-Whisper checkpoints, and selecting models."""

import json
import shutil

import pytest
import torch
from huggingface_hub import constants
from msgspec.structs import replace
from safetensors.torch import load_file, save_file

from subtool.errors import SubtoolError, UsageError
from subtool.whisper.catalog import select_model
from subtool.whisper.checkpoint import EMBEDDING_WEIGHT_NAME, OUTPUT_WEIGHT_NAME, Checkpoint
from subtool.whisper.store import ensure_model
from subtool.whisper.tokenizer import Tokenizer

TENSOR_NAME = "model.encoder.layers.1.fc1.weight"


@pytest.fixture
def model_directory(random_model_directory, tmp_path):
    return shutil.copytree(random_model_directory, tmp_path / "custom")


def truncate_file(name, byte_count):
    return lambda model_directory: (model_directory / name).write_bytes(
        (model_directory / name).read_bytes()[:byte_count]
    )


def overwrite_file(name, text):
    return lambda model_directory: (model_directory / name).write_text(text)


def delete_file(name):
    return lambda model_directory: (model_directory / name).unlink()


def update_config(**overrides):
    def rewrite_config(model_directory):
        path = model_directory / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | overrides))

    return rewrite_config


def replace_in_tokenizer(old, new):
    def rewrite_tokenizer(model_directory):
        path = model_directory / "tokenizer.json"
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))

    return rewrite_tokenizer


def modify_tensors(change):
    def rewrite_weights(model_directory):
        tensors = load_file(model_directory / "model.safetensors")
        change(tensors)
        save_file(tensors, model_directory / "changed")
        (model_directory / "changed").replace(model_directory / "model.safetensors")

    return rewrite_weights


def write_invalid_index(model_directory):
    (model_directory / "model.safetensors").unlink()
    (model_directory / "model.safetensors.index.json").write_text('{"weight_map": [')


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (truncate_file("model.safetensors", 5_000_000), "model.safetensors"),
        (truncate_file("model.safetensors", 0), "model.safetensors"),
        (overwrite_file("model.safetensors", "version https://git-lfs"), "model.safetensors"),
        (delete_file("model.safetensors"), "model.safetensors: No such file"),
        (write_invalid_index, "model.safetensors.index.json"),
        (truncate_file("config.json", 40), "config.json"),
        (overwrite_file("config.json", "[]"), "config.json"),
        (overwrite_file("config.json", '{"model_type": "bert"}'), "model_type is bert"),
        (update_config(decoder_attention_heads=2), "head_count is 64 / 2; expected 64"),
        (update_config(activation_function="relu"), "activation_function"),
        (update_config(decoder_layers=0), "must be positive"),
        (update_config(encoder_layers=10**9), "layers.2.* is missing"),
        (update_config(num_mel_bins=80), "conv1.weight has shape"),
        (modify_tensors(lambda tensors: tensors.pop(TENSOR_NAME)), f"{TENSOR_NAME} is missing"),
        (
            modify_tensors(lambda tensors: tensors.update({TENSOR_NAME: tensors[TENSOR_NAME][:9]})),
            r"shape \(9, 64\); expected \(256",
        ),
        (
            modify_tensors(
                lambda tensors: tensors.update({TENSOR_NAME: tensors[TENSOR_NAME].to(torch.int8)})
            ),
            "is I8",
        ),
        (delete_file("tokenizer.json"), "tokenizer.json: No such file"),
        (truncate_file("tokenizer.json", 90_000), "tokenizer.json"),
        (replace_in_tokenizer("<|transcribe|>", "<|other|>"), "transcribe.* is missing"),
        (replace_in_tokenizer("Ġ", "▁"), "not Whisper's"),
        (
            overwrite_file("generation_config.json", '{"alignment_heads": 3}'),
            "generation_config.json",
        ),
    ],
)
def test_corrupt_checkpoint_raises_single_line_error_with_cause(
    model_directory, reference_engine_loader, corrupt, cause
):
    corrupt(model_directory)
    with pytest.raises(SubtoolError, match=cause) as raised:
        reference_engine_loader(model_directory)
    assert str(raised.value).startswith(str(model_directory))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "corrupt",
    [truncate_file("model.safetensors", 999), truncate_file("config.json", 0), write_invalid_index],
)
def test_corrupt_download_error_gives_remove_command(
    random_model_directory, tmp_path, monkeypatch, corrupt
):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--openai--whisper-base"
    corrupt(shutil.copytree(random_model_directory, repository / "snapshots/a"))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a")
    with pytest.raises(SubtoolError, match="`subtool models remove base`"):
        Checkpoint(ensure_model("base"))


def test_legacy_vocabulary_files_give_same_tokenizer(model_directory, reference_engine):
    vocabulary, special_tokens = Checkpoint(model_directory).read_vocabulary()
    special_tokens["<|iw|>"] = special_tokens.pop("<|he|>")
    vocabulary["<|endoftext|>"] = special_tokens.pop("<|endoftext|>")
    (model_directory / "tokenizer.json").unlink()
    (model_directory / "vocab.json").write_text(json.dumps(vocabulary))
    (model_directory / "added_tokens.json").write_text(json.dumps(special_tokens))
    legacy_tokenizer = Tokenizer(*Checkpoint(model_directory).read_vocabulary())
    assert legacy_tokenizer.language_tokens == reference_engine.tokenizer.language_tokens
    assert legacy_tokenizer.encode(" שלום, world") == reference_engine.tokenizer.encode(
        " שלום, world"
    )


def test_tied_embeddings_load_from_output_weight(model_directory, random_model):
    modify_tensors(
        lambda tensors: tensors.update({OUTPUT_WEIGHT_NAME: tensors.pop(EMBEDDING_WEIGHT_NAME)})
    )(model_directory)
    assert torch.equal(
        Checkpoint(model_directory)[EMBEDDING_WEIGHT_NAME], random_model.proj_out.weight
    )


def test_out_of_range_alignment_heads_are_ignored(model_directory, tiny_directory):
    shutil.copyfile(
        tiny_directory / "generation_config.json", model_directory / "generation_config.json"
    )
    assert Checkpoint(model_directory).select_alignment_heads() == [(0, 0)]


def test_medium_alignment_heads_are_replaced_by_sharpest(model_directory):
    generation_config = {
        "alignment_heads": [[13, 15], [15, 4], [15, 15], [16, 1], [20, 0], [23, 4]]
    }
    (model_directory / "generation_config.json").write_text(json.dumps(generation_config))
    checkpoint = Checkpoint(model_directory)
    checkpoint.dimensions = replace(
        checkpoint.dimensions, d_model=1024, head_count=16, decoder_layers=24
    )
    heads = checkpoint.select_alignment_heads()
    assert len(heads) == 10 and (15, 4) not in heads


def test_select_model_resolves_auto_aliases_and_directories(model_directory, monkeypatch):
    assert select_model("auto") == select_model("openai/whisper-large-v3-turbo") == "turbo"
    assert select_model("auto", translate=True) == "medium"
    assert select_model("auto", translate=True, is_gpu=True) == "large-v3"
    assert select_model("Large") == "large-v3"
    assert select_model("tiny.en", language="en-GB") == "tiny.en"
    assert select_model("someone/Whisper-Welsh") == "someone/Whisper-Welsh"
    monkeypatch.chdir(model_directory.parent)
    model_directory = model_directory.rename(model_directory.with_name("small"))
    assert select_model("small") == "small"
    assert ensure_model(select_model("./small")) == model_directory


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("turbo", {"translate": True}, "cannot translate"),
        ("base.en", {"translate": True}, "cannot translate"),
        ("custom", {"translate": True}, "cannot translate"),
        ("tiny.en", {"language": "de"}, "only English"),
        ("smal", {}, "did you mean small"),
        ("../gone", {}, "no model or directory"),
        ("x" * 5000, {}, "no model or directory"),
        ("custom/model.safetensors", {}, "expected a directory"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_unknown_or_incapable_model_raises_usage_error(
    model_directory, monkeypatch, name, options, message
):
    monkeypatch.chdir(model_directory.parent)
    with pytest.raises(UsageError, match=message):
        select_model(name, **options)
