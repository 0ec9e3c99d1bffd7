"""Greedy search, sampling and beam search on real speech, in single and batched windows."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from subtool.whisper.backends.selection import select_backend
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.engine import AttentionRequest, EncodeRequest, Engine
from subtool.whisper.logit_filters import LogitFilter
from tests.whisper.tasks import run_task

SENTENCE_SAMPLES = 124_000
AVX2_ENVIRONMENT = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c",
}
INT8_DECODING_SCRIPT = """
import sys, numpy, torch
from pathlib import Path
from subtool.whisper.backends.selection import select_backend
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.engine import DecodeRequest, EncodeRequest, Engine
from tests.whisper.backends.test_int8 import test_largest_products_do_not_overflow
from tests.whisper.tasks import run_task

test_largest_products_do_not_overflow()
engine = Engine(Checkpoint(Path(sys.argv[1])), select_backend(torch.device("cpu")), 1)
def decode_window():
    yield EncodeRequest(numpy.frombuffer(sys.stdin.buffer.read(), numpy.float32).copy())
    return (yield DecodeRequest(engine.tokenizer.build_prefix("en")))
print(engine.tokenizer.decode(run_task(engine, decode_window()).tokens))
"""


@pytest.fixture(scope="module")
def int8_engine(tiny_directory):
    return Engine(Checkpoint(tiny_directory), select_backend(torch.device("cpu")), 3)


def send_requests(samples, *requests):
    responses = [(yield EncodeRequest(samples))]
    for request in requests:
        responses.append((yield request))
    return responses


def decode_with_settings(engine, samples, language, *settings):
    prefix = engine.tokenizer.build_prefix(language)
    requests = [DecodeRequest(prefix, **each) for each in settings]
    return run_task(engine, send_requests(samples, *requests))[1:]


def split_words(text):
    return [word.strip(".,").lower() for word in text.split()]


@pytest.fixture(scope="module")
def reference_words(reference_engine, english_samples):
    [decoded] = decode_with_settings(reference_engine, english_samples[:SENTENCE_SAMPLES], "en", {})
    return split_words(reference_engine.tokenizer.decode(decoded.tokens))


def test_int8_with_token_merging_matches_float32(
    reference_engine, int8_engine, english_samples, reference_words
):
    tokenizer, samples = reference_engine.tokenizer, english_samples[:SENTENCE_SAMPLES]
    text = [*tokenizer.build_prefix("en"), *tokenizer.encode(" " + " ".join(reference_words))]
    requests = (
        DecodeRequest(tokenizer.build_prefix("en")),
        AttentionRequest(text, SENTENCE_SAMPLES // 320),
    )
    encoder_result, decoded, attention = run_task(
        reference_engine, send_requests(samples, *requests)
    )
    int8_encoder_result, int8_decoded, int8_attention = run_task(
        int8_engine, send_requests(samples, *requests)
    )
    assert int8_encoder_result.language_probs == pytest.approx(
        encoder_result.language_probs, abs=0.02
    )
    assert split_words(tokenizer.decode(int8_decoded.tokens)) == reference_words
    assert int8_decoded.mean_logprob == pytest.approx(decoded.mean_logprob, abs=0.05)
    assert torch.cosine_similarity(int8_attention, attention).mean() > 0.9


@pytest.mark.skipif("AVX" not in torch.backends.cpu.get_cpu_capability(), reason="needs AVX2")
def test_int8_without_vnni_matches_float32(
    tiny_directory, english_samples, reference_words, pytestconfig
):
    result = subprocess.run(
        [sys.executable, "-c", INT8_DECODING_SCRIPT, tiny_directory],
        input=english_samples[:SENTENCE_SAMPLES].tobytes(),
        env=os.environ | AVX2_ENVIRONMENT,
        cwd=pytestconfig.rootpath,
        stdout=subprocess.PIPE,
        check=True,
    )
    assert split_words(result.stdout.decode()) == reference_words


@pytest.mark.parametrize("engine_fixture", ["reference_engine", "int8_engine"])
def test_window_result_is_independent_of_batch(
    request, engine_fixture, english_samples, italian_samples
):
    engine = request.getfixturevalue(engine_fixture)
    prefix = engine.tokenizer.build_prefix
    windows = [
        (english_samples, DecodeRequest(prefix("en"), max_new_tokens=12)),
        (italian_samples, DecodeRequest(prefix("it", prompt=[440, 3]), width=3, max_new_tokens=9)),
        (
            english_samples[48_000:],
            DecodeRequest(prefix("en"), 0.8, width=2, seed=7, max_new_tokens=15),
        ),
    ]
    batched_results = dict(
        engine.run_tasks((index, send_requests(*window)) for index, window in enumerate(windows))
    )
    for index, window in enumerate(windows):
        encoder_result, decoded = run_task(engine, send_requests(*window))
        assert batched_results[index][0].language_probs == pytest.approx(
            encoder_result.language_probs, abs=1e-4
        )
        assert batched_results[index][1].tokens == decoded.tokens
        assert batched_results[index][1].logprobs == pytest.approx(decoded.logprobs, abs=1e-3)


def test_sampling_is_seeded_and_returns_best_sample(int8_engine, italian_samples):
    settings = [{"temperature": 1.0, "seed": seed, "max_new_tokens": 10} for seed in (1, 1, 2, 3)]
    best_of = [each | {"width": 5} for each in settings[1:]]
    near_greedy = {"temperature": 0.001, "max_new_tokens": 10}, {"max_new_tokens": 10}
    first, repeated, *others = decode_with_settings(
        int8_engine, italian_samples, "it", *settings, *best_of, *near_greedy
    )
    single_samples = [repeated, *others[:2]]
    best_samples = others[2:5]
    (low_temperature, greedy) = others[5:]
    assert first == repeated
    assert len({tuple(each.tokens) for each in single_samples}) == 3
    gains = [
        best.mean_logprob - single.mean_logprob
        for best, single in zip(best_samples, single_samples, strict=True)
    ]
    assert min(gains) > -1e-3 and max(gains) > 0.1
    assert low_temperature.tokens == greedy.tokens


def test_beam_search_finds_higher_logprob_than_greedy(reference_engine, italian_samples):
    greedy, beam = decode_with_settings(reference_engine, italian_samples, "it", {}, {"width": 4})
    assert beam.mean_logprob > greedy.mean_logprob
    assert "congratulazioni" in split_words(reference_engine.tokenizer.decode(beam.tokens))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "a"),
        ({"width": 3}, "bcd"),
        ({"width": 3, "length_penalty": 0.0}, "a"),
        ({"width": 3, "patience": 0.34}, "a"),
        ({"width": 2, "patience": 2.0}, "bcd"),
    ],
)
def test_patience_and_length_penalty_select_expected_hypothesis(
    int8_engine, monkeypatch, settings, expected
):
    """With mocked logits, "a" ends first and is most probable; "bcd" scores better per token."""
    tokenizer = int8_engine.tokenizer
    ids = {letter: tokenizer.encode(letter)[0] for letter in "abcdx"}
    ids |= {"^": tokenizer.transcribe, "$": tokenizer.end_of_text}
    transition_probs = {
        "^a": 0.5,
        "^b": 0.45,
        "a$": 0.4,
        "ax": 0.3,
        "x$": 0.3,
        "bc": 0.9,
        "cd": 0.9,
        "d$": 0.3,
    }

    def compute_bigram_logprobs(self, logits, tokens, starts, lengths):
        logprobs = torch.full_like(logits, -torch.inf)
        last_tokens = tokens[range(len(tokens)), lengths - 1]
        for (previous, following), prob in transition_probs.items():
            logprobs[last_tokens == ids[previous], ids[following]] = math.log(prob)
        return logprobs

    monkeypatch.setattr(LogitFilter, "__call__", compute_bigram_logprobs)
    [decoded] = decode_with_settings(int8_engine, np.zeros(1, np.float32), "en", settings)
    assert tokenizer.decode(decoded.tokens) == expected
