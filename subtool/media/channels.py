"""Downmix any channel layout to mono in a single pass, preserving dialogue.

ffmpeg reduces the stream to at most two channels, and `downmix_block` weights those by their
content.
"""

from enum import Enum

import numpy as np

from subtool.media.probe import AudioStream

# Below this left/right correlation, the sum is more than 6 dB under the difference.
OUT_OF_PHASE_CORRELATION = -0.6
# The centre has no dialogue if its level (-40 dB) or its modulation, relative to that of the other
# channels, is below these ratios (guesses).
MIN_CENTRE_LEVEL_RATIO = 0.01
MIN_CENTRE_MODULATION_RATIO = 0.6
ENVELOPE_FRAME_SAMPLES = 800  # 50 ms, shorter than a syllable
# Target level of the other channels relative to a centre that has dialogue (guess).
NON_CENTRE_LEVEL_RATIO = 0.6
# They are never muted, because dialogue is sometimes mixed into them (guess).
NON_CENTRE_GAIN_RANGE = (0.12, 0.6)
CENTRE_AND_NON_CENTRE_FILTER = (
    "pan=stereo|c0=FC|c1=0.4*FL+0.4*FR+0.2*FLC+0.2*FRC+0.15*BL+0.15*BR+0.15*SL+0.15*SR+0.15*BC"
)
SURROUND_CHANNEL_COUNTS = (6, 8)  # assumed to be 5.1 and 7.1 if the layout is unspecified


class DownmixMode(Enum):
    """The meaning of the channels that ffmpeg outputs."""

    MONO = "mono"
    STEREO = "left and right"
    SURROUND = "centre and the rest"

    @property
    def channel_count(self) -> int:
        return 1 if self is DownmixMode.MONO else 2


def plan_downmix(stream: AudioStream) -> tuple[DownmixMode, list[str]]:
    """Return the downmix mode and the ffmpeg filters that reduce `stream` to 1-2 channels."""
    if stream.channel_count <= 2:
        return DownmixMode.MONO if stream.channel_count == 1 else DownmixMode.STEREO, []
    has_speaker_layout = stream.channel_layout and not stream.channel_layout.startswith("ambisonic")
    if has_speaker_layout or stream.channel_count in SURROUND_CHANNEL_COUNTS:
        return DownmixMode.SURROUND, [CENTRE_AND_NON_CENTRE_FILTER]
    channel_sum = "+".join(f"c{channel}" for channel in range(stream.channel_count))
    return DownmixMode.MONO, [f"pan=mono|c0<{channel_sum}"]


def downmix_block(block: np.ndarray, mode: DownmixMode) -> np.ndarray:
    """Downmix `block` from shape (seconds, samples, channels) to (seconds, samples)."""
    if mode is DownmixMode.MONO:
        return block[..., 0]
    first, second = block[..., 0], block[..., 1]
    if mode is DownmixMode.STEREO:
        return _downmix_stereo(first, second)
    return first + _compute_non_centre_gain(first, second) * second


def _compute_row_dot_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _downmix_stereo(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (left + right) / 2 per 1 s row, or (left - right) / 2 if the two are out of phase."""
    energy = _compute_row_dot_products(left, left) + _compute_row_dot_products(right, right)
    is_out_of_phase = 2 * _compute_row_dot_products(left, right) < OUT_OF_PHASE_CORRELATION * energy
    mono = left + right
    mono[is_out_of_phase] = left[is_out_of_phase] - right[is_out_of_phase]
    mono *= 0.5
    return mono


def _compute_non_centre_gain(centre: np.ndarray, non_centre: np.ndarray) -> float:
    """Return the gain at which `non_centre`, the mix of the other channels, is added to `centre`.

    It is 1 if `centre` appears to have no dialogue, and otherwise within NON_CENTRE_GAIN_RANGE.
    """
    centre_level, centre_modulation = _measure_level_and_modulation(centre)
    non_centre_level, non_centre_modulation = _measure_level_and_modulation(non_centre)
    is_centre_silent = centre_level <= MIN_CENTRE_LEVEL_RATIO * non_centre_level
    is_centre_steady = centre_modulation < MIN_CENTRE_MODULATION_RATIO * non_centre_modulation
    if is_centre_silent or is_centre_steady or not non_centre_level:
        return 1.0
    return float(
        np.clip(NON_CENTRE_LEVEL_RATIO * centre_level / non_centre_level, *NON_CENTRE_GAIN_RANGE)
    )


def _measure_level_and_modulation(channel: np.ndarray) -> tuple[float, float]:
    """Return the channel's L2 norm and its envelope modulation.

    Modulation is the mean level change between envelope frames relative to the mean level: about
    0.5 for speech and 0.2 for music.
    """
    frames = channel.reshape(-1, ENVELOPE_FRAME_SAMPLES)
    levels = np.sqrt(_compute_row_dot_products(frames, frames))
    return float(np.linalg.norm(levels)), np.abs(np.diff(levels)).sum() / (levels.sum() or 1)
