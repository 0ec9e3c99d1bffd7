"""Find commands for the palette by the words that subtitlers use for them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from subtool.review.keymap import Command

MIN_STEM_LENGTH = 4  # from which a keyword also matches its longer forms, as spot does spotting
MIN_TYPO_SIMILARITY = 0.75  # accepts one wrong letter in four

# Comma-separated search phrases by command name. The palette lists commands in this order, and
# then those that have no entry.
KEYWORDS = {
    "edit": "type, correct, fix, change text",
    "edit_times": "spot, timing, retime, type in point, type out point, duration, length",
    "split": "divide, cut",
    "merge": "join, combine",
    "italics": "italic, slant, emphasis, style, format, off-screen, voice-over",
    "top": "raise, lower, placement, move up, move down, alignment, an8, vertical",
    "alternatives": "spelling suggestions, suggest, correct word, candidates, guess",
    "next_misspelling": "spell, spelling, spell check, spellcheck, typo, dictionary, proofread",
    "replace": "substitute, rename, change all",
    "shift": "offset, delay, sync, move, retime, earlier, later, ripple",
    "comment": "note, remark, annotation, query, bookmark",
    "speaker_change": "speaker, turn, voice, dialogue",
    "time_format": "timecode, time code, tc, smpte, frames, milliseconds, drop-frame, non-drop, "
    "ndf, df, display",
    "save": "write, deliver",
    "export": "save as, convert, deliver, srt, vtt, ass, ttml",
    "undo": "revert",
    "quit": "exit, close",
    "set_in": "set in, in point, mark in, spot, set start, start time, cue in",
    "set_out": "set out, out point, mark out, spot, set end, end time, cue out",
    "frame_rate": "rate, fps, framerate, timecode",
    "slower": "speed, playback rate, slow down, slow motion, tempo",
    "faster": "speed, playback rate, speed up, fast, tempo",
    "normal_speed": "speed, playback rate, reset speed",
    "add_to_glossary": "spelling, dictionary, learn word, ignore word, accept word, name, term",
    "insert": "insert, new, create",
    "delete": "remove, erase",
    "sign": "forced narrative, title, caption, insert, overlap",
    "dashes": "speaker, dialogue, dialog, hyphen, dual",
    "rebreak": "line break, wrap, rewrap, balance, auto break, reflow",
    "check": "approve, accept, ok, done, verify, reviewed, uncheck, dismiss",
    "check_and_next": "approve, accept, ok",
    "next_flag": "error, warning, problem, issue, violation, qc, reading speed, cps",
    "previous_flag": "error, warning, problem",
    "next_confidence": "worst, doubtful, unsure, uncertain",
    "uncued": "missing, missed, gap, untitled",
    "find": "search",
    "find_next": "search again",
    "find_previous": "search back",
    "go_to": "goto, jump, seek, timecode, number",
    "play": "pause, listen, hear, audio, preview",
    "play_on": "continue, continuous, watch, preview",
    "loop": "repeat",
    "rewind": "seek, scrub",
    "forward": "seek, scrub",
    "frame_back": "step, previous frame",
    "frame_on": "step, next frame",
    "merge_back": "join, combine",
    "word_to_next": "move word, push",
    "word_to_previous": "move word, push",
    "word_from_next": "move word, pull, fetch",
    "word_from_previous": "move word, pull, fetch",
    "in_earlier": "nudge, in point, start, extend",
    "in_later": "nudge, in point, start, trim, shorten",
    "out_earlier": "nudge, out point, end, trim, shorten",
    "out_later": "nudge, out point, end, extend, lengthen",
    "snap_speech": "spot, fit, align, audio",
    "snap_in": "cut, scene, in point",
    "snap_out": "cut, scene, out point",
    "select_down": "range, multiple, block",
    "select_all": "range, everything",
    "listen_again": "retranscribe, model, language, recognize",
    "restore": "removed, recover",
    "reload": "revert, discard, draft",
    "help": "keys, shortcuts, keyboard, legend",
    "toggle_theme": "colour, color",
}
_RANK_BY_NAME = {name: rank for rank, name in enumerate(KEYWORDS)}
_SYNONYMS = {"subtitle": "cue", "subtitles": "cues", "event": "cue"}


def search_commands[Target](
    commands: Iterable[Command[Target]], query: str
) -> list[Command[Target]]:
    """Return the `commands` that match `query`, best first. A blank query matches all of them."""
    ordered = sorted(commands, key=lambda command: _RANK_BY_NAME.get(command.name, len(KEYWORDS)))
    phrases = {command.name: _list_phrases(command) for command in ordered}
    vocabulary = {word for items in phrases.values() for phrase in items for word in phrase}
    words = [_correct_word(word, vocabulary) for word in _split_words(query)]
    if not words:
        return ordered
    scores = {name: _score_phrases(items, words) for name, items in phrases.items()}
    min_match_count = max(max(scores.values(), default=(0,))[0], 1)
    matches = [command for command in ordered if scores[command.name][0] >= min_match_count]
    return sorted(matches, key=lambda command: scores[command.name], reverse=True)


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _list_phrases[Target](command: Command[Target]) -> list[list[str]]:
    texts = command.help, command.name, *KEYWORDS.get(command.name, "").split(",")
    return list(map(_split_words, texts))


def _is_match(typed_word: str, word: str) -> bool:
    is_longer_form = len(word) >= MIN_STEM_LENGTH and typed_word.startswith(word)
    return is_longer_form or word.startswith(typed_word)


def _correct_word(typed_word: str, vocabulary: set[str]) -> str:
    typed_word = _SYNONYMS.get(typed_word, typed_word)
    if any(_is_match(typed_word, word) for word in vocabulary):
        return typed_word
    return next(iter(get_close_matches(typed_word, vocabulary, 1, MIN_TYPO_SIMILARITY)), typed_word)


def _score_phrases(phrases: list[list[str]], typed_words: list[str]) -> tuple[int, bool, bool]:
    """Return (matched word count, is a whole phrase, is the start of a phrase)."""
    words = [word for phrase in phrases for word in phrase]
    return (
        sum(any(_is_match(typed, word) for word in words) for typed in typed_words),
        typed_words in phrases,
        any(" ".join(phrase).startswith(" ".join(typed_words)) for phrase in phrases),
    )
