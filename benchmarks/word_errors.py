"""Attribution of a transcript's word errors to its parts, for scoring confidence."""

import jiwer
import numpy as np
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

CHARACTER_SCORED_LANGUAGES = ("zh", "ja")
NORMALIZERS = {"en": EnglishTextNormalizer()}
NORMALIZERS |= dict.fromkeys(CHARACTER_SCORED_LANGUAGES, BasicTextNormalizer())
DEFAULT_NORMALIZER = BasicTextNormalizer(remove_diacritics=True)
CHECKED_FRACTION = 0.2  # of the cues


def split_units(text, language):
    """Return the normalised words of `text`, or its characters for Chinese and Japanese."""
    units = NORMALIZERS.get(language, DEFAULT_NORMALIZER)(text).split()
    return list("".join(units)) if language in CHARACTER_SCORED_LANGUAGES else units


def count_errors(reference, texts):
    """Return the error count of each of `texts`. An omitted word counts for the next text."""
    language, counts = reference["language"], np.zeros(len(texts), int)
    units = [(unit, i) for i, text in enumerate(texts) for unit in split_units(text, language)]
    if not units:
        return counts
    actual, owners = zip(*units, strict=True)
    expected = " ".join(split_units(reference["text"], language))
    for chunk in jiwer.process_words(expected, " ".join(actual)).alignments[0]:
        indices = range(chunk.hyp_start_idx, chunk.hyp_end_idx)
        if chunk.type == "delete":
            indices = [chunk.hyp_start_idx] * (chunk.ref_end_idx - chunk.ref_start_idx)
        for index in indices if chunk.type != "equal" else ():
            counts[owners[min(index, len(owners) - 1)]] += 1
    return counts


def count_found_errors(confidences, error_counts):
    """Return the sum of `error_counts` over the CHECKED_FRACTION of least confident cues."""
    order = np.argsort(confidences, kind="stable")
    return np.asarray(error_counts)[order[: int(CHECKED_FRACTION * len(order))]].sum()
