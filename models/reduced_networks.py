"""The suite's networks in less than float32, under names such as resnet50_qdq."""

import shutil
from pathlib import Path

import numpy as np

from models import real_data, runtime_quantizer

# Each has the name of its float network, then its form.
REDUCED_NETWORKS = [
    "resnet50_qdq",
    "mobilenetv2_qdq",
    "minilm_dynamic",
    "resnet50_int8",
    "bert_bf16",
]


def float_name(name: str) -> str:
    return name.rpartition("_")[0] if name in REDUCED_NETWORKS else name


def reduce_precision(original: Path, path: Path) -> None:
    """Writes `path` and its inputs, from a float network that has been exported.

    A quantised file gets the float outputs in NAME.exact.npz. For what hone reduces by itself, the
    file is the float one, and int8 gets samples in NAME.calibration.npz.
    """
    form = path.stem.rpartition("_")[2]
    shutil.copyfile(original.with_suffix(".npz"), path.with_suffix(".npz"))
    with np.load(path.with_suffix(".npz")) as archive:
        inputs = dict(archive)
    samples = []
    if form in ("qdq", "int8"):
        batch = len(inputs["input"])
        photographs = real_data.photographs("calibration")
        samples = [{"input": one["input"].repeat(batch, axis=0)} for one in photographs]
    if form == "qdq":
        runtime_quantizer.quantize_statically(original, path, samples)
    elif form == "dynamic":
        runtime_quantizer.quantize_dynamically(original, path)
    else:
        shutil.copyfile(original, path)
        if samples:
            real_data.save(samples, path.with_suffix(".calibration.npz"))
        return
    (exact,) = runtime_quantizer.run(original, [inputs])
    np.savez(path.with_suffix(".exact.npz"), allow_pickle=False, **exact)
