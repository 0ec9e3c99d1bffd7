"""Builders of words, window results and VAD results, for tests that run no model."""

import re

import numpy as np
from hypothesis import settings
from msgspec.structs import replace

from subtool.speech.hallucination_filter import Phrase
from subtool.speech.screening import Screening
from subtool.speech.speaker_activity import CHUNK_FRAMES, SpeakerActivity
from subtool.speech.vad import VAD_FRAME_MS, VoiceActivity
from subtool.speech.window_transcriber import WindowResult
from subtool.speech.windows import Window
from subtool.speech.word_timestamps import TimedWord

seeded_settings = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def make_words(text, start=0, word_ms=400, probability=0.9, **fields):
    """Split `text` at spaces and "|" into consecutive words of `word_ms` each."""
    return [
        TimedWord(
            part, start + index * word_ms, start + (index + 1) * word_ms, probability, **fields
        )
        for index, part in enumerate(re.findall(" ?[^ |]+", text))
    ]


def make_phrase(text, start=0, rejection_reason="", is_conclusive=False, **options):
    return Phrase(tuple(make_words(text, start, **options)), rejection_reason, is_conclusive)


def make_result(span, *phrases, language="en", singing_spans=()):
    phrases = tuple(
        replace(phrase, words=tuple(replace(word, language=language) for word in phrase.words))
        for phrase in phrases
    )
    screening = Screening(singing_spans=singing_spans)
    return WindowResult(Window((span,), span), language, {language: 1.0}, phrases, screening)


def make_vad(speech_spans, duration_ms=90_000, clear_prob=1.0, voice_prob=1.0):
    """Both detectors give their probability within `speech_spans`, and 0 elsewhere."""
    mask = np.zeros(duration_ms // VAD_FRAME_MS + 1, np.float32)
    for start, end in speech_spans:
        mask[start // VAD_FRAME_MS : end // VAD_FRAME_MS] = 1
    return VoiceActivity(
        speech_probs=mask * max(clear_prob, voice_prob),
        clear_probs=mask * clear_prob,
        voice_probs=mask * voice_prob,
        overlap_probs=mask * 0,
        speech_spans=tuple(speech_spans),
        probable_spans=tuple(speech_spans),
        speakers=SpeakerActivity(0, np.ones((1, CHUNK_FRAMES, 7)) / 7),
        duration_ms=duration_ms,
    )


def join_text(parts):
    return "".join(part.text for part in parts)
