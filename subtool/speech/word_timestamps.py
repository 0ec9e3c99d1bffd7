"""Word timestamps from Whisper's cross-attention and dynamic time warping (DTW).

The decoder is teacher-forced with one or two characters per token, which locates word edges about
twice as precisely as subword tokens do. DTW then assigns each encoder frame to a character or to
an optional pause between words. Pauses absorb silence, and speech that no character attends to.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from subtool.document import Span, Word
from subtool.spans import get_duration, merge_spans
from subtool.speech.text import UntimedWord, ends_clause
from subtool.speech.vad import SPEECH_OFFSET_PROB, find_true_runs
from subtool.speech.windows import ENCODER_FRAME_MS, WindowAudio
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS
from subtool.whisper.dtw import CostMatrix
from subtool.whisper.engine import AttentionRequest, ModelTask
from subtool.whisper.tokenizer import Tokenizer

MAX_WORD_CHARACTERS = 60  # fits in one decoder pass even at 4 tokens per character
TARGET_PASS_TOKENS = 256  # attention is diffuse on text much longer than in training; guess
PASS_CONTEXT_TOKENS = 48  # of preceding text, to position the decoder in a later pass; guess
# A character's DTW score for a frame is its attention weight divided by the frame's L2 norm plus
# this offset. The score is below 1, and lower in frames where all weights are small.
ATTENTION_NORM_OFFSET = 0.03  # guess
PAUSE_SCORE_IN_SPEECH = 0.15  # per frame; guess
PAUSE_SCORE_IN_SILENCE = 0.7  # per frame; guess
MAX_INTRA_WORD_SILENCE_FRAMES = 12  # more means that the word is misaligned across a pause; guess
MIN_SKIPPED_FRAMES = 30  # of speech, in a pause within a clause; guess
SKIP_BONUS = 10  # about the score of one short word, so that no more are moved; guess
PEAK_TOLERANCE_FRAMES = 6  # an attention peak this close to a word still supports it; guess


class TimedWord(Word, frozen=True, omit_defaults=True):
    """A word with the evidence for it. `probability` is the model's own, and not calibrated."""

    attention_support: float = 1.0  # fraction of its characters whose attention peak is in its span
    logprobs: tuple[float, ...] = ()  # as in `UntimedWord`
    rival_prob: float = 0.0  # likewise
    is_recovered: bool = False  # by the second pass


def align_words(
    words: Sequence[UntimedWord], audio: WindowAudio, tokenizer: Tokenizer, language: str
) -> ModelTask[list[TimedWord]]:
    """Return `words` with timestamps in `audio`, which must be the task's last encoded window.

    Each character needs one encoder frame, so trailing words are dropped if `audio` is too short.
    """
    texts = [word.text[:MAX_WORD_CHARACTERS] for word in words]
    offsets = np.cumsum([0, *map(len, texts)])
    offsets = offsets[offsets <= len(audio.times_ms)]
    if len(offsets) < 2:
        return []
    attention = yield from _compute_attention(texts[: len(offsets) - 1], audio, tokenizer, language)
    pause_rows = offsets + np.arange(len(offsets))
    matrix = _build_cost_matrix(attention, pause_rows, audio)
    path = yield matrix
    is_boundary = np.array([True, *(ends_clause(word.text) for word in words)])[: len(offsets)]
    is_boundary[-1] = True
    if (bonuses := _compute_skip_bonuses(path, pause_rows[~is_boundary], audio)).any():
        rows = torch.from_numpy(pause_rows[is_boundary]).to(matrix.costs.device)
        matrix.costs[rows] -= torch.from_numpy(bonuses).to(matrix.costs)
        path = yield matrix
    starts = np.searchsorted(path, pause_rows[:-1] + 1)
    ends = np.searchsorted(path, pause_rows[1:])
    peaks = np.split(attention.max(1).indices.cpu().numpy(), offsets[1:-1])
    spans = [trim_to_longest_voiced_run(span, audio) for span in zip(starts, ends, strict=True)]
    for index in reversed(range(len(spans) - 1)):
        word_peaks, (next_start, next_end) = peaks[index], spans[index + 1]
        precedes_pause = next_start - spans[index][1] > MAX_INTRA_WORD_SILENCE_FRAMES
        # A clause's last word may attend to the next clause's onset, but belongs before the pause.
        is_movable = next_end - next_start > 1 and not is_boundary[index + 1]
        min_peak_frame = next_start - PEAK_TOLERANCE_FRAMES
        if precedes_pause and is_movable and np.median(word_peaks) >= min_peak_frame:
            # DTW put this word before the pause, but its attention peaks after it. Divide the
            # next word's frames between the two by character count.
            character_count = len(word_peaks) + len(peaks[index + 1])
            boundary = next_start + (next_end - next_start) * len(word_peaks) // character_count
            boundary = max(boundary, next_start + 1)
            spans[index : index + 2] = (next_start, boundary), (boundary, next_end)
    return [
        build_timed_word(word, span, audio, _compute_attention_support(word_peaks, span))
        for word, span, word_peaks in zip(words, spans, peaks, strict=False)
    ]


def _compute_skip_bonuses(
    path: np.ndarray, mid_clause_rows: np.ndarray, audio: WindowAudio
) -> np.ndarray:
    """Return a score per frame, for pauses between clauses to take untranscribed speech.

    After speech that Whisper skipped, the first word attends to that speech's onset. The DTW `path`
    then strands the word there, and assigns the speech to one of the pause rows `mid_clause_rows`.
    """
    bonuses = np.zeros(len(path), np.float32)
    for start, stop in find_true_runs(np.isin(path, mid_clause_rows)):
        if np.sum(audio.speech_probs[start:stop] > SPEECH_OFFSET_PROB) >= MIN_SKIPPED_FRAMES:
            bonuses[start:stop] = SKIP_BONUS / (stop - start)
    return bonuses


def _compute_attention_support(peak_frames: np.ndarray, frame_span: Span) -> float:
    """Return the fraction of a word's per-character attention peaks in or near its `frame_span`."""
    low, high = frame_span[0] - PEAK_TOLERANCE_FRAMES, frame_span[1] + PEAK_TOLERANCE_FRAMES
    return float(((peak_frames >= low) & (peak_frames < high)).mean())


def build_timed_word(
    word: UntimedWord, frame_span: Span, audio: WindowAudio, attention_support: float
) -> TimedWord:
    first, last = frame_span
    half_frame_ms = ENCODER_FRAME_MS // 2  # a frame is centred on its time
    start_ms = int(audio.times_ms[first]) - half_frame_ms
    end_ms = int(audio.times_ms[last - 1]) + half_frame_ms
    return TimedWord(
        word.text,
        max(start_ms, 0),
        end_ms,
        round(word.probability, 3),
        alternatives=word.alternatives,
        attention_support=attention_support,
        logprobs=word.logprobs,
        rival_prob=word.rival_prob,
    )


def trim_to_longest_voiced_run(frame_span: Span, audio: WindowAudio) -> Span:
    """Return the longest speech run in `frame_span` if long pauses split it, else `frame_span`."""
    first, last = frame_span
    is_voiced = audio.speech_probs[first:last] > SPEECH_OFFSET_PROB
    if last - first - np.count_nonzero(is_voiced) <= MAX_INTRA_WORD_SILENCE_FRAMES:
        return frame_span
    voiced_runs = merge_spans(find_true_runs(is_voiced), MAX_INTRA_WORD_SILENCE_FRAMES)
    if len(voiced_runs) < 2:
        return frame_span
    start, end = max(voiced_runs, key=get_duration)
    return first + start, first + end


def _compute_attention(
    texts: Sequence[str], audio: WindowAudio, tokenizer: Tokenizer, language: str
) -> ModelTask[Tensor]:
    """Return cross-attention, shaped (characters, encoder frames), with `texts` teacher-forced.

    `texts` holds one string per word. Long text is divided evenly among several decoder passes.
    """
    tokenized = [list(_tokenize_characters(text, tokenizer)) for text in texts]
    token_counts = [sum(len(unit_tokens) for _, unit_tokens in word) for word in tokenized]
    pass_count = max(1, math.ceil((sum(token_counts) - PASS_CONTEXT_TOKENS) / TARGET_PASS_TOKENS))
    characters_per_pass = sum(map(len, texts)) / pass_count
    matrices, word_index = [], 0
    while word_index < len(tokenized):
        context = tokenizer.encode("".join(texts[:word_index]))[-PASS_CONTEXT_TOKENS:]
        tokens = [*tokenizer.build_prefix(language), tokenizer.no_timestamps, *context]
        rows: list[int] = []
        while (
            word_index < len(tokenized)
            and len(rows) < characters_per_pass
            and len(tokens) + token_counts[word_index] <= MAX_TEXT_TOKENS
        ):
            for character_count, unit_tokens in tokenized[word_index]:
                rows += [len(tokens) - 1] * character_count
                tokens += unit_tokens
            word_index += 1
        matrices.append((yield AttentionRequest(tokens, len(audio.times_ms)))[rows])
    return torch.cat(matrices)


def _tokenize_characters(text: str, tokenizer: Tokenizer) -> Iterator[tuple[int, list[int]]]:
    """Yield (character count, tokens) for `text`, split into characters or lowercase letter pairs.

    A pair is used if it is one token. Pairs align as accurately, and need a third fewer tokens.
    """
    while text:
        unit = text[:2]
        tokens = tokenizer.encode(unit) if unit.isalpha() and unit.islower() else []
        if len(tokens) != 1:
            unit, tokens = text[0], tokenizer.encode(text[0])
        yield len(unit), tokens
        text = text[len(unit) :]


def _build_cost_matrix(attention: Tensor, pause_rows: np.ndarray, audio: WindowAudio) -> CostMatrix:
    """Return DTW costs (characters + pauses, frames) from `attention` (characters, frames).

    `pause_rows` are the indices of the rows between words, which absorb silence and can be skipped.
    """
    is_optional = np.zeros(pause_rows[-1] + 1, bool)
    is_optional[pause_rows] = True
    probs = audio.speech_probs
    pause_scores = PAUSE_SCORE_IN_SPEECH * probs + PAUSE_SCORE_IN_SILENCE * (1 - probs)
    character_costs = -attention / (attention.square().sum(0).sqrt() + ATTENTION_NORM_OFFSET)
    costs = torch.cat([character_costs, -torch.from_numpy(pause_scores).to(character_costs)[None]])
    row_indices = np.where(is_optional, len(character_costs), np.cumsum(~is_optional) - 1)
    return CostMatrix(costs[row_indices], torch.from_numpy(is_optional).to(costs.device))
