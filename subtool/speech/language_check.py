"""A check of the language that the user named against the language of the speech."""

from collections.abc import Sequence

from subtool.speech.language_detection import (
    CONFUSABLE_LANGUAGES,
    FALSE_POSITIVE_LANGUAGES,
    LanguageScores,
    select_main_language,
)

# Close relatives, which Whisper may detect in place of one another throughout a recording.
RELATED_LANGUAGES = [
    *CONFUSABLE_LANGUAGES,
    {"ru", "uk", "be"},
    {"bg", "mk", "sr"},
    {"es", "ca", "gl"},
    {"fr", "ca", "oc"},
    {"fr", "ht"},
    {"de", "lb", "yi"},
    {"no", "nn", "is", "fo"},
    {"hi", "ur", "pa", "mr", "ne", "gu", "sd", "sa"},
    {"bn", "as"},
    {"ta", "ml"},
    {"te", "kn"},
    {"fa", "tg", "ps"},
    {"tr", "az", "tk", "uz", "kk", "tt", "ba"},
    {"th", "lo"},
    {"ms", "id", "jw", "su"},
    {"ar", "mt"},
]
MIN_CHECKED_SPEECH_SECONDS = 3  # detection is unreliable on less; guess
# The named language is plausible for a window from this probability, which an accent keeps.
MIN_PLAUSIBLE_PROB = 0.03  # guess
MIN_PLAUSIBLE_FRACTION = 0.15  # of the speech, so that a film may be largely foreign; guess
MIN_DETECTED_PROB = 0.6  # the mean over the speech; guess


def find_contradicting_language(window_scores: Sequence[LanguageScores], named: str) -> str | None:
    """Return the language of the speech if it is clearly not `named`. Both are Whisper codes."""
    total_seconds = sum(scores.speech_seconds for scores in window_scores)
    if total_seconds < MIN_CHECKED_SPEECH_SECONDS:
        return None
    relatives = {named}.union(*(group for group in RELATED_LANGUAGES if named in group))
    detected, plausible_seconds, detected_seconds = select_main_language(window_scores), 0.0, 0.0
    for speech_seconds, probs in window_scores:
        if sum(probs.get(language, 0) for language in relatives) >= MIN_PLAUSIBLE_PROB:
            plausible_seconds += speech_seconds
        detected_seconds += speech_seconds * max(probs.values())
    is_contradicted = (
        plausible_seconds < MIN_PLAUSIBLE_FRACTION * total_seconds
        and detected_seconds >= MIN_DETECTED_PROB * total_seconds
        and detected not in FALSE_POSITIVE_LANGUAGES
    )
    return detected if is_contradicted else None
