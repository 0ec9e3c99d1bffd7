"""A stub prober, decoder and model. A media file is the JSON of a `Recording`."""

import random
from contextlib import nullcontext
from types import SimpleNamespace
from typing import NamedTuple

import msgspec

from subtool.document import Document, Word
from subtool.media.probe import AudioStream, MediaInfo

WORDS_PER_SENTENCE = 7
SENTENCE_PERIOD_MS = 3600
WORD_PERIOD_MS = 400
WORD_DURATION_MS = 340
PROBING_MODULES = ("pipeline.stages", "batch.probes", "commands.make", "commands.sync")


class Recording(NamedTuple):
    sentence_ids: tuple[int, ...]
    offset_ms: int = 1000

    def build_transcript(self):
        """Return a transcript in which every word is unique."""
        words, speech = [], []
        for position, sentence_id in enumerate(self.sentence_ids):
            generator = random.Random(sentence_id)
            sentence_start = self.offset_ms + position * SENTENCE_PERIOD_MS
            for index in range(WORDS_PER_SENTENCE):
                text = "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=5))
                text = text if index else text.capitalize()
                text += "." if index == WORDS_PER_SENTENCE - 1 else ""
                start = sentence_start + index * WORD_PERIOD_MS
                words.append(Word(f" {text}", start, start + WORD_DURATION_MS, 0.9))
            speech.append((sentence_start, words[-1].end))
        return Document("en", "en", words[-1].end + 5000, words=tuple(words), speech=tuple(speech))


def read_transcript(path):
    return msgspec.json.decode(path.read_bytes(), type=Recording).build_transcript()


def probe_media(path):
    stream = AudioStream(0, 1, "flac", "und", "", frozenset(), 0, 1, "mono", 0)
    return MediaInfo(path, "matroska", 0, read_transcript(path).duration, None, (stream,), ())


def decode_audio(media, stream):
    return nullcontext(SimpleNamespace(path=media.path, warnings=[]))


class StubSession:
    def __init__(self):
        self.request_count = 0

    def run_requests(self, requests):
        for request in requests:
            self.request_count += 1
            yield request, read_transcript(request.audio.path)


def install_stubs(monkeypatch):
    """Replace ffprobe, ffmpeg and the model, and return the stub session."""
    session = StubSession()
    for module in PROBING_MODULES:
        monkeypatch.setattr(f"subtool.{module}.probe_media", probe_media)
    monkeypatch.setattr("subtool.pipeline.track_inputs.decode_audio", decode_audio)
    monkeypatch.setattr("subtool.pipeline.runner.load_model", lambda model, report: session)
    return session
