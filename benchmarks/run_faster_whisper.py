"""Run faster-whisper as the baseline: CPU, int8, batched, with word timestamps.

python benchmarks/run_faster_whisper.py MODEL OUTPUT_DIRECTORY MEDIA... [--beam 1] [--translate]

Loads the model once. Writes one JSON file per recording, in the schema of `subtool make -f json`.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import platformdirs
from faster_whisper import BatchedInferencePipeline, WhisperModel


def convert_checkpoint(model_name: str) -> Path:
    """Convert subtool's checkpoint to CTranslate2 format, unless cached. Return its directory."""
    model_directory = platformdirs.user_cache_path("subtool-benchmarks") / model_name
    if not model_directory.exists():
        from ctranslate2.converters import TransformersConverter

        repository = "openai/whisper-" + {"turbo": "large-v3-turbo"}.get(model_name, model_name)
        converter = TransformersConverter(
            repository, copy_files=["tokenizer.json", "preprocessor_config.json"]
        )
        converter.convert(str(model_directory), quantization="int8")
    return model_directory


def read_samples(path: Path) -> np.ndarray:
    """Decode `path` to 16 kHz mono with ffmpeg, since faster-whisper 1.2.1 fails with PyAV 19."""
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", f"file:{path}"]
    command += ["-ac", "1", "-ar", "16000", "-f", "f32le", "pipe:1"]
    return np.frombuffer(subprocess.check_output(command), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("media", type=Path, nargs="+")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--translate", action="store_true")
    options = parser.parse_args()
    model_directory = convert_checkpoint(options.model)
    model = WhisperModel(
        str(model_directory), "cpu", compute_type="int8", cpu_threads=os.cpu_count()
    )
    pipeline = BatchedInferencePipeline(model)
    task = "translate" if options.translate else "transcribe"
    options.output_directory.mkdir(parents=True, exist_ok=True)
    for path in options.media:
        segments, info = pipeline.transcribe(
            read_samples(path), task=task, beam_size=options.beam, word_timestamps=True
        )
        segment_dicts = [
            vars(segment) | {"words": [vars(word) for word in segment.words]}
            for segment in segments
        ]
        result = json.dumps({"language": info.language, "segments": segment_dicts}, default=float)
        (options.output_directory / f"{path.stem}.json").write_text(result)


if __name__ == "__main__":
    main()
