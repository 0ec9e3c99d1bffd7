"""The hypotheses that a search abandoned, recovered from its record of each step."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

# For each hypothesis after a step: its last token, its parent's index in the previous step, and its
# summed log-probability, which is -inf if there is no hypothesis.
type SearchStep = Sequence[Sequence[float]]


class Branch(NamedTuple):
    """An abandoned hypothesis: the first `start` tokens of the best one, followed by `tokens`."""

    start: int
    tokens: tuple[int, ...]
    logprob_ratio: float  # to as many tokens of the best hypothesis


def find_branches(
    steps: Sequence[SearchStep], best_tokens: Sequence[int], best_logprobs: Sequence[float]
) -> list[Branch]:
    """Return the leaves of the search tree `steps`, except those on the path of `best_tokens`."""
    leaves: list[Branch] = []
    parents: dict[int, Branch] = {}
    best_path = zip(best_tokens, accumulate(best_logprobs), strict=True)
    for step, (best_token, best_sum) in zip(steps, best_path, strict=False):
        children, extended_indices = {}, set[int]()
        for index, (token, parent_index, sum_logprob) in enumerate(step):
            if sum_logprob == -math.inf:
                continue
            extended_indices.add(int(parent_index))
            start, tokens, _ = parents.get(int(parent_index), Branch(0, (), 0))
            if tokens or token != best_token:
                children[index] = Branch(start, (*tokens, int(token)), sum_logprob - best_sum)
            else:
                children[index] = Branch(start + 1, (), 0)
        leaves += (branch for index, branch in parents.items() if index not in extended_indices)
        parents = children
    return [leaf for leaf in (*leaves, *parents.values()) if leaf.tokens]
