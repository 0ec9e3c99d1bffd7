"""Time cue layout and rule checking on long synthetic transcripts.

python benchmarks/layout.py
"""

import argparse
import random
import time

from subtool.captions.checks import check_document
from subtool.captions.layout import lay_out_cues
from subtool.document import Document, Word
from subtool.preset import load_preset

HOUR_MS = 3_600_000
SAMPLE_TEXTS = {
    "en": "When the ferry left the harbour, we stood at the rail and watched the lights of the "
    "town go out one by one. Nobody spoke. I had told Dr. Alvarez that it would take a week, "
    "but she knew better than to believe me.",
    "ja": "船が港を出ると、私たちは手すりのそばに立って町の明かりが消えていくのを見ていた。"
    "誰も話さなかった。",
    "th": "เมื่อเรือออกจากท่า เรายืนอยู่ที่ราวและมองดูแสงไฟของเมืองดับลงทีละดวง ไม่มีใครพูดอะไรเลย ",
}
# Nearly continuous speech: 30,000 words in three hours. In ja and th, a word is one character.
MEAN_WORD_DURATION_MS = {"en": 290, "ja": 130, "th": 100}
MAX_PAUSE_MS = 1200  # after a punctuation mark
MEAN_SHOT_DURATION_MS = 4000
RANDOM_PREFIX_COUNT = 5000


def build_document(language: str, hours: float) -> Document:
    """Return a transcript that repeats the sample text for `hours`, with random shot changes.

    Long words get a random prefix, so that there are as many distinct words as in a real film.
    """
    rng, words, time_ms = random.Random(0), [], 0
    text = SAMPLE_TEXTS[language]
    while time_ms < hours * HOUR_MS:
        for token in [f" {word}" for word in text.split()] if language == "en" else text:
            if len(token) > 6:
                token = f" {rng.randrange(RANDOM_PREFIX_COUNT):x}{token[4:]}"
            duration_ms = round(MEAN_WORD_DURATION_MS[language] * rng.uniform(0.5, 1.5))
            words.append(Word(token, time_ms, time_ms + duration_ms))
            time_ms += duration_ms + (rng.randrange(MAX_PAUSE_MS) if token[-1] in ".,。、" else 0)
    shots = tuple(sorted(rng.sample(range(time_ms), time_ms // MEAN_SHOT_DURATION_MS)))
    return Document(
        language, language, time_ms, (24000, 1001), words=tuple(words), shot_changes=shots
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("language  preset   hours    words    cues  layout s  check s")
    for language, preset_name, hours in [
        ("en", "default", 3),
        ("en", "netflix", 3),
        ("ja", "netflix", 3),
        ("th", "default", 3),
        ("en", "default", 30),
    ]:
        document, preset = build_document(language, hours), load_preset(preset_name)
        start_time = time.perf_counter()
        document = lay_out_cues(document, preset)
        layout_end_time = time.perf_counter()
        check_document(document, preset)
        check_seconds = time.perf_counter() - layout_end_time
        print(
            f"{language:9} {preset_name:8} {hours:5} {len(document.words):8} {len(document.cues):7}"
            f" {layout_end_time - start_time:9.2f} {check_seconds:8.2f}"
        )


if __name__ == "__main__":
    main()
