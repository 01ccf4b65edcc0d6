"""The Python package, as installed from the wheel. NumPy is the reference."""

import gc
import io
import json
import multiprocessing
import os
import pickle
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal

from tests.packages.installed import DENSE, SITE, InFolder, import_hone

hone = import_hone()
random = np.random.default_rng(0)


def relay(parameters, body):
    return f'#[version = "0.0.5"]\ndef @main({parameters}) {{ {body} }}'.encode()


def floats(*shape):
    return random.standard_normal(shape, np.float32)


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class CallTest(InFolder):
    def test_an_optional_input_lasts_for_one_call(self):
        model = hone.compile(
            onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
            g (float[2] x, float t) => (float[2] y) <float t = {2.0}> { y = Div(x, t) }""")
        )
        self.assertEqual([each.name for each in model.inputs + model.optional_inputs], ["x", "t"])
        assert_array_equal(model([4, 8], t=4), [1, 2])
        assert_array_equal(model([4, 8]), [2, 4])
        assert_array_equal(model.run({"x": [4, 8], "t": 1})["y"], [4, 8])

    def test_takes_tensors_as_they_come(self):
        model = hone.compile(DENSE.encode())
        x, w = floats(48, 96), floats(64, 96)
        expected = np.maximum(x @ w.T, 0)
        frozen = x.copy()
        frozen.flags.writeable = False
        columns = np.asfortranarray(x)
        for form in (x, frozen, columns, x.astype(">f4"), x.tolist(), Foreign(x), Foreign(columns)):
            assert_allclose(model(form, w), expected, atol=1e-4)
        assert_allclose(model(w=w, x=x), expected, atol=1e-4)
        self.assertEqual(model.inputs[1], hone.TensorInfo("w", "float32", (64, 96)))

        for wrap in (np.asarray, Foreign):
            place = np.full((48, 64), np.nan, np.float32)
            model.run({"x": x, "w": w}, {"output": wrap(place)})
            assert_allclose(place, expected, atol=1e-4)

    def test_uses_the_callers_own_memory(self):
        model = hone.compile(relay("%x: Tensor[(8), float32]", "exp(%x)"))
        x = floats(8)
        with self.assertRaisesRegex(hone.ArgumentError, "overlaps input 'x'"):
            model.run({"x": Foreign(x)}, {"output": x})

    def test_names_each_mistake(self):
        model = hone.compile(DENSE.encode())
        x, w = floats(48, 96), floats(64, 96)
        frozen = floats(48, 64)
        frozen.flags.writeable = False
        for words, call in {
            "has type float64": lambda: model(x.astype(float), w),
            r"has shape \[64, 96\]": lambda: model(w, w),
            "no value is given for input 'w'": lambda: model(x),
            "3 inputs were given": lambda: model(x, w, w),
            "'x' is given twice": lambda: model(x, x=x),
            "no input 'v'": lambda: model(x, v=w),
            "input 'w'.*no tensor of numbers": lambda: model(x, "text"),
            "no output 'y'": lambda: model.run({"x": x, "w": w}, {"y": x}),
            "can be written": lambda: model.run({"x": x, "w": w}, {"output": frozen}),
        }.items():
            with self.assertRaisesRegex(hone.ArgumentError, words):
                call()
        assert_allclose(model(x, w), np.maximum(x @ w.T, 0), atol=1e-4)

    def test_scalars_booleans_and_bfloat16(self):
        model = hone.compile(
            relay(
                "%x: Tensor[(3), int32], %limit: int32, %keep: Tensor[(3), bool]",
                '(logical_and(less(%x, %limit), %keep), cast(%limit, dtype="bfloat16"))',
            )
        )
        below, limit = model([1, 2, 7], 5, np.array([True, False, True]))
        assert_array_equal(below, np.array([True, False, False]), strict=True)
        assert_array_equal(limit, np.array(5, np.float32), strict=True)
        with self.assertRaisesRegex(hone.ArgumentError, "has type float64"):
            model([1.5, 2, 7], 5, [True] * 3)

    def test_outputs_of_open_sizes_outlive_later_calls_and_the_model(self):
        model = hone.compile(relay("%x: Tensor[(?, 3), float32]", "(%x + 1f, %x)"))
        self.assertEqual(model.inputs[0].shape, ("?", 3))
        inputs = [floats(rows, 3) for rows in (1, 0, 9000, 9000, 9000, 9000, 5)]
        outputs = [model(x) for x in inputs]
        del model
        gc.collect()
        for x, pair in zip(inputs, outputs, strict=True):
            assert_array_equal(pair, (x + 1, x))

    def test_threads_call_at_once(self):
        model = hone.compile(DENSE.encode())
        w = floats(64, 96)
        inputs = [floats(48, 96) for _ in range(200)]
        with ThreadPoolExecutor(8) as pool:
            outputs = list(pool.map(lambda x: model(x, w), inputs))
        assert_allclose(outputs, np.maximum(np.array(inputs) @ w.T, 0), atol=1e-4)

    def test_a_forked_child_calls_its_parents_model(self):
        model = hone.compile(DENSE.encode(), threads=2)
        x, w = floats(48, 96), floats(64, 96)
        expected = model(x, w)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if all((model(x, w) == expected).all() for _ in range(100)) else 1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        assert_allclose(model(x, w), expected)

    def test_a_model_goes_to_a_spawned_process_though_its_file_is_gone(self):
        model = hone.compile(DENSE.encode(), self.folder / "m.so", threads=1)
        (self.folder / "m.so").unlink()
        x, w = floats(48, 96), floats(64, 96)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            assert_allclose(pool.submit(model, x, w).result(), np.maximum(x @ w.T, 0), atol=1e-4)
        copy = pickle.loads(pickle.dumps(model))
        self.assertEqual((repr(copy), copy.report, copy.threads), (repr(model), model.report, 1))

    def test_releases_the_gil(self):
        # The loop reads its input until another thread of Python's changes it.
        text = b"""#[version = "0.0.5"]
        def @wait(%flag: int32, %turns: int64) -> int64 {
          if (equal(cast(%flag, dtype="int64") * %turns, 0i64)) { @wait(%flag, %turns + 1i64) }
          else { %turns }
        }
        def @main(%flag: int32) { @wait(%flag, 1i64) }"""
        model, flag = hone.compile(text, threads=1), np.zeros((), np.int32)
        self.assertEqual(model(np.int32(1)), 1)
        threading.Timer(0.2, flag.fill, [1]).start()
        self.assertGreater(model(flag), 1)


class LoadTest(InFolder):
    def test_a_path_gives_its_newest_model_and_old_ones_go_on(self):
        path, x = self.folder / "model.so", np.ones(2, np.float32)
        models = []
        for number in range(4):
            hone.compile(relay("%x: Tensor[(2), float32]", f"%x + {number}f"), path)
            hone.load(path)  # Its name and descriptor are free again at once.
            models.append(hone.load(path))
        path.unlink()
        self.assertEqual([model(x)[0] for model in models], [1, 2, 3, 4])

    def test_dropping_a_model_frees_all(self):
        path = self.folder / "model.so"
        hone.compile(DENSE.encode(), path, threads=3)

        def use():
            hone.load(path, threads=3)(floats(48, 96), floats(64, 96))
            return len(list(Path("/proc/self/fd").iterdir()))

        self.assertEqual(len({use() for _ in range(5)}), 1)
        self.assertNotIn(str(path), Path("/proc/self/maps").read_text())

    def test_refuses_what_is_no_model(self):
        hone.compile(DENSE.encode(), self.folder / "whole.so")
        (self.folder / "cut.so").write_bytes((self.folder / "whole.so").read_bytes()[:9000])
        for words, path in {
            "No such file": self.folder / "none.so",
            "Is a directory": self.folder,
            "not a compiled model": self.write("m.relay", DENSE),
            "cut short": self.folder / "cut.so",
            "not one that hone compiled": SITE / "hone/native/lib/libhone_onnxruntime.so",
        }.items():
            with self.assertRaisesRegex(hone.HoneError, words):
                hone.load(path)

    def test_compiles_for_another_machine(self):
        model = hone.compile(DENSE.encode(), self.folder / "arm.so", target="aarch64")
        self.assertEqual(model.report["target"], "aarch64")
        with self.assertRaisesRegex(hone.HoneError, "another architecture"):
            model(floats(48, 96), floats(64, 96))


class CommandTest(InFolder):
    def test_compiles_a_model_proto_at_given_shapes(self):
        proto = onnx.parser.parse_model(
            '<ir_version: 9, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Neg(x) }'
        )
        model = hone.compile(proto, input_shapes={"x": [3]}, target=["x86-64", "x86-64-v3"])
        self.assertEqual(model.outputs, (hone.TensorInfo("y", "float32", (3,)),))
        assert_array_equal(model([1, 2, 3]), [-1, -2, -3])

    def test_an_index_out_of_range_is_an_error_and_the_model_goes_on(self):
        model = hone.compile("zoo:tiny-bert")
        ones = np.ones((1, 8), np.int64)
        before = model(ones, ones, ones)
        with self.assertRaisesRegex(hone.ArgumentError, "node 'embeddings.*': the index 50000 is"):
            model(ones * 50000, ones, ones)
        np.testing.assert_array_equal(model(ones, ones, ones), before)

    def test_errors_and_warnings(self):
        with self.assertRaisesRegex(hone.HoneError, "^-odd name.onnx|cannot.* -odd name.onnx"):
            hone.compile("-odd name.onnx")
        with self.assertRaisesRegex(hone.ArgumentError, "--threads"):
            hone.compile(DENSE.encode(), threads=0)
        with self.assertRaisesRegex(TypeError, "thread"):
            hone.compile(DENSE.encode(), thread=1)
        with self.assertRaisesRegex(hone.ArgumentError, "not list"):
            hone.compile([])
        with self.assertWarnsRegex(hone.HoneWarning, "keeps 'x' as the only input"):
            hone.compile(DENSE.encode(), random_params=True)

    def test_tunes_and_shows_progress_in_a_notebook(self):
        cell = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
        with mock.patch("sys.stderr", cell()) as shown:
            model = hone.tune(DENSE.encode(), trials=8)
        self.assertRegex(shown.getvalue(), r"^(\r[^\r\n]* of 8 trials[^\r\n]*)+\n$")
        self.assertEqual(model.report["trials"], 8)
        x, w = floats(48, 96), floats(64, 96)
        assert_allclose(model(x, w), np.maximum(x @ w.T, 0), atol=1e-4)
        self.assertEqual(hone.compile(DENSE.encode(), strict=True).report["from_records"], 1)

    def test_ctrl_c_in_a_terminal_stops_a_tune_and_keeps_its_records(self):
        code = f"import hone; hone.tune({DENSE.encode()}, time='1h', early_stop=False)"
        reader, terminal = pty.openpty()
        process = subprocess.Popen([sys.executable, "-c", code], stderr=terminal, process_group=0)
        os.close(terminal)
        shown = b""
        while b"estimated" not in shown:
            shown += os.read(reader, 1000)
        self.assertNotIn(b"\n", shown)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        os.close(reader)
        with self.assertRaises(ProcessLookupError):  # No tuner is left in its group.
            os.killpg(process.pid, 0)
        listed = self.output_of(SITE / "bin/hone", "db", "list", "--json")
        self.assertGreater(json.loads(listed)["workloads"][0]["records"], 0)

    def test_quantizes(self):
        w = floats(64, 96)
        np.savez(self.folder / "w.npz", w=w)
        quantized = hone.quantize(
            DENSE.encode(),
            self.folder / "int8.relay",
            calibration={"x": floats(8, 48, 96)},
            params=self.folder / "w.npz",
        )
        self.assertEqual(len(quantized.report["layers"]), 1)
        x = floats(48, 96)
        expected = np.maximum(x @ w.T, 0)
        error = np.linalg.norm(hone.compile(quantized)(x) - expected) / np.linalg.norm(expected)
        self.assertTrue(1e-4 < error < 0.05, error)

    def test_the_command_and_the_package_agree_on_the_version(self):
        self.assertEqual(
            self.output_of(SITE / "bin/hone", "--version"), f"hone {hone.__version__}\n"
        )
