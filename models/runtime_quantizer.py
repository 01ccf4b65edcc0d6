"""ONNX Runtime's quantiser, which writes the int8 files that hone is measured on."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

Arrays = dict[str, NDArray[Any]]

# It advises on every call to optimise the model first.
logging.getLogger().setLevel(logging.ERROR)


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterable[Arrays]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self._samples, None)


def quantize_statically(
    model: Path,
    output: Path,
    samples: Iterable[Arrays],
    method: str = "MinMax",
    operators: list[str] | None = None,
) -> None:
    """QDQ, with uint8 activations and int8 weights by channel: its fastest form on x86."""
    quantization.quantize_static(
        model,
        output,
        _Reader(samples),
        op_types_to_quantize=operators,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        calibrate_method=quantization.CalibrationMethod[method],
    )


def quantize_dynamically(model: Path, output: Path, per_channel: bool = False) -> None:
    quantization.quantize_dynamic(model, output, per_channel=per_channel)


def run(model: Path, samples: Iterable[Arrays]) -> list[Arrays]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, sample), strict=True)) for sample in samples]
