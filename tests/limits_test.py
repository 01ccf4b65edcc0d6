"""Input past each limit in docs/limits.md is refused by name, within caps on memory and time."""

import io
import json
import resource
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

import numpy as np
import onnx

HONE = Path("tools/cli/hone").resolve()
MODEL = Path("tests/data/dense.relay").resolve()
HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def relay(body, parameter="Tensor[(2), float32]"):
    return f"def @main(%x: {parameter}) {{ {body} }}".encode()


def model(body, functions="", parameter="float[2] x"):
    text = f"{HEADER} g ({parameter}) => (float[?] y) {{ {body} }} {functions}"
    return onnx.parser.parse_model(text).SerializeToString()


def functions(depth, calls):
    """f0 calls f1 so many times, and so on."""
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    texts = [f"{header} f{depth} (v0) => (y) {{ y = Neg(v0) }}"]
    for level in range(depth):
        body = " ".join(f"v{i + 1} = local.f{level + 1}(v{i})" for i in range(calls))
        texts.append(f"{header} f{level} (v0) => (v{calls}) {{ {body} }}")
    return "\n".join(texts)


class LimitsTest(unittest.TestCase):
    def refuses(self, content, words, *command):
        with self.subTest(words), tempfile.TemporaryDirectory() as folder:
            Path(folder, "file").write_bytes(content)
            run = subprocess.run(
                [HONE, *(command or ("compile", "file", "-o", "out"))],
                cwd=folder,
                env={},
                preexec_fn=cap,
                capture_output=True,
                errors="replace",
                check=False,
            )
            self.assertEqual(run.returncode, 1, run.stderr[:1000])
            self.assertRegex(run.stderr[:1000], words)
            self.assertLess(len(run.stderr), 5000)

    def test_tensors(self):
        self.refuses(relay("%x", f"Tensor[({'1, ' * 33}), float32]"), "32 dimensions")
        self.refuses(model("y = Neg(x)", parameter=f"float[{'1,' * 32}1] x"), "32 dimensions")
        self.refuses(relay("%x", f"Tensor[({2**25}, {2**25}), int8]"), "elements")
        huge = f'sum(sort(%x * ones(shape=[{2**40}, 2], dtype="float32")))'
        self.refuses(relay(huge), "bytes|memory")

    def test_constants_that_would_fill_the_memory(self):
        filled = f"s = Constant<value_ints=[{2**40}]>() c = ConstantOfShape(s)"
        self.refuses(
            model(f"{filled} a = Constant<value_int=0>() z = CumSum(c, a) y = CumSum(z, a)"),
            "bytes|memory",
        )

    def test_nesting_in_relay(self):
        deep = 1_000_000
        for opening, closing in (
            ("(", ")"),
            ("exp(", ")"),
            ("fn () {", "}"),
            ("if (", ") {1} else {1}"),
        ):
            self.refuses(relay(opening * deep + "%x" + closing * deep), "nested more than 200")
        self.refuses(relay("%x", "(" * deep + "int8" + ",)" * deep), "nested")
        self.refuses(relay("%x") + b"\n#[metadata]\n" + b"[" * deep, "metadata")

    def test_tuples_that_double(self):
        doubling = "".join(f"%{i + 1} = (%{i}, %{i});" for i in range(64))
        self.refuses(relay(f"%0 = exp(%x); {doubling} %64"), "65536 fields")

    def test_onnx_functions(self):
        self.refuses(model("y = local.f0(x)", functions(200, 1)), "100")
        self.refuses(model("y = local.f0(x)", functions(40, 2)), "1000000|million")

    def test_arrays(self):
        command = ("compile", MODEL, "--params", "file", "-o", "out")
        file = io.BytesIO()
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**40,)}
        np.lib.format.write_array_header_1_0(file, header)
        self.refuses(file.getvalue(), "truncated", *command)

        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("w.npy", bytes(100))
            archive.getinfo("w.npy").file_size = 2**40
        self.refuses(file.getvalue(), "claims", *command)

        deep = b'{"w":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}"
        self.refuses(struct.pack("<Q", len(deep)) + deep, "damaged", *command)

    def test_records(self):
        command = ("db", "import", "file", "--db", "a.db")
        header = json.dumps({"type": "hone-records", "version": 1}).encode() + b"\n"
        self.refuses(header + b"x" * (17 << 20), "16 MiB|too long", *command)
        self.refuses(header + b"[" * 1_000_000, "not a JSON object", *command)

    def test_endless_input(self):
        self.refuses(b"", "2 GB", "inspect", "/dev/zero")
