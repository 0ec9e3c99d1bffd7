"""The pyannote segmentation-3.0 network (Plaquet and Bredin, 2023), run in torch from ONNX weights.

For each frame of a chunk of audio, it predicts which of up to three speakers are active. Speakers
are numbered independently in each chunk.
"""

from functools import cache
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from google.protobuf.message import DecodeError
from torch import Tensor

from subtool.errors import SubtoolError
from subtool.whisper.store import ensure_segmentation_weights

# These sizes are fixed by the pretrained weights.
FRAME_SAMPLES = 270
RECEPTIVE_FIELD_SAMPLES = 991
SINC_STRIDE_SAMPLES = 10
POOL_SIZE = 3
FEATURE_SIZE = 60
HIDDEN_SIZE = 128
# The active speakers of each output class.
CLASS_SPEAKERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)]
# ONNX orders an LSTM's gates input, output, forget, cell; torch input, forget, cell, output.
TORCH_GATE_ORDER = [0, 2, 3, 1]


class SegmentationModel:
    def __init__(self, path: Path, device: torch.device) -> None:
        graph = onnx.load_model_from_string(path.read_bytes()).graph
        self.weights = weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor), device=device)
            for tensor in graph.initializer
        }
        self.sinc_filters = weights["/sincnet/conv1d.0/Concat_2_output_0"]
        matrices = [weights[node.input[1]] for node in graph.node if node.op_type == "MatMul"]
        biases = [weights[f"{name}.bias"] for name in ("linear.0", "linear.1", "classifier")]
        self.linear_layers = list(zip(matrices, biases, strict=True))
        lstm_nodes = [node for node in graph.node if node.op_type == "LSTM"]
        self.lstm = _build_lstm([[weights[name] for name in n.input[1:4]] for n in lstm_nodes])

    @torch.no_grad()
    def __call__(self, chunks: Tensor) -> Tensor:
        """Return class probabilities (chunk, frame, class) for 16 kHz `chunks` (chunk, sample)."""
        x = torch.cat([self._extract_features(chunk[None, None]) for chunk in chunks])
        x, _ = self.lstm(x.mT)
        *hidden_layers, (matrix, bias) = self.linear_layers
        for hidden_matrix, hidden_bias in hidden_layers:
            x = F.leaky_relu(x @ hidden_matrix + hidden_bias)
        return (x @ matrix + bias).softmax(2)

    def _extract_features(self, samples: Tensor) -> Tensor:
        """Return features (chunk, FEATURE_SIZE, frame) for `samples` (chunk, 1, sample)."""
        x = self._apply_instance_norm(samples, "wav_norm1d")
        x = F.conv1d(x, self.sinc_filters, stride=SINC_STRIDE_SAMPLES).abs_()
        for index in range(3):
            if index:
                x = F.conv1d(x, *self._get_weight_and_bias(f"conv1d.{index}"))
            x = F.leaky_relu_(
                self._apply_instance_norm(F.max_pool1d(x, POOL_SIZE), f"norm1d.{index}")
            )
        return x

    def _apply_instance_norm(self, x: Tensor, name: str) -> Tensor:
        return F.group_norm(x, x.shape[1], *self._get_weight_and_bias(name))

    def _get_weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"sincnet.{name}.weight"], self.weights[f"sincnet.{name}.bias"]


def _build_lstm(layers: list[list[Tensor]]) -> torch.nn.LSTM:
    """Return a bidirectional LSTM from the ONNX inputs W, R and B of each of `layers`."""
    state = {}
    for index, (input_weights, hidden_weights, biases) in enumerate(layers):
        tensors = input_weights, hidden_weights, *biases.chunk(2, dim=1)
        names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
        for name, tensor in zip(names, tensors, strict=True):
            reordered = tensor.unflatten(1, (4, HIDDEN_SIZE))[:, TORCH_GATE_ORDER].flatten(1, 2)
            state[f"{name}_l{index}"], state[f"{name}_l{index}_reverse"] = reordered
    lstm = torch.nn.LSTM(
        FEATURE_SIZE, HIDDEN_SIZE, len(layers), batch_first=True, bidirectional=True
    )
    lstm.load_state_dict(state)
    return lstm.to(layers[0][0].device)


@cache
def load_segmentation_model(device: torch.device) -> SegmentationModel:
    path = ensure_segmentation_weights()
    try:
        return SegmentationModel(path, device)
    except (OSError, LookupError, DecodeError) as error:
        raise SubtoolError(
            f"{path}: the voice detector's weights are damaged; delete {path.parents[3]} and retry"
        ) from error
