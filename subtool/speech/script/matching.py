"""Character-level sequence alignment of a script to a transcript.

Aligning characters instead of words tolerates spelling differences and needs no spaces. Seeds,
which are long substrings of both texts, split them into small blocks, so the run time is linear.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from subtool.whisper.dtw import compile_kernel

OffsetPair = tuple[int, int]  # character offsets in the script and in the transcript

SEED_BYTES = 15  # of UTF-8: 3 or 4 English words, or 5 Chinese characters; guess
MAX_SEED_OCCURRENCES = 8  # tried for a substring that the script repeats; guess
MAX_SEED_DRIFT_CHARACTERS = 20  # between the diagonals of neighbouring seeds; guess
MIN_BLOCK_CHARACTERS = 120  # guess
MAX_BLOCK_CHARACTERS = 5000  # per text; only the two ends of a longer block are aligned; guess
MATCH_SCORE = 2  # guess
IDEOGRAPH_MATCH_SCORE = 4  # guess
MISMATCH_SCORE = -1  # guess
FIRST_IDEOGRAPH_CODE_POINT = 0x3400
# A gap is penalised at its two edges and not by length, so a missing chapter costs no more than a
# missing line. Speakers skip and add whole sentences, so the penalty is lower between sections.
GAP_EDGE_PENALTY = 3  # guess
SECTION_GAP_EDGE_PENALTY = 1  # guess
# Limits between consecutive equal characters of one match cluster.
MAX_CLUSTER_DRIFT_CHARACTERS = 8  # the difference between the texts' advances; guess
MAX_CLUSTER_GAP_CHARACTERS = 20  # the advance in either text; guess
# Alignment states. A deletion is only in the script, and an insertion only in the transcript.
ALIGNED, DELETION, INSERTION = 0, 1, 2
UNREACHABLE_SCORE = -(2**28)


def match_characters(
    script: Sequence[str], transcript: Sequence[str], is_section_start: Sequence[bool]
) -> np.ndarray:
    """Return, for each character of `script`, its aligned offset in `transcript`, or -1 if none.

    Both are word lists, and offsets are into their concatenated text. The offsets increase, and
    aligned characters may differ. `is_section_start` marks the script words that start a sentence
    or line, where a gap costs less.
    """
    script_codes, transcript_codes = encode_code_points(script), encode_code_points(transcript)
    edge_penalties = np.full(len(script_codes) + 1, GAP_EDGE_PENALTY, np.int32)
    edge_penalties[get_word_offsets(script)[[*is_section_start, True]]] = SECTION_GAP_EDGE_PENALTY
    alignment = np.full(len(script_codes), -1)
    boundaries = _select_block_boundaries(_find_longest_chain(_find_seeds(script, transcript)))
    end = len(script_codes), len(transcript_codes)
    for (top, left), (bottom, right) in pairwise([(0, 0), *boundaries, end]):
        rows, columns = _get_block_indices(top, bottom), _get_block_indices(left, right)
        block_alignment = _align_block(
            script_codes[rows], transcript_codes[columns], edge_penalties[np.append(rows, bottom)]
        )
        alignment[rows[block_alignment >= 0]] = columns[block_alignment[block_alignment >= 0]]
    return _remove_insignificant_matches(alignment, script_codes, transcript_codes)


def encode_code_points(words: Sequence[str]) -> np.ndarray:
    return np.frombuffer("".join(words).encode("utf-32-le"), np.int32)


def get_word_offsets(words: Sequence[str]) -> np.ndarray:
    """Return each word's start offset in the concatenated `words`, then the total length."""
    return np.array([0, *accumulate(map(len, words))])


def _generate_seed_keys(words: Sequence[str]) -> Iterator[tuple[bytes, int]]:
    """Yield (next SEED_BYTES bytes, character offset) at each word start in the joined `words`."""
    text = "".join(words)
    for offset in get_word_offsets(words).tolist():
        if len(key := text[offset : offset + SEED_BYTES].encode()[:SEED_BYTES]) == SEED_BYTES:
            yield key, offset


def _find_seeds(script: Sequence[str], transcript: Sequence[str]) -> Iterator[OffsetPair]:
    """Yield the (script, transcript) offsets of shared SEED_BYTES substrings, in transcript order.

    If a substring repeats, its nth occurrence in `transcript` is paired with up to
    MAX_SEED_OCCURRENCES occurrences around its nth in `script`.
    """
    script_offsets, occurrence_counts = defaultdict(list), Counter[bytes]()
    for key, offset in _generate_seed_keys(script):
        script_offsets[key].append(offset)
    for key, offset in _generate_seed_keys(transcript):
        if candidates := script_offsets.get(key):
            last_start = len(candidates) - MAX_SEED_OCCURRENCES
            first = max(min(occurrence_counts[key] - MAX_SEED_OCCURRENCES // 2, last_start), 0)
            occurrence_counts[key] += 1
            for script_offset in reversed(candidates[first : first + MAX_SEED_OCCURRENCES]):
                yield script_offset, offset


def _find_longest_chain(seeds: Iterator[OffsetPair]) -> list[OffsetPair]:
    """Return the longest subsequence of `seeds` where both offsets increase (patience sorting)."""
    tail_offsets: list[int] = []
    tail_nodes: list[int] = []
    nodes: list[tuple[OffsetPair, int]] = []  # a seed, and the index of the preceding node
    for seed in seeds:
        index = bisect_left(tail_offsets, seed[0])
        if tail_offsets[index : index + 1] != [seed[0]]:
            nodes.append((seed, tail_nodes[index - 1] if index else -1))
            tail_offsets[index : index + 1] = [seed[0]]
            tail_nodes[index : index + 1] = [len(nodes) - 1]
    chain, node_index = [], tail_nodes[-1] if tail_nodes else -1
    while node_index >= 0:
        seed, node_index = nodes[node_index]
        chain.append(seed)
    return chain[::-1]


def _select_block_boundaries(chain: list[OffsetPair]) -> Iterator[OffsetPair]:
    """Yield the (script, transcript) offset pairs in `chain` at which to split both texts.

    A pair qualifies if script offset minus transcript offset is nearly constant over it and its 4
    nearest neighbours. Splits are at least MIN_BLOCK_CHARACTERS apart, to give each block context.
    """
    last_offset = -MIN_BLOCK_CHARACTERS
    for index in range(2, len(chain) - 2):
        diagonals = [row - column for row, column in chain[index - 2 : index + 3]]
        is_consistent = max(diagonals) - min(diagonals) <= MAX_SEED_DRIFT_CHARACTERS
        if is_consistent and chain[index][0] - last_offset >= MIN_BLOCK_CHARACTERS:
            last_offset = chain[index][0]
            yield chain[index]


def _remove_insignificant_matches(
    alignment: np.ndarray, script_codes: np.ndarray, transcript_codes: np.ndarray
) -> np.ndarray:
    """Return `alignment` (a transcript offset per script character) with coincidences set to -1.

    Nearby matches form clusters, tested in descending order of score. A cluster is kept if its
    score in bits reaches log2(m * n), where m and n count the script and transcript characters
    between the clusters already kept on either side.
    """
    equal_offsets = np.flatnonzero(np.append(transcript_codes, -1)[alignment] == script_codes)
    advances = np.diff([equal_offsets, alignment[equal_offsets]])
    is_break = abs(advances[0] - advances[1]) > MAX_CLUSTER_DRIFT_CHARACTERS
    is_break |= advances.max(0) > MAX_CLUSTER_GAP_CHARACTERS
    clusters = list(filter(len, np.split(equal_offsets, np.flatnonzero(is_break) + 1)))
    scores = [_score_cluster(cluster, alignment, script_codes) for cluster in clusters]
    kept_endpoints = [(-1, -1), (len(script_codes), len(transcript_codes))]
    filtered = np.full_like(alignment, -1)
    for index in np.argsort(scores)[::-1]:
        first, last = clusters[index][[0, -1]]
        position = bisect_left(kept_endpoints, (first, 0))
        (top, left), (bottom, right) = kept_endpoints[position - 1 : position + 1]
        if scores[index] >= math.log2((bottom - top - 1) * (right - left - 1)):
            kept_endpoints[position:position] = (first, alignment[first]), (last, alignment[last])
            filtered[first : last + 1] = alignment[first : last + 1]
    return filtered


def _score_cluster(cluster: np.ndarray, alignment: np.ndarray, script_codes: np.ndarray) -> float:
    """Return the evidence, in bits, that the matches at script offsets `cluster` are not random.

    `alignment` maps script offsets to transcript offsets, and `script_codes` holds code points. A
    letter counts for only about 1 bit, because the alignment selects the letters that match.
    """
    extent = max(np.ptp(cluster), np.ptp(alignment[cluster])) + 1
    is_letter = script_codes[cluster] < FIRST_IDEOGRAPH_CODE_POINT
    match_scores = np.where(is_letter, MATCH_SCORE, IDEOGRAPH_MATCH_SCORE)
    return (match_scores.sum() + MISMATCH_SCORE * (extent - len(cluster))) / MATCH_SCORE


def _get_block_indices(start: int, stop: int) -> np.ndarray:
    """Return `arange(start, stop)`, limited to MAX_BLOCK_CHARACTERS by omitting the middle."""
    if stop - start <= MAX_BLOCK_CHARACTERS:
        return np.arange(start, stop)
    half = MAX_BLOCK_CHARACTERS // 2
    return np.r_[start : start + half, stop - half : stop]


@compile_kernel
def _align_block(
    script_codes: np.ndarray, transcript_codes: np.ndarray, edge_penalties: np.ndarray
) -> np.ndarray:
    """Return each script code point's index in `transcript_codes`, or -1, by Gotoh's algorithm.

    `edge_penalties[i]` is the cost of starting or ending a gap before script character `i`.
    """
    row_count, column_count = len(script_codes) + 1, len(transcript_codes) + 1
    backpointers = np.zeros((row_count, column_count, 3), np.uint8)
    previous_scores = np.full((column_count, 3), UNREACHABLE_SCORE, np.int32)
    for row in range(row_count):
        scores = np.full((column_count, 3), UNREACHABLE_SCORE, np.int32)
        penalty, last_penalty = edge_penalties[row], edge_penalties[row - 1]
        for column in range(column_count):
            if row and column:
                code = script_codes[row - 1]
                gain = MATCH_SCORE if code < FIRST_IDEOGRAPH_CODE_POINT else IDEOGRAPH_MATCH_SCORE
                score, source = _select_best_state(previous_scores, column - 1, 0, last_penalty, 0)
                score += gain if code == transcript_codes[column - 1] else MISMATCH_SCORE
                scores[column, ALIGNED], backpointers[row, column, ALIGNED] = score, source
            elif not row and not column:
                scores[0, ALIGNED] = 0
            if row:
                score, source = _select_best_state(
                    previous_scores, column, last_penalty, 0, last_penalty
                )
                scores[column, DELETION], backpointers[row, column, DELETION] = score, source
            if column:
                score, source = _select_best_state(scores, column - 1, 2 * penalty, 3 * penalty, 0)
                scores[column, INSERTION], backpointers[row, column, INSERTION] = score, source
        previous_scores = scores
    alignment, row, column = np.full(row_count - 1, -1), row_count - 1, column_count - 1
    _, state = _select_best_state(previous_scores, column, 0, edge_penalties[row], 0)
    while row and column:
        if state == ALIGNED:
            alignment[row - 1] = column - 1
        source = backpointers[row, column, state]
        row, column, state = row - (state != INSERTION), column - (state != DELETION), source
    return alignment


@compile_kernel
def _select_best_state(
    scores: np.ndarray,
    column: int,
    aligned_penalty: int,
    deletion_penalty: int,
    insertion_penalty: int,
) -> tuple[int, int]:
    """Return the (score, state) that maximises `scores[column, state]` minus its penalty."""
    score, state = scores[column, ALIGNED] - aligned_penalty, ALIGNED
    if scores[column, DELETION] - deletion_penalty > score:
        score, state = scores[column, DELETION] - deletion_penalty, DELETION
    if scores[column, INSERTION] - insertion_penalty > score:
        score, state = scores[column, INSERTION] - insertion_penalty, INSERTION
    return score, state
