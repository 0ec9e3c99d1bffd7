"""The GPU backends against the reference: on the CPU with fakes, and on a GPU if available."""

import gc
import re
import weakref
from importlib.resources import files

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from subtool.errors import SubtoolError
from subtool.media.audio import decode_audio
from subtool.media.probe import probe_media, select_audio_stream
from subtool.preset import Decoding
from subtool.speech.model_session import ModelSession
from subtool.speech.request import TranscriptionRequest
from subtool.whisper.backends.selection import select_backend, select_device
from subtool.whisper.backends.static import MAX_SLOT_COUNT
from subtool.whisper.catalog import ModelDimensions
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.dtw import CostMatrix
from subtool.whisper.engine import AttentionRequest, EncodeRequest, Engine, RangeRequest
from tests.whisper.backends.fakes import (
    FakeCudaBackend,
    FakeCudaGraph,
    FakeGraphBackend,
    OperationRecorder,
)

AUDIO_FRAME_COUNT = 60
# (prompt length, temperature, width, max_new_tokens). There are more windows than slots, and they
# finish at different steps.
WINDOW_SETTINGS = [
    (0, 0, 1, 4),
    (3, 0, 1, 7),
    (0, 0, 3, 8),
    (58, 0.7, 2, 7),
    (1, 0, 2, 2),
    (0, 0, 3, 5),
]


def process_window(tokenizer, samples, request):
    encoder_result = yield EncodeRequest(samples)
    range_results = yield RangeRequest([(0, 20), (20, AUDIO_FRAME_COUNT)][: request.width])
    decoded = yield request
    attention = yield AttentionRequest(
        [*tokenizer.build_prefix("en"), *decoded.tokens], AUDIO_FRAME_COUNT
    )
    is_optional = torch.arange(len(attention), device=attention.device) % 3 == 0
    path = yield CostMatrix(-attention, is_optional)
    return encoder_result, decoded, attention.cpu(), path, range_results


def process_windows(engine, samples):
    tokenizer, tasks = engine.tokenizer, []
    for index, (prompt_length, temperature, width, max_new_tokens) in enumerate(WINDOW_SETTINGS):
        prefix = tokenizer.build_prefix("en", prompt=range(300, 300 + prompt_length))
        request = DecodeRequest(
            prefix, temperature, width, seed=index, max_new_tokens=max_new_tokens
        )
        tasks.append((index, process_window(tokenizer, samples[index * 9000 :], request)))
    return [result for _, result in sorted(engine.run_tasks(iter(tasks)))]


def assert_results_match(results, expected):
    for actual, reference in zip(results, expected, strict=True):
        assert actual[0].language_probs == pytest.approx(reference[0].language_probs, abs=1e-4)
        assert actual[0].no_speech_prob == pytest.approx(reference[0].no_speech_prob, rel=1e-2)
        assert actual[1].tokens == reference[1].tokens
        assert actual[1].logprobs == pytest.approx(reference[1].logprobs, abs=1e-3)
        torch.testing.assert_close(actual[2], reference[2], atol=1e-4, rtol=1e-3)
        assert np.array_equal(actual[3], reference[3])
        assert [each[:2] for each in actual[1].branches] == [
            each[:2] for each in reference[1].branches
        ]
        for result, expected_result in zip(actual[4], reference[4], strict=True):
            assert result.language_probs == pytest.approx(expected_result.language_probs, abs=1e-4)
            assert result.music_note_prob == pytest.approx(expected_result.music_note_prob, 1e-2)


@pytest.fixture(scope="module")
def expected(reference_engine_loader, random_model_directory, english_samples):
    return process_windows(reference_engine_loader(random_model_directory), english_samples)


@pytest.fixture
def engine_loader(random_model_directory):
    return lambda backend, slot_count=5: Engine(
        Checkpoint(random_model_directory), backend, slot_count
    )


@pytest.fixture
def fake_cuda_graphs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", FakeCudaGraph)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)


@pytest.mark.parametrize(("slot_count", "is_asynchronous"), [(1, True), (3, False), (13, True)])
def test_static_backend_matches_reference(
    engine_loader, english_samples, expected, slot_count, is_asynchronous
):
    backend = FakeCudaBackend()
    backend.is_asynchronous = is_asynchronous
    assert_results_match(
        process_windows(engine_loader(backend, slot_count), english_samples), expected
    )


@pytest.mark.usefixtures("fake_cuda_graphs")
def test_graph_replay_matches_reference(engine_loader, english_samples, expected):
    engine = engine_loader(FakeGraphBackend())
    assert_results_match(process_windows(engine, english_samples), expected)
    graphs = engine.backend.graphed_step.graphs
    assert {size for size, _, _ in graphs} == {4, 5}
    assert {attention_length for _, _, attention_length in graphs} == {64, 128}
    assert {is_sampling for _, is_sampling, _ in graphs} == {False, True}


@pytest.mark.usefixtures("fake_cuda_graphs")
def test_failed_graph_capture_falls_back_to_eager_steps(
    engine_loader, english_samples, expected, monkeypatch, caplog
):
    def fail_capture(*arguments, **options):
        raise RuntimeError("not permitted when stream is capturing")

    monkeypatch.setattr(FakeCudaGraph, "capture_begin", fail_capture)
    assert_results_match(
        process_windows(engine_loader(FakeGraphBackend()), english_samples), expected
    )
    assert "without CUDA graphs" in caplog.text


@pytest.mark.usefixtures("fake_cuda_graphs")
def test_search_is_freed_without_garbage_collection(engine_loader):
    gc.disable()
    try:
        search = weakref.ref(engine_loader(FakeGraphBackend()).search)
        assert search() is None
    finally:
        gc.enable()


def test_abandoned_run_does_not_affect_next_run(engine_loader, english_samples, expected):
    engine = engine_loader(FakeCudaBackend())

    def decode_window(max_new_tokens):
        yield EncodeRequest(english_samples)
        yield DecodeRequest(
            engine.tokenizer.build_prefix("it"), width=3, max_new_tokens=max_new_tokens
        )

    next(engine.run_tasks(enumerate([decode_window(50), decode_window(2), decode_window(50)])))
    assert_results_match(process_windows(engine, english_samples), expected)


def test_asynchronous_backend_transcript_matches_reference(tiny_directory, english_clip):
    session, media = ModelSession("tiny", "cpu", "float32"), probe_media(english_clip)
    with decode_audio(media, select_audio_stream(media)) as audio:
        spans, decoding = [(0, 2500), (0, 1), (7000, 10_000)], Decoding(beam_size=2)
        requests = [
            TranscriptionRequest(audio, "en", decoding=decoding, span=span) for span in spans
        ]
        reference = dict(session.run_requests(requests))
        session.engine = Engine(Checkpoint(tiny_directory), FakeCudaBackend(), slot_count=2)
        actual = dict(session.run_requests(requests))
    words = [
        [[(word.text, word.start, word.end) for word in documents[each].words] for each in requests]
        for documents in (actual, reference)
    ]
    assert words[0] == words[1]
    assert [bool(each) for each in words[0]] == [True, False, True]


def limit_batch_size(engine, max_batch_size, error):
    """Make the encoder raise `error` above `max_batch_size`; return a log of its batch sizes."""
    encoder, batch_sizes = engine.encoder, []

    def encode_batch(mel, *arguments):
        batch_sizes.append(len(mel))
        if len(mel) > max_batch_size:
            raise error
        return encoder(mel, *arguments)

    engine.encoder = encode_batch
    return batch_sizes


def test_out_of_memory_halves_batch_and_processes_every_window(
    engine_loader, english_samples, expected
):
    engine = engine_loader(FakeCudaBackend())
    batch_sizes = limit_batch_size(engine, 1, torch.OutOfMemoryError("CUDA out of memory."))
    assert_results_match(process_windows(engine, english_samples), expected)
    assert batch_sizes == [5, 2, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("message", ["MPS backend out of memory", "cuFFT: CUFFT_ALLOC_FAILED"])
def test_out_of_memory_at_batch_size_1_raises_subtool_error(
    engine_loader, english_samples, message
):
    engine = engine_loader(FakeCudaBackend())
    limit_batch_size(engine, 0, RuntimeError(message))
    with pytest.raises(SubtoolError, match="out of memory: use a smaller model"):
        process_windows(engine, english_samples)


def test_other_runtime_errors_propagate_without_retry(engine_loader, english_samples):
    engine = engine_loader(FakeCudaBackend())
    batch_sizes = limit_batch_size(engine, 0, RuntimeError("an illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal"):
        process_windows(engine, english_samples)
    assert batch_sizes == [5]


@pytest.mark.parametrize("decoder_layers", [4, 32])
@pytest.mark.parametrize("gigabytes", [1, 6, 22, 78])
def test_cache_sizes_leave_memory_free(decoder_layers, gigabytes):
    dimensions = ModelDimensions(1280, 20, 32, decoder_layers, 128, 51866)
    backend = FakeCudaBackend("meta", torch.float16, gigabytes * 10**9)
    backend.configure_batch_size(dimensions, alignment_head_count=10)
    slot_count = backend.get_slot_count(dimensions)
    caches = (
        backend.create_cross_attention_cache(dimensions, slot_count),
        backend.create_self_attention_cache(dimensions, 5 * slot_count),
    )
    assert sum(cache.data.nbytes for cache in caches) < 0.65 * backend.free_bytes
    if (decoder_layers, gigabytes) == (4, 78):
        assert (slot_count, backend.encoder_batch_size) == (
            MAX_SLOT_COUNT,
            backend.max_encoder_batch_size,
        )


@pytest.fixture(scope="module")
def meta_device_operations(random_model_directory):
    """Torch calls of (batch starts, decoding steps) on device "meta", where data reads raise."""
    engine = Engine(
        Checkpoint(random_model_directory), FakeCudaBackend("meta", torch.float16), slot_count=13
    )
    engine.backend.steps_between_checks = 1
    requests = [
        EncodeRequest(np.zeros(100, np.float32)),
        AttentionRequest([1, 2, 3], AUDIO_FRAME_COUNT),
        DecodeRequest([1, 2], width=4),
    ]
    with OperationRecorder() as launches:
        for request in requests:
            task = type("Task", (), {"request": request, "slot": 0})()
            engine._start_batch([task])
    with OperationRecorder() as steps:
        for batch_size, is_sampling in (4, False), (13, True):
            engine.search.run_step(torch.arange(batch_size, device="meta"), is_sampling)
    return launches.calls, steps.calls


def test_decoding_step_uses_no_host_tensors(meta_device_operations):
    _, steps = meta_device_operations
    tensors = [each for each in tree_leaves(steps) if isinstance(each, torch.Tensor)]
    assert {tensor.device.type for tensor in tensors} == {"meta"}
    assert torch.ops.aten.lift_fresh.default not in {operation for operation, *_ in steps}


def test_every_operation_has_mps_kernel(meta_device_operations):
    table = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry.partition("(")[0]: entry for entry in table.split("\n- func: ")}
    unsupported_operations = set()
    for operation, *_ in [call for calls in meta_device_operations for call in calls]:
        entry = entries[operation.name().removeprefix("aten::")]
        if delegate := re.search(r"structured_delegate: (\S+)", entry):
            entry += entries[delegate[1]]
        if "dispatch:" in entry and not re.search(r"\bMPS\b|Composite", entry):
            unsupported_operations.add(operation.name())
    assert not unsupported_operations


@pytest.mark.gpu
@pytest.mark.skipif(select_device("auto").type == "cpu", reason="needs a GPU")
def test_gpu_decoding_matches_cpu(reference_engine, tiny_directory, english_samples, caplog):
    engine = Engine(Checkpoint(tiny_directory), select_backend(select_device("auto")), slot_count=5)
    results = zip(
        process_windows(engine, english_samples),
        process_windows(reference_engine, english_samples),
        WINDOW_SETTINGS,
        strict=True,
    )
    for actual, reference, (_, temperature, *_) in results:
        assert actual[0].language_probs == pytest.approx(reference[0].language_probs, abs=0.02)
        if not temperature:
            assert actual[1].mean_logprob == pytest.approx(reference[1].mean_logprob, abs=0.05)
    assert not caplog.messages
