"""Writes the onnx package's node tests, which it generates, in the layout of ONNX's test data."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def encode(value, declared):
    if declared.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, declared.name)
    if declared.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, declared.name)
    if isinstance(value, onnx.TensorProto):
        return value
    return numpy_helper.from_array(np.asarray(value), declared.name)


def main(root):
    warnings.simplefilter("ignore")  # The cases overflow and divide by zero on purpose.
    for case in collect_testcases():
        graph = case.model.graph
        for number, (inputs, outputs) in enumerate(case.data_sets):
            folder = root / case.name / f"test_data_set_{number}"
            folder.mkdir(parents=True)
            sides = ("input", inputs, graph.input), ("output", outputs, graph.output)
            for role, values, declared in sides:
                for index, value in enumerate(values):
                    encoded = encode(value, declared[index]).SerializeToString()
                    (folder / f"{role}_{index}.pb").write_bytes(encoded)
        onnx.save(case.model, root / case.name / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
