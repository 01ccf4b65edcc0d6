"""A LeNet-5 in float32, with seeded weights."""

import numpy as np
import onnx

GRAPH = """<ir_version: 10, opset_import: ["": 18]>
lenet (float[1, 1, 28, 28] image) => (float[1, 10] scores) {
    c1 = Conv<pads = [2, 2, 2, 2]>(image, w0, b0)
    r1 = Relu(c1)
    p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
    c2 = Conv(p1, w1, b1)
    r2 = Relu(c2)
    p2 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
    flat = Flatten(p2)
    d1 = Gemm<transB = 1>(flat, w2, b2)
    r3 = Relu(d1)
    d2 = Gemm<transB = 1>(r3, w3, b3)
    r4 = Relu(d2)
    scores = Gemm<transB = 1>(r4, w4, b4)
}"""


def write(folder):
    """Writes lenet.onnx, and samples.npz to calibrate it."""
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(GRAPH)
    for i, shape in enumerate([(6, 1, 5, 5), (16, 6, 5, 5), (120, 400), (84, 120), (10, 84)]):
        weights = random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
        for name, values in ((f"w{i}", weights), (f"b{i}", random.uniform(-0.1, 0.1, shape[0]))):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, folder / "lenet.onnx")
    np.savez(folder / "samples.npz", image=random.uniform(-1, 1, (16, 1, 28, 28)).astype("f"))
