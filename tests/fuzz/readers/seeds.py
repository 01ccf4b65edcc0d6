"""Valid inputs for each reader, from which libFuzzer sets out."""

import hashlib
import io
import json
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx

from tests.fuzz.moves import generate
from tests.importers import lite_models
from tests.onnx.sweep import fusions, graphs, quantized


def onnx_files():
    cases = Path(onnx.__file__).parent / "backend/test/data/node"
    yield from (path.read_bytes() for path in cases.glob("*/model.onnx"))
    for kind in (*fusions.KINDS, *graphs.KINDS, *quantized.KINDS):
        yield from (case.model.SerializeToString() for case in kind())
    yield from (generate(seed).model().SerializeToString() for seed in range(100))


def pytorch_files():
    path = Path("tests/data/newest.pt2")
    yield path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        program = json.loads(archive.read("newest/models/model.json"))
    # Alone it has no weights, so they become inputs.
    ports = program["graph_module"]["signature"]["input_specs"]
    ports[:] = [{"user_input": {}}] * len(ports)
    yield json.dumps(program).encode()


def tflite_files():
    for dtype in ("float32", "int8", "uint8"):
        for make in (lite_models.exact_models, lite_models.close_models):
            yield from (model.bytes() for model in make(dtype))


def relay_texts():
    """The tests' files, and the programs in their raw strings."""
    for folder in map(Path, ("compiler", "tests")):
        yield from (path.read_bytes() for path in folder.rglob("*.relay"))
        for path in folder.rglob("*_test.cc"):
            for text in re.findall(rb'R"\((.*?)\)"', path.read_bytes(), re.DOTALL):
                yield from [text] if b"def @" in text else []
    # The operators' cases: Check({SHAPES}, "EXPRESSION", ...).
    case = r'Check\(\{(.*?)\},\s+(?:R"\((.*?)\)"|"(.*?)")'
    for path in ("compiler/ops/definitions_test.cc", "tests/language/operators_test.cc"):
        for shapes, raw, plain in re.findall(case, Path(path).read_text()):
            inputs = [
                f"%{name}: Tensor[({shape}), {'int32' if kind == 'I' else 'float32'}]"
                for name, (kind, shape) in zip(
                    "abcdef", re.findall(r"(\w?)\(?\{(.*?)\}", shapes), strict=False
                )
            ]
            yield f"def @main({', '.join(inputs)}) {{ {raw or plain} }}".encode()


def _saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def array_files():
    for dtype in ("?", "i1", ">i4", "f2", "f4", "f8"):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        yield from (_saved(np.save, array), _saved(np.save, array.T))
        yield from (_saved(save, a=array, b=array[:0]) for save in (np.savez, np.savez_compressed))
    header = json.dumps({"w": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]}}).encode()
    yield struct.pack("<Q", len(header)) + header + bytes(8)
    tensor = struct.pack("<QQiiiBBHqq", 0xDD5E40F096B4A13F, 0, 1, 0, 1, 2, 32, 1, 2, 8) + bytes(8)
    yield struct.pack("<QQQQcQ", 0xF7E58D4F05049CB7, 0, 1, 1, b"w", 1) + tensor


def record_files():
    for pattern in ("*/*.jsonl", "*/*.schedules"):
        yield from (path.read_bytes() for path in Path("tests/stored").glob(pattern))


def traces():
    for path in Path("models/ranker").glob("*.jsonl.zst"):
        lines = subprocess.check_output(["zstd", "-dc", path]).splitlines()
        for survey in map(json.loads, lines):
            yield from ((survey["workload"] + t["trace"]).encode() for t in survey["random"][:2])


def agent_messages():
    def encode(kind, text):
        schemas = ["rpc/agent.proto", "rpc/worker/trial.proto"]
        return subprocess.check_output(
            ["protoc", f"--encode={kind}", *schemas], input=text.encode()
        )

    def quoted(data):
        return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'

    floats = "type {code: 2 bits: 32} bytes: 64"
    scopes = ("INPUT", "PREPARED", "OUTPUT", "SHARED")
    arguments = [f"arguments {{scope: {scope} {floats}}}" for scope in scopes]
    program = quoted(encode("hone.trial.Program", " ".join(arguments) + " scratch_bytes: 64"))
    prepare = quoted(encode("hone.trial.Program", " ".join(arguments[::2])))
    buffers = (
        f"buffers {{inputs {{{floats} constant: true high: 1}} output_bytes: 64 l2_bytes: 64}}"
    )
    upload = Path("tests/stored/0.1.0/model.so").read_bytes()[:1024]
    file = f'files {{sha256: "{hashlib.sha256(upload).hexdigest()}" bytes: {len(upload)}}}'
    piece = encode("hone.rpc.ClientMessage", f"piece: {quoted(upload)}")
    for kind in (
        f"time_kernels {{{buffers} candidate: {program} incumbent: {program} effort {{pairs: 1}}}}",
        f"run_kernel {{{buffers} program: {program} prepare: {prepare}}}",
        "run_model {timed: 1 inputs {shape: 2}}",
        "time_models {effort {seconds: 1}}",
    ):
        request = quoted(encode("hone.trial.Request", f"threads: 1 {kind}"))
        job = f"request: {request} timeout_seconds: 5"
        yield encode("hone.rpc.ClientMessage", f"job {{{job}}}")
        yield encode("hone.rpc.ClientMessage", f"job {{{job} {file}}}") + b"NEXT" + piece


SEEDS = {
    "onnx": onnx_files,
    "pytorch": pytorch_files,
    "tflite": tflite_files,
    "relay": relay_texts,
    "arrays": array_files,
    "records": record_files,
    "trace": traces,
    "agent": agent_messages,
}
