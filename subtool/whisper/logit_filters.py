"""Token suppression and timestamp rules, as tensor operations that never synchronize."""

import math

import torch
from torch import Tensor

from subtool.whisper.tokenizer import TIMESTAMP_TOKEN_COUNT, Tokenizer

MAX_INITIAL_TIMESTAMP_INDEX = 50  # 1 s, as in OpenAI's implementation


class LogitFilter:
    def __init__(self, tokenizer: Tokenizer, device: torch.device) -> None:
        self.end_of_text, self.first_timestamp = tokenizer.end_of_text, tokenizer.first_timestamp
        self.suppression_bias = torch.zeros(tokenizer.size, device=device)
        self.suppression_bias[tokenizer.get_suppressed_tokens()] = -math.inf
        self.no_timestamps = tokenizer.no_timestamps
        self.timestamp_range = torch.arange(TIMESTAMP_TOKEN_COUNT, device=device)

    def __call__(
        self, logits: Tensor, tokens: Tensor, prefix_lengths: Tensor, lengths: Tensor
    ) -> Tensor:
        """Return `logits` (sequence, vocabulary) as log-probabilities, -inf for invalid tokens.

        Sequence i has generated `tokens[i, prefix_lengths[i] : lengths[i]]`. Unless its prefix ends
        in <|notimestamps|>, each text segment must lie between two non-decreasing timestamps.
        """
        prefix_lengths, lengths = prefix_lengths[:, None], lengths[:, None]
        generated_counts = lengths - prefix_lengths
        has_timestamps = tokens.gather(1, prefix_lengths - 1) != self.no_timestamps
        needs_initial_timestamp = has_timestamps & (generated_counts == 0)
        columns = torch.arange(tokens.shape[1], device=tokens.device)
        is_generated = (columns >= prefix_lengths) & (columns < lengths)
        # Negative for non-timestamp tokens.
        timestamp_indices = torch.where(is_generated, tokens, 0) - self.first_timestamp
        is_last_timestamp = timestamp_indices.gather(1, lengths - 1) >= 0
        is_penultimate_timestamp = timestamp_indices.gather(1, (lengths - 2).clamp(min=0)) >= 0
        is_segment_start = is_last_timestamp & (is_penultimate_timestamp | (generated_counts == 1))
        is_segment_end = is_last_timestamp & ~is_segment_start
        # A segment's duration must be positive.
        min_timestamp_index = timestamp_indices.amax(1, keepdim=True) + ~is_segment_end
        is_too_late = needs_initial_timestamp & (self.timestamp_range > MAX_INITIAL_TIMESTAMP_INDEX)

        logits = logits[:, : len(self.suppression_bias)] + self.suppression_bias
        text_logits = logits[:, : self.end_of_text]
        end_logit = logits[:, self.end_of_text : self.end_of_text + 1]
        timestamp_logits = logits[:, self.first_timestamp :]
        is_too_early = self.timestamp_range < min_timestamp_index
        is_timestamp_suppressed = ~has_timestamps | is_segment_start | is_too_late | is_too_early
        timestamp_logits.masked_fill_(is_timestamp_suppressed, -math.inf)
        is_text_suppressed = is_segment_end | needs_initial_timestamp
        max_logit = text_logits.amax(1, keepdim=True).masked_fill(is_text_suppressed, -math.inf)
        max_other_logit = torch.maximum(max_logit, end_logit)
        is_timestamp_forced = timestamp_logits.logsumexp(1, keepdim=True) > max_other_logit
        is_timestamp_forced |= needs_initial_timestamp
        text_logits += torch.where(is_text_suppressed | is_timestamp_forced, -math.inf, 0.0)
        end_logit.masked_fill_(is_timestamp_forced | (generated_counts == 0), -math.inf)
        return logits.log_softmax(1)
