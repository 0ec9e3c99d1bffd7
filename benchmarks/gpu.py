"""Validate and benchmark the GPU backend against batched transformers.

    python benchmarks/gpu.py [--device D] [--model NAME] [--minutes N] [--media FILE] [--only PART]

kernels  each Triton kernel against its reference implementation: result and time
random   the model's dimensions with random weights: comparison with float32, then timings
real     if the model is in the cache: words against the CPU path's, and each stage of `make`
host     the same stages with the model's responses replayed: the host's maximum throughput

Speech is the repository's English clip, repeated, unless --media gives a recording.
The exit status is 1 when a check fails. With --device cpu, the GPU's logic runs on the CPU.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from transformers import WhisperConfig, WhisperForConditionalGeneration, logging
from transformers.generation import GenerationConfig, GenerationMixin

from subtool.captions.layout import lay_out_cues
from subtool.errors import UsageError
from subtool.formats.subtitles import render_subtitles
from subtool.media.audio import decode_audio
from subtool.media.probe import probe_media, select_audio_stream
from subtool.pipeline.track_inputs import build_request
from subtool.preset import load_preset
from subtool.speech.model_session import ModelSession
from subtool.speech.text import normalize_text
from subtool.speech.vad import detect_voice_activity
from subtool.whisper import store
from subtool.whisper.backends import kernel_validation
from subtool.whisper.backends.reference import WINDOW_FRAMES, Backend
from subtool.whisper.backends.selection import select_backend, select_device
from subtool.whisper.backends.static import PORTABLE_KERNELS, StaticBackend
from subtool.whisper.catalog import ModelDimensions
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.dtw import CostMatrix
from subtool.whisper.engine import AttentionRequest, EncodeRequest, Engine
from subtool.whisper.mel import WINDOW_SAMPLES, compute_log_mel
from subtool.whisper.tokenizer import CONTROL_TOKENS, TIMESTAMP_TOKEN_COUNT

CLIP_PATH = Path(__file__).parent.parent / "tests/data/dashwood.opus"
MODEL_DIMENSIONS = {
    "tiny": ModelDimensions(384, 6, 4, 4, 80, 51865),
    "small": ModelDimensions(768, 12, 12, 12, 80, 51865),
    "turbo": ModelDimensions(1280, 20, 32, 4, 128, 51866),
    "large-v3": ModelDimensions(1280, 20, 32, 32, 128, 51866),
}
# The workload of one window of fast speech, with the default decoding settings.
WINDOW_TOKEN_COUNT = 100
WINDOW_CHARACTER_COUNT = 400
BEAM_SIZE = 4
TRANSFORMERS_BATCH_SIZE = 32
LOGPROB_TOLERANCE = 0.05  # a guess
MAX_WORD_MISMATCH_FRACTION = 0.05  # a guess
TIME_TOLERANCE_MS = 40  # mean difference in word start times; a guess
failures: list[str] = []


class CpuStaticBackend(StaticBackend):
    is_asynchronous = True

    def get_free_bytes(self):
        return 2 * 10**9


class RandomCheckpoint:
    """Random weights, shared by subtool and transformers."""

    def __init__(self, dimensions, device):
        sizes = {"encoder_attention_heads": dimensions.head_count}
        sizes |= {f"{stack}_ffn_dim": 4 * dimensions.d_model for stack in ("encoder", "decoder")}
        torch.manual_seed(0)
        with device:
            config = WhisperConfig(**msgspec.to_builtins(dimensions), **sizes)
            self.model = WhisperForConditionalGeneration(config).eval().half()
        self.dimensions, self.tensors = dimensions, self.model.state_dict()

    def __contains__(self, name):
        return name in self.tensors

    def __getitem__(self, name):
        return self.tensors[name].cpu()

    def read_vocabulary(self):
        names = [*CONTROL_TOKENS[:2], "<|en|>", "<|it|>", *CONTROL_TOKENS[2:]]
        first_token = self.dimensions.vocab_size - TIMESTAMP_TOKEN_COUNT - len(names)
        return {"a": 0}, {name: first_token + index for index, name in enumerate(names)}

    def select_alignment_heads(self):
        return [(self.dimensions.decoder_layers - 1, head) for head in range(6)]


def create_backend(device):
    return (
        CpuStaticBackend(device, torch.float32) if device.type == "cpu" else select_backend(device)
    )


def record_check(name, passed, detail=""):
    print(f"  {'ok    ' if passed else 'FAILED'} {name} {detail}", flush=True)
    failures.extend([] if passed else [name])


def measure_seconds(function):
    """Return (elapsed seconds, result). `function` must end by synchronizing with the device."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def print_timing(name, seconds, audio_seconds):
    print(f"  {name:<44} {seconds:8.3f} s {audio_seconds / seconds:10,.0f}x real time", flush=True)


def benchmark_kernels(options):
    if options.device.type != "cuda":
        print("  skipped: needs CUDA")
        return
    backend = select_backend(options.device)
    from subtool.whisper.backends import triton_kernels

    with backend.use_device():
        samples = kernel_validation.build_sample_arguments(backend.device, window_count=64)
        for name, arguments in samples.items():
            implementations = [
                partial(getattr(each, name), *arguments)
                for each in (triton_kernels, PORTABLE_KERNELS)
            ]
            is_match = kernel_validation.is_output_equivalent(
                *(function() for function in implementations)
            )
            in_graph = name != "compute_dtw_paths"
            triton_ms, reference_ms = (
                kernel_validation.measure_graph_ms(function)
                if in_graph
                else 1000 * measure_seconds(function)[0]
                for function in implementations
            )
            selected = (
                "reference"
                if getattr(backend.kernels, name) is implementations[1].func
                else "Triton"
            )
            record_check(
                name,
                is_match,
                f"Triton {triton_ms:.3f} ms, reference {reference_ms:.3f} ms; using {selected}",
            )


def process_window(
    engine,
    samples,
    stage_count=3,
    max_new_tokens=WINDOW_TOKEN_COUNT,
    width=BEAM_SIZE,
    temperature=0.0,
):
    """Yield requests for the first `stage_count` of: encoding, decoding, word alignment."""
    yield EncodeRequest(samples)
    if stage_count == 1:
        return None
    prefix = [*engine.tokenizer.build_prefix("en"), engine.tokenizer.no_timestamps]
    decoded = yield DecodeRequest(prefix, temperature, width, max_new_tokens=max_new_tokens)
    if stage_count == 3:
        attention = yield AttentionRequest(range(WINDOW_CHARACTER_COUNT), WINDOW_FRAMES)
        yield CostMatrix(
            -attention, torch.arange(WINDOW_CHARACTER_COUNT, device=attention.device) % 5 == 0
        )
    return decoded


def run_windows(engine, windows, **settings):
    tasks = enumerate(process_window(engine, samples, **settings) for samples in windows)
    return [result for _, result in sorted(engine.run_tasks(tasks))]


def check_random_weights(checkpoint, engine, windows):
    """Check `engine`'s log-probabilities against float32, and its tokens against no CUDA graphs.

    Random weights give near-tied tokens, so the tokens themselves differ across precisions.
    """
    reference = Engine(checkpoint, Backend(engine.backend.device), slot_count=len(windows))
    first_token_results = [
        run_windows(each, windows, max_new_tokens=1) for each in (engine, reference)
    ]
    error = max(
        abs(a.mean_logprob - b.mean_logprob) for a, b in zip(*first_token_results, strict=True)
    )
    record_check("matches the float32 reference", error < LOGPROB_TOLERANCE, f"(error {error:.4f})")
    if engine.backend.device.type != "cuda":
        return
    backend = select_backend(engine.backend.device)
    backend.kernels, backend.wrap_step = engine.backend.kernels, lambda step: step
    backend.configure_batch_size = lambda *sizes: setattr(
        backend, "encoder_batch_size", engine.backend.encoder_batch_size
    )
    eager = Engine(checkpoint, backend, slot_count=engine.caches.slot_count)
    for temperature in 0.0, 0.6:
        graph_results, eager_results = (
            run_windows(each, windows, temperature=temperature) for each in (engine, eager)
        )
        same = [each.tokens for each in graph_results] == [each.tokens for each in eager_results]
        record_check(f"graphs match eager steps at temperature {temperature}", same)
    record_check("graphs were captured", bool(engine.search._wrapped_step.graphs))


def run_transformers(model, windows, beam_size):
    """Decode `windows` with transformers at its fastest: mel on the device, no logit filters."""
    settings = GenerationConfig(
        max_new_tokens=WINDOW_TOKEN_COUNT,
        num_beams=beam_size,
        decoder_start_token_id=0,
        pad_token_id=0,
    )
    model.generation_config = settings
    for start in range(0, len(windows), TRANSFORMERS_BATCH_SIZE):
        samples = torch.from_numpy(np.stack(windows[start : start + TRANSFORMERS_BATCH_SIZE]))
        mel = compute_log_mel(samples.to(model.device), model.config.num_mel_bins).to(model.dtype)
        GenerationMixin.generate(model, mel, generation_config=settings).tolist()


def benchmark_random_weights(options):
    checkpoint = RandomCheckpoint(MODEL_DIMENSIONS[options.model], options.device)
    generator, window_count = np.random.default_rng(0), max(1, round(2 * options.minutes))
    windows = list(generator.standard_normal((window_count, WINDOW_SAMPLES), np.float32) / 10)
    check_random_weights(
        checkpoint, Engine(checkpoint, create_backend(options.device), 4), windows[:3]
    )
    engine = Engine(checkpoint, create_backend(options.device))
    print(f"  {engine.caches.slot_count} slots, batches of {engine.backend.encoder_batch_size}")
    seconds = {}
    for name, stage_count in {
        "first run": 3,
        "encoding": 1,
        "and decoding": 2,
        "and DTW": 3,
    }.items():
        seconds[name], _ = measure_seconds(
            partial(run_windows, engine, windows, stage_count=stage_count)
        )
        print_timing(f"subtool, {BEAM_SIZE} beams: {name}", seconds[name], 30 * window_count)
    del engine
    transformers_model = (
        checkpoint.model.float() if options.device.type == "cpu" else checkpoint.model
    )
    for beam_size in 1, BEAM_SIZE:
        run_transformers(transformers_model, windows[:TRANSFORMERS_BATCH_SIZE], beam_size)
        elapsed_seconds, _ = measure_seconds(
            partial(run_transformers, transformers_model, windows, beam_size)
        )
        ratio = elapsed_seconds / seconds["and DTW"]
        print_timing(
            f"transformers, {beam_size} beams (subtool is {ratio:.1f}x)",
            elapsed_seconds,
            30 * window_count,
        )


def transcribe_audio(session, audio):
    [(_, document)] = session.run_requests([build_request(audio, load_preset())])
    return document


def open_audio(path):
    media = probe_media(path)
    return decode_audio(media, select_audio_stream(media))


def time_stages(path, session, before_timing=lambda: None):
    """Print the time of each stage of subtitling `path`, run serially; `make` overlaps some."""
    preset, start = load_preset(), time.perf_counter()
    with open_audio(path) as audio:
        audio.wait_until_decoded()
        decode_seconds = time.perf_counter() - start
        first_run_seconds, document = measure_seconds(partial(transcribe_audio, session, audio))
        before_timing()
        transcribe_seconds, _ = measure_seconds(partial(transcribe_audio, session, audio))
        vad_seconds, _ = measure_seconds(
            partial(detect_voice_activity, audio, None, session.engine.backend.device)
        )
    layout_seconds, _ = measure_seconds(
        lambda: render_subtitles(lay_out_cues(document, preset), "srt", preset)
    )
    stage_seconds = {
        "audio decoding": decode_seconds,
        "transcription, first run": first_run_seconds,
        "transcription": transcribe_seconds,
        "  of which voice activity detection": vad_seconds,
        "layout and writing": layout_seconds,
        "after loading: transcription and layout": transcribe_seconds + layout_seconds,
    }
    for name, seconds in stage_seconds.items():
        print_timing(name, seconds, document.duration / 1000)


def load_cached_session(options):
    if store.find_cached_snapshot(options.model):
        return ModelSession(options.model, str(options.device))
    print(f"  skipped: {options.model} is not in the cache")
    return None


def benchmark_real_model(options):
    if not (session := load_cached_session(options)):
        return
    with open_audio(CLIP_PATH) as clip:
        device_words, cpu_words = (
            transcribe_audio(each, clip).words
            for each in (session, ModelSession(options.model, "cpu"))
        )
    edits = Levenshtein.opcodes(
        *([normalize_text(word.text) for word in words] for words in (device_words, cpu_words))
    )
    offsets_ms = [
        abs(device_words[block.a + index].start - cpu_words[block.b + index].start)
        for block in edits.as_matching_blocks()
        for index in range(block.size)
    ]
    min_match_count = (1 - MAX_WORD_MISMATCH_FRACTION) * max(len(device_words), len(cpu_words))
    record_check(
        "words match the CPU's",
        len(offsets_ms) >= min_match_count,
        f"({len(offsets_ms)} of {len(cpu_words)})",
    )
    record_check(
        "timestamps match the CPU's",
        np.mean(offsets_ms) < TIME_TOLERANCE_MS,
        f"({np.mean(offsets_ms):.0f} ms)",
    )
    time_stages(options.media, session)


class ResponseReplayer:
    """Records the responses that each task receives, and replays them without the model."""

    def __init__(self, engine):
        self.run_on_model, self.responses, self.seconds = engine.run_tasks, [], Counter()

    def record_tasks(self, tasks):
        return self.run_on_model(
            entry and (entry[0], self.record_responses(entry[1])) for entry in tasks
        )

    def record_responses(self, task):
        self.responses.append(responses := [None])
        while True:
            try:
                responses.append((yield task.send(responses[-1])))
            except StopIteration as stop:
                return stop.value

    def replay_tasks(self, tasks):
        for responses, (key, task) in zip(self.responses, tasks, strict=False):
            try:
                for response in responses:
                    start = time.perf_counter()
                    request = task.send(response)
                    self.seconds[f"before {type(request).__name__}"] += time.perf_counter() - start
            except StopIteration as stop:
                self.seconds["after the last"] += time.perf_counter() - start
                yield key, stop.value


def benchmark_host(options):
    if not (session := load_cached_session(options)):
        return
    replayer = ResponseReplayer(session.engine)
    session.engine.run_tasks = replayer.record_tasks
    time_stages(
        options.media, session, lambda: setattr(session.engine, "run_tasks", replayer.replay_tasks)
    )
    timings = (
        f"{name} {1000 * seconds / len(replayer.responses):.2f}"
        for name, seconds in replayer.seconds.items()
    )
    print(f"  ms per task, of {len(replayer.responses)}, by request: {', '.join(timings)}")


def write_repeated_clip(directory, minutes):
    path = Path(directory) / "speech.flac"
    source = ["-stream_loop", "-1", "-i", CLIP_PATH, "-t", str(60 * minutes)]
    subprocess.run(["ffmpeg", "-v", "error", *source, "-ar", "16000", path], check=True)
    return path


def main():
    parts = {
        "kernels": benchmark_kernels,
        "random": benchmark_random_weights,
        "real": benchmark_real_model,
        "host": benchmark_host,
    }
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", choices=MODEL_DIMENSIONS, default="turbo")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--media", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    try:
        options.device = device = select_device(options.device)
    except UsageError as error:
        sys.exit(str(error))
    logging.set_verbosity_error()
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"{options.model} on {hardware}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as directory:
        options.media = options.media or write_repeated_clip(directory, options.minutes)
        for name in options.only or parts:
            print(name, flush=True)
            try:
                parts[name](options)
            except Exception:  # continue with the remaining parts
                traceback.print_exc()
                record_check(name, False)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
