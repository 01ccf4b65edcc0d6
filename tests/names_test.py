"""A model's names stay text, whatever hone writes them into."""

import json
import sqlite3
import subprocess
import tarfile
import tempfile
import unittest
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HONE = Path("tools/cli/hone").resolve()
CLANG = Path("external/programs/clang").resolve()
# Each part would end a string, a comment or an element of some language.
NAME = "*/ \"'); DROP TABLE records; --\n#error </script><blink>%s%n é\u2028 ??/\n\\"
MODEL = "<blink>'\"*.onnx"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)


class NamesTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        random = np.random.default_rng(0)
        self.x, self.w = random.random((4, 8), np.float32), random.random((8, 8), np.float32)
        np.savez(self.folder / "in.npz", **{f"x{NAME}": self.x})
        self.write_model(rows=4)

    def write_model(self, rows):
        x, w, product, y = (role + NAME for role in "xwpy")
        graph = helper.make_graph(
            [
                helper.make_node("MatMul", [x, w], [product], name=f"first{NAME}"),
                helper.make_node("Relu", [product], [y], name=f"second{NAME}"),
            ],
            NAME,
            [helper.make_tensor_value_info(x, TensorProto.FLOAT, [rows, 8])],
            [helper.make_empty_tensor_value_info(y)],
            [numpy_helper.from_array(self.w, w)],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
        (self.folder / MODEL).write_bytes(model.SerializeToString())

    def call(self, *command):
        options = {"cwd": self.folder, "env": {"HOME": str(self.folder)}, "errors": "replace"}
        run = subprocess.run(command, capture_output=True, check=False, **options)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def report(self, *arguments):
        return json.loads(self.call(HONE, *arguments, "--json"))

    def assert_computes(self, model, tolerance=1e-5):
        self.report("run", model, "-i", "in.npz", "-o", "out.npz", "--profile", "--trace", "t.json")
        json.loads((self.folder / "t.json").read_text())
        with np.load(self.folder / "out.npz") as outputs:
            np.testing.assert_allclose(*outputs.values(), self.x @ self.w, tolerance)

    def assert_is_c(self, *arguments):
        self.call(CLANG, "-std=c99", "-pedantic", "-Werror", "-fsyntax-only", "-xc", *arguments)

    def test_in_c(self):
        self.report("compile", MODEL, "--target", "c", "-o", "m.c")
        self.report("compile", MODEL, "-f", "bundle", "-o", "m.o")
        self.report("compile", MODEL, "--target", "c", "-f", "mlf", "-o", "m.tar")
        with tarfile.open(self.folder / "m.tar") as archive:
            archive.extractall(self.folder, filter="data")
        json.loads((self.folder / "metadata.json").read_text())
        sources = self.folder.glob("codegen/host/src/*.c")
        self.assert_is_c("m.c", *sources, "-Icodegen/host/include")
        self.assert_is_c("-Wno-empty-translation-unit", "m.h")

    def test_in_a_gpus_source(self):
        source = self.call(HONE, "compile", MODEL, "--target", "cuda:sm_80", "--emit", "source")
        self.assertIn("KERNEL", source)
        self.assertNotRegex(source, r"(?m)^#error|^//.*\\$")

    def test_in_relay_text(self):
        for rows in (4, NAME):
            self.write_model(rows)
            self.call(HONE, "opt", MODEL, "-o", "m.relay")
            self.assert_computes("m.relay")

    def test_in_a_library(self):
        for rows in (4, NAME):
            self.write_model(rows)
            self.report("compile", MODEL, "-o", "m.so")
            self.assertEqual(self.report("inspect", "m.so")["inputs"][0]["name"], f"x{NAME}")
            self.assert_computes("m.so")

    def test_in_a_quantised_model_and_its_profile(self):
        self.report("quantize", MODEL, "--calibration", "in.npz", "--save-profile", "p", "-o", "a")
        self.report("quantize", MODEL, "--profile", "p", "-o", "b")
        self.assertEqual((self.folder / "a").read_bytes(), (self.folder / "b").read_bytes())
        self.assert_computes("b", tolerance=0.05)

    def test_in_records_and_pages(self):
        self.report("tune", MODEL, "--trials", "2", "--db", "a.db")
        self.report("db", "freeze", MODEL, "--db", "a.db", "-o", "frozen")
        self.report("compile", MODEL, "--db", "frozen", "--strict", "-o", "m.so")
        self.call(HONE, "report", MODEL, "--db", "a.db", "-o", "page.html")
        page = (self.folder / "page.html").read_text()
        self.assertIn("&lt;blink", page)
        self.assertNotIn("blink", Tags(page).names)

        self.report("bench", MODEL, "--trials", "1", "--history", "h.db", "--commit", NAME)
        with closing(sqlite3.connect(self.folder / "h.db")) as history:
            self.assertEqual(history.execute("SELECT commit_label FROM runs").fetchall(), [(NAME,)])
