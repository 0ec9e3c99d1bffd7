"""Silero's voice activity detection (VAD) model, batched over thousands of frames."""

from functools import cache
from importlib.metadata import distribution

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

# These sizes are fixed by the pretrained weights.
FRAME_SAMPLES = 512
CONTEXT_SAMPLES = 64  # prepended to each frame, from the previous frame
HIDDEN_SIZE = 128
FFT_SAMPLES = 256
HOP_SAMPLES = 128


class SileroVad:
    def __init__(self, device: torch.device) -> None:
        # Importing silero_vad would set torch to one thread, so only its weights are read.
        path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
        self.weights = load_file(str(path), str(device))
        self.lstm = torch.nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, batch_first=True, device=device)
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        lstm_weights = {f"{name}_l0": self.weights[f"lstm_cell.{name}"] for name in names}
        self.lstm.load_state_dict(lstm_weights)

    def extract_features(self, frames: Tensor) -> Tensor:
        """Return LSTM inputs (frames, HIDDEN_SIZE) for 16 kHz audio `frames` (frames, samples)."""
        weights = self.weights
        padded = F.pad(frames, (0, CONTEXT_SAMPLES), mode="reflect")
        stft_windows = padded.unfold(1, FFT_SAMPLES, HOP_SAMPLES)
        spectrum = torch.fft.rfft(stft_windows * weights["stft_conv.weight"][0, 0])
        x = (spectrum.real.square() + spectrum.imag.square()).sqrt().mT
        for index, stride in enumerate((1, 2, 2, 1), start=1):
            weight, bias = weights[f"conv{index}.weight"], weights[f"conv{index}.bias"]
            x = F.conv1d(x, weight, bias, stride, padding=1).relu_()
        return x[..., 0]

    def predict_speech_probs(self, features: Tensor) -> Tensor:
        """Return probabilities (batch, frames) for `features` (batch, frames, HIDDEN_SIZE)."""
        with torch.no_grad():
            x, _ = self.lstm(features)
        weight, bias = self.weights["final_conv.weight"], self.weights["final_conv.bias"]
        return (x.relu() @ weight.flatten() + bias).sigmoid()


load_silero_vad = cache(SileroVad)
