import pytest
from msgspec.structs import replace

from subtool.captions.words import interpolate_word_times
from subtool.document import Document


@pytest.fixture(scope="session")
def build_transcript():
    """A function that returns a transcript of utterances, each a (start, end, text) or a text.

    A text that starts with ">" starts a turn. One without times follows the previous utterance.
    """

    def build_document(*utterances, language="en"):
        words = []
        for utterance in utterances:
            if isinstance(utterance, str):
                start = words[-1].end + 200 if words else 0
                utterance = start, start + 120 * len(utterance), utterance
            start, end, text = utterance
            space = "" if language in ("ja", "zh") else " "
            first, *others = interpolate_word_times(space + text.lstrip(">"), (start, end))
            words += [replace(first, is_turn_start=text[0] == ">"), *others]
        return Document(language, language, words=tuple(words))

    return build_document
