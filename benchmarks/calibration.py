"""Fit the weights of subtool/speech/calibration.py, and cross-validate them by recording.

python benchmarks/calibration.py CORPUS... [--model small --model turbo]

Each CORPUS has the layout that accuracy.py describes. Prints the weights, and for each corpus and
model the expected and actual errors, with weights that were fitted without the scored recording.
"""

import argparse
import json
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from word_errors import CHARACTER_SCORED_LANGUAGES, count_errors, count_found_errors

from subtool.captions.layout import lay_out_cues
from subtool.media.audio import decode_audio
from subtool.media.probe import probe_media, select_audio_stream
from subtool.preset import load_preset
from subtool.speech import assembly, calibration
from subtool.speech.model_session import ModelSession
from subtool.speech.request import TranscriptionRequest

MAX_WORD_WEIGHT = 4  # a word beside several omitted words counts this many times at most
L2_PENALTY = 3.0
NEWTON_STEP_COUNT = 12


class Recording(NamedTuple):
    group: str  # the corpus and the model
    name: str
    features: np.ndarray  # shape (word, feature)
    word_errors: np.ndarray
    cue_indices: np.ndarray  # per word
    cue_errors: np.ndarray


def label_recording(group, name, reference, words, vad, cues):
    """Return the features and error counts of `words`, which were laid out as `cues`."""
    features = calibration.compute_features(words, vad)
    cue_starts = [cue.words[0].start for cue in cues[1:]]
    cue_indices = np.searchsorted(cue_starts, [word.start for word in words], "right")
    cue_errors = count_errors(reference, [cue.text for cue in cues])
    # Single words normalise differently, as in "twenty one", so a correct cue overrides them.
    word_errors = count_errors(reference, [word.text for word in words])
    word_errors *= cue_errors[cue_indices] > 0
    matrix = np.stack([features[name] for name in calibration.WEIGHTS], 1)
    return Recording(group, name, matrix, word_errors, cue_indices, cue_errors)


def transcribe_corpus(corpus, model):
    session = ModelSession(model)
    for path in sorted(corpus.glob("*.json")):
        reference = json.loads(path.read_bytes())
        is_scored = reference["language"] not in CHARACTER_SCORED_LANGUAGES
        if reference["kind"] in ("song", "nonspeech") or not is_scored:
            continue
        media = probe_media(path.with_suffix(".opus"))
        with (
            decode_audio(media, select_audio_stream(media)) as audio,
            mock.patch.object(assembly, "calibrate_words", wraps=assembly.calibrate_words) as spy,
        ):
            [(_, document)] = session.run_requests([TranscriptionRequest(audio)])
        words, vad, *_ = spy.call_args.args
        cues = lay_out_cues(document, load_preset()).cues
        yield label_recording(f"{corpus.name}, {model}", path.stem, reference, words, vad, cues)


def predict_errors(features, weights):
    return 1 / (1 + np.exp(-features @ weights))


def fit_weights(recordings):
    """Return the weights of a logistic regression, by Newton's method."""
    features = np.concatenate([recording.features for recording in recordings])
    errors = np.concatenate([recording.word_errors for recording in recordings])
    counts, weights = errors.clip(1, MAX_WORD_WEIGHT), np.zeros(features.shape[1])
    for _ in range(NEWTON_STEP_COUNT):
        probs = predict_errors(features, weights)
        gradient = features.T @ (counts * (probs - (errors > 0))) + L2_PENALTY * weights
        hessian = (features.T * counts * probs * (1 - probs)) @ features
        weights -= np.linalg.solve(hessian + L2_PENALTY * np.eye(len(weights)), gradient)
    return weights


def print_report(recordings):
    weights_by_name = {
        name: fit_weights([each for each in recordings if each.name != name])
        for name in {recording.name for recording in recordings}
    }
    for group, members in groupby(recordings, key=lambda recording: recording.group):
        log_confidences, cue_errors, expected_count = [], [], 0
        for _, name, features, _, cue_indices, errors in members:
            probs = predict_errors(features, weights_by_name[name])
            log_confidences += list(np.bincount(cue_indices, np.log1p(-probs), len(errors)))
            cue_errors += list(errors)
            expected_count += probs.sum()
        found_fraction = count_found_errors(log_confidences, cue_errors) / sum(cue_errors)
        print(
            f"{group}: {sum(cue_errors)} errors, {expected_count:.0f} expected, "
            f"{found_fraction:.1%} in the least confident fifth of the cues"
        )
    print(dict(zip(calibration.WEIGHTS, fit_weights(recordings).round(2).tolist(), strict=True)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path, nargs="+", metavar="CORPUS")
    parser.add_argument("--model", action="append")
    options = parser.parse_args()
    models = options.model or ["small", "turbo"]
    pairs = ((corpus, model) for model in models for corpus in options.corpora)
    print_report([recording for pair in pairs for recording in transcribe_corpus(*pair)])


if __name__ == "__main__":
    main()
