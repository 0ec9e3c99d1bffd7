"""In float32, every stage matches transformers, an independent implementation."""

import copy

import numpy as np
import pytest
import torch
import transformers
from transformers.generation.logits_process import WhisperTimeStampLogitsProcessor

from subtool.whisper.backends.reference import BatchIndices
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.engine import EncodeRequest
from subtool.whisper.logit_filters import LogitFilter
from subtool.whisper.mel import WINDOW_SAMPLES, compute_log_mel
from subtool.whisper.store import ensure_model
from tests.whisper.tasks import run_task

TEXTS = [
    " It's 3:45, and they've paid $1,200.50 — haven't they?",
    "Größere Übungen für naïve Cafés",
    " Съешь ещё этих мягких французских булок",
    "有一个重要指标，就是它的账户。",
    "日本語のテキストとカタカナ",
    " مرحبا بالعالم، שלום עולם",
    " नमस्ते दुनिया ภาษาไทย 한국어 🙂",
    "two  spaces,\ta tab\nand a line ",
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def transformers_model(tiny_directory):
    return transformers.WhisperForConditionalGeneration.from_pretrained(tiny_directory).eval()


@pytest.fixture(scope="module")
def transformers_tokenizer(tiny_directory):
    return transformers.AutoTokenizer.from_pretrained(tiny_directory)


def compute_expected_mel(samples, mel_bin_count=80):
    extractor = transformers.WhisperFeatureExtractor(feature_size=mel_bin_count)
    return extractor(samples, sampling_rate=16000, return_tensors="pt").input_features


def compute_mel(samples, mel_bin_count=80):
    window = np.pad(samples, (0, WINDOW_SAMPLES - len(samples)))
    return compute_log_mel(torch.from_numpy(window)[None], mel_bin_count)


def run_forward_pass(engine, samples, tokens):
    features = engine.encoder(compute_mel(samples, engine.dimensions.mel_bin_count))
    engine.decoder.cache_encoder_states(features, [0], engine.caches)
    batch = BatchIndices(torch.tensor([0]), None, torch.arange(len(tokens))[None])
    hidden = engine.decoder(torch.tensor([tokens]), batch, engine.caches)
    return features.values, engine.decoder.compute_logits(hidden)


def assert_forward_pass_matches(engine, model, samples):
    tokens = [*engine.tokenizer.build_prefix("en"), *engine.tokenizer.encode(TEXTS[0])]
    features, logits = run_forward_pass(engine, samples, tokens)
    mel = compute_expected_mel(samples, model.config.num_mel_bins)
    expected = model(mel, decoder_input_ids=torch.tensor([tokens]))
    torch.testing.assert_close(features, expected.encoder_last_hidden_state, atol=5e-3, rtol=0)
    torch.testing.assert_close(logits, expected.logits, atol=5e-3, rtol=0)


def create_timestamp_processor(tokenizer, begin_index):
    config = transformers.GenerationConfig(
        no_timestamps_token_id=tokenizer.no_timestamps,
        eos_token_id=tokenizer.end_of_text,
        max_initial_timestamp_index=50,
    )
    return WhisperTimeStampLogitsProcessor(config, begin_index=begin_index)


def assert_greedy_tokens_match(engine, model, samples, prefix):
    """Assert that transformers selects the same token at each step, and return the text."""
    tokenizer = engine.tokenizer

    def run_requests():
        yield EncodeRequest(samples)
        return (yield DecodeRequest(prefix))

    decoded = run_task(engine, run_requests())
    ids = torch.tensor([[*prefix, *decoded.tokens]])
    logits = model(compute_expected_mel(samples), decoder_input_ids=ids).logits[0]
    logits[:, tokenizer.get_suppressed_tokens()] = -torch.inf
    timestamp_processor = create_timestamp_processor(tokenizer, len(prefix))
    expected_tokens = []
    logprobs = []
    for length in range(len(prefix), ids.shape[1]):
        scores = logits[length - 1, None]
        if prefix[-1] == tokenizer.no_timestamps:
            scores[:, tokenizer.first_timestamp :] = -torch.inf
        else:
            scores = timestamp_processor(ids[:, :length], scores)
        expected_tokens.append(int(scores.argmax()))
        logprobs.append(float(scores.log_softmax(1).max()))
    assert decoded.tokens == expected_tokens
    assert decoded.tokens[-1] == tokenizer.end_of_text
    assert decoded.logprobs[1:] == pytest.approx(logprobs[1:], abs=5e-3)
    return tokenizer.decode(decoded.tokens)


@pytest.mark.parametrize("mel_bin_count", [80, 128])
def test_log_mel_matches_transformers(english_samples, mel_bin_count):
    for samples in (english_samples, np.tile(english_samples, 4)[:WINDOW_SAMPLES], np.zeros(99)):
        samples = samples.astype(np.float32)
        actual = compute_mel(samples, mel_bin_count)
        expected = compute_expected_mel(samples, mel_bin_count)
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_encoder_output_and_logits_match_transformers(
    reference_engine, transformers_model, english_samples
):
    assert_forward_pass_matches(reference_engine, transformers_model, english_samples)


def test_language_probs_match_transformers(reference_engine, transformers_model, italian_samples):
    def run_requests():
        return (yield EncodeRequest(italian_samples))

    actual = run_task(reference_engine, run_requests())
    config = transformers_model.generation_config
    start = torch.tensor([[config.decoder_start_token_id]])
    logits = transformers_model(
        compute_expected_mel(italian_samples), decoder_input_ids=start
    ).logits[0, 0]
    probs = logits[list(config.lang_to_id.values())].softmax(0).tolist()
    expected = {name[2:-2]: prob for name, prob in zip(config.lang_to_id, probs, strict=True)}
    assert actual.language_probs == pytest.approx(expected, abs=1e-3)
    assert max(expected, key=expected.get) == "it"
    no_speech_prob = logits.softmax(0)[config.no_timestamps_token_id - 1]
    assert actual.no_speech_prob == pytest.approx(float(no_speech_prob), abs=1e-3)


def test_greedy_tokens_with_timestamps_match_transformers(
    reference_engine, transformers_model, english_samples
):
    text = assert_greedy_tokens_match(
        reference_engine,
        transformers_model,
        english_samples,
        reference_engine.tokenizer.build_prefix("en"),
    )
    assert "leisure to consider" in text


def test_greedy_translation_with_prompt_matches_transformers(
    reference_engine, transformers_model, transformers_tokenizer, italian_samples
):
    tokenizer = reference_engine.tokenizer
    prompt = tokenizer.encode(" Hello.")
    prefix = [*tokenizer.build_prefix("it", True, prompt), tokenizer.no_timestamps]
    prefix_text = "<|startofprev|> Hello.<|startoftranscript|><|it|><|translate|><|notimestamps|>"
    assert prefix == transformers_tokenizer.encode(prefix_text, add_special_tokens=False)
    assert assert_greedy_tokens_match(reference_engine, transformers_model, italian_samples, prefix)


def test_english_only_model_matches_transformers(reference_engine_loader, english_samples):
    directory = ensure_model("tiny.en")
    engine = reference_engine_loader(directory)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(directory).eval()
    assert engine.tokenizer.build_prefix("en") == [50257]
    assert "leisure to consider" in assert_greedy_tokens_match(
        engine, model, english_samples, [50257]
    )
    expected_tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    for text in TEXTS:
        assert engine.tokenizer.encode(text) == expected_tokenizer.encode(
            text, add_special_tokens=False
        )


@pytest.mark.parametrize("text", TEXTS)
def test_token_ids_match_transformers(reference_engine, transformers_tokenizer, text):
    tokens = reference_engine.tokenizer.encode(text)
    assert tokens == transformers_tokenizer.encode(text, add_special_tokens=False)
    assert reference_engine.tokenizer.decode(tokens) == text


def test_logit_filter_matches_transformers_on_random_logits(reference_engine):
    tokenizer, prefix = reference_engine.tokenizer, reference_engine.tokenizer.build_prefix("en")
    logit_filter = LogitFilter(tokenizer, torch.device("cpu"))
    timestamp_processor = create_timestamp_processor(tokenizer, len(prefix))
    generator = torch.Generator().manual_seed(0)
    tokens = torch.tensor([prefix] * 8)
    for _ in range(12):
        logits = torch.randn(8, tokenizer.size, generator=generator)
        logits[:, tokenizer.first_timestamp :] -= 7 * torch.rand(8, 1, generator=generator)
        logits[:, tokenizer.get_suppressed_tokens()] = -torch.inf
        prefix_lengths, lengths = torch.full((8,), len(prefix)), torch.full((8,), tokens.shape[1])
        logprobs = logit_filter(logits.clone(), tokens, prefix_lengths, lengths)
        torch.testing.assert_close(logprobs, timestamp_processor(tokens, logits).log_softmax(1))
        logprobs[:, tokenizer.end_of_text] = -torch.inf
        biased_logprobs = (
            logprobs - (torch.arange(tokenizer.size) > tokenizer.first_timestamp + 1200) * 99
        )
        tokens = torch.cat([tokens, biased_logprobs.argmax(1, keepdim=True)], 1)
    generated = tokens[:, len(prefix) + 1 :]
    assert (generated < tokenizer.end_of_text).any() and (
        generated >= tokenizer.first_timestamp
    ).any()


@pytest.mark.parametrize(
    "save_format", ["single_file", "shards", "float16", "bfloat16", "untied", "bare"]
)
def test_checkpoints_saved_by_transformers_give_same_outputs(
    save_format,
    random_model,
    transformers_tokenizer,
    reference_engine_loader,
    english_samples,
    tmp_path,
):
    model = copy.deepcopy(random_model).to(getattr(torch, save_format, torch.float32))
    if save_format == "untied":
        model.config.tie_word_embeddings = False
        model.proj_out.weight = torch.nn.Parameter(model.proj_out.weight.flip(0))
    saved = model.model if save_format == "bare" else model
    saved.save_pretrained(tmp_path, max_shard_size="500KB" if save_format == "shards" else "1GB")
    transformers_tokenizer.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").exists() != (save_format == "shards")
    assert_forward_pass_matches(reference_engine_loader(tmp_path), model.float(), english_samples)
