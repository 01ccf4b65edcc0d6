"""compile, run, verify and tune with --target verilog."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

from tests.hardware import lenet
from tests.importers import lite_models as models
from tests.importers.lite_reference import LiteTest

PATH = Path(os.environ["HARDWARE_PATH"]).read_text().splitlines()[0]
VERILOG = "--target", "verilog"


def small_network(side=8):
    m = models.Model()
    x = m.input("int8", (1, side, side, 4))
    for channels in (4, 8):
        weights = models.weights(m, "int8", (8, 3, 3, channels))
        y = m.tensor("int8", (), 0.03, -9)
        m.call("CONV_2D", [x, *weights], y, "Conv2D", strideH=1, strideW=1)
        x = y
    return m


class HardwareTest(LiteTest):
    search_path = PATH

    def tool(self, *words):
        options = {"cwd": self.folder / "out", "env": {"PATH": PATH}, "text": True}
        run = subprocess.run(words, capture_output=True, check=False, **options)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        return run.stdout

    def design_report(self, top="hone_default"):
        return json.loads((self.folder / "out" / f"{top}_report.json").read_text())

    def check_folder(self, top="hone_default"):
        self.tool("verilator", "--lint-only", "-Wall", f"{top}.v")
        self.tool("iverilog", "-y", ".", "-o", "simulator", f"bench/{top}_bench.v")
        printed = self.tool("vvp", "simulator")
        last_cycle = self.design_report(top)["latency_cycles"] - 1
        self.assertIn(f"inference 0 cycle {last_cycle}\n", printed)
        self.assertIn("PASSED", printed)
        expected = (self.folder / "out" / "bench" / f"{top}_expected0.hex").read_text()
        self.assertGreater(len(set(expected.split())), 4)

    def refusal(self, model, *flags):
        error = self.hone("compile", model, *VERILOG, "-o", "out", *flags, status=1).stderr
        self.assertFalse((self.folder / "out").exists())
        return error

    def test_a_float_model_becomes_a_design(self):
        lenet.write(self.folder)
        self.assertIn("fully_integral", self.refusal("lenet.onnx"))
        flags = "--calibration", "samples.npz", "--partition", "fully_integral"
        self.hone("quantize", "lenet.onnx", *flags, "-o", "lenet.relay")
        model = "lenet.relay", "--entry", "quantized_main", *VERILOG
        self.hone("compile", *model, "-o", "out")
        self.check_folder()
        self.assertTrue(self.report("verify", *model)["matches"])

    def test_verify_names_the_reference_that_it_used(self):
        (self.folder / "m.relay").write_text("def @main(%x: Tensor[(4), int8]) { add(%x, %x) }")
        self.assertEqual(self.report("verify", "m.relay", *VERILOG)["reference"], "interpreter")

    def test_run_gives_litert_s_integers(self):
        self.assert_matches(small_network(), *VERILOG)

    def test_each_kind_of_tflite_layer(self):
        *layers, bilinear = *models.exact_models("int8"), *models.close_models("int8")
        self.assertIn("computes in floats", self.refusal(self.write(bilinear)))
        for number, model in enumerate(layers):
            with self.subTest(number):
                self.hone("compile", self.write(model), *VERILOG, "--budget", "dsp=24", "-o", "out")
                self.check_folder()

    def test_verify_finds_a_wrong_output(self):
        network = small_network()
        network.graph.tensors[network.graph.outputs[0]].name = "y"
        model = self.write(network)
        [right] = self.outputs_of(model, t0=np.ones((1, 8, 8, 4), np.int8))
        right.flat[77] ^= 1
        np.savez(self.folder / "wrong.npz", y=right)
        flags = "-i", "in.npz", "--expect", "wrong.npz"
        self.assertFalse(self.report("verify", model, *VERILOG, *flags, status=1)["matches"])

    def test_the_bench_finds_a_wrong_weight(self):
        self.hone("compile", self.write(small_network()), *VERILOG, "-o", "out")
        self.check_folder()
        image = min((self.folder / "out").glob("*.mem"))
        image.write_text(image.read_text().replace("3", "c"))
        printed = self.tool("vvp", "simulator", "+stall=30")
        self.assertIn("an output is wrong", printed)
        self.assertNotIn("PASSED", printed)
        self.assertNotIn("PASSED", self.tool("env", "-C", "bench", "vvp", "../simulator"))

    def test_nested_concatenations_and_indices_that_are_in_range(self):
        ports = (
            "%x: Tensor[(1, 2, 2, 3), int8], %y: Tensor[(1, 5), int8], %i: Tensor[(1, 9), int64]"
        )
        inner = "nn.batch_flatten(concatenate((nn.relu(%x), %x), axis=3))"
        for body in (
            f"concatenate((%y, {inner}), axis=1)",
            "gather(%y, clip(%i, a_min=0f, a_max=4f), axis=1)",
            "gather(%y, minimum(maximum(%i, 1i64), 4i64), axis=1)",
        ):
            (self.folder / "m.relay").write_text(f"def @main({ports}) {{ {body} }}")
            self.hone("compile", "m.relay", *VERILOG, "-o", "out")
            self.check_folder()
        for body in ("clip(%i, a_min=0f, a_max=5f)", "minimum(maximum(%i, -9i64), 4i64)"):
            text = f"def @main({ports}) {{ gather(%y, {body}, axis=1) }}"
            (self.folder / "m.relay").write_text(text)
            self.hone("compile", "m.relay", *VERILOG, "-o", "out", status=1)

    def test_a_window_keeps_a_few_lines(self):
        side = 64
        self.hone("compile", self.write(small_network(side)), *VERILOG, "-o", "out")
        report = self.design_report()
        for window in (w for unit in report["units"] for w in unit["windows"]):
            self.assertLessEqual(window["elements"], 4 * window["of_elements"] // side)
        self.assertEqual(report["multiply_adds"], (3 * side - 2) ** 2 * 8 * (4 + 8))

    def test_tuning_fits_the_budget_and_is_recorded(self):
        model = self.write(small_network()), *VERILOG, "--db", "r.db"
        budget = "--budget", " LUT=6000, dsp=16,bram=4"
        tuned = self.report("tune", *model, *budget)
        for kind, most in {"dsp": 16, "bram": 4, "lut": 6000}.items():
            self.assertLessEqual(tuned["cells"][kind], most)
        self.assertGreaterEqual(tuned["cells"]["dsp"], 12)
        self.assertEqual(self.report("tune", *model, *budget)["trials"], 0)

        self.assertIn(
            "verilog:dsp=16,bram=4,lut=6000", self.hone("db", "list", "--db", "r.db").stdout
        )
        self.hone("db", "prune", "--keep", "0", "--db", "r.db")
        self.hone("db", "export", "--db", "r.db", "-o", "r.jsonl")
        (self.folder / "r.db").unlink()
        self.hone("db", "import", "r.jsonl", "--db", "r.db")
        compiled = self.report("compile", *model, *budget, "--strict", "-o", "out")
        self.assertEqual(compiled["interval_cycles"], tuned["interval_cycles"])
        larger = self.report("compile", *model, "-o", "out")
        self.assertFalse(larger["from_record"])
        self.assertLess(larger["interval_cycles"], tuned["interval_cycles"] / 4)
        retrained = small_network()
        retrained.model.buffers[1].data = retrained.model.buffers[1].data[::-1].copy()
        self.write(retrained)
        self.assertFalse(self.report("compile", *model, *budget, "-o", "out")["from_record"])

    def test_names_stay_names(self):
        model = models.binary("int8", "ADD")
        hostile = ['a*/ "; endmodule `include "x"', "@P$0 \\ é\n// verilator public"]
        for names in (hostile, ["a_b", "A/B"]):
            for tensor, name in zip(model.graph.inputs, names, strict=True):
                model.graph.tensors[tensor].name = name
            model.graph.tensors[model.graph.outputs[0]].name = "module"
            self.hone("compile", self.write(model), *VERILOG, "--module-name", "7", "-o", "out")
            self.check_folder("hone_7")
            ports = self.design_report("hone_7")["inputs"]
            self.assertEqual([port["name"] for port in ports], names)
        self.assertEqual([port["port"] for port in ports], ["s_axis_a_b", "s_axis_A_B_2"])

    def test_a_smaller_design_replaces_a_larger_and_nothing_else(self):
        self.hone("compile", self.write(small_network()), *VERILOG, "-o", "out")
        own = self.folder / "out" / "hone_default_unit9_notes.v"
        own.write_text("mine")
        self.hone("compile", self.write(models.dense("int8")), *VERILOG, "-o", "out")
        self.assertEqual(own.read_text(), "mine")
        self.assertFalse((self.folder / "out" / "hone_default_unit5.v").exists())

    def test_refusals(self):
        for cure, text in {
            "--input-shapes": "def @main(%x: Tensor[(?, 4), int8]) { add(%x, %x) }",
            "control flow": "def @main(%x: Tensor[(4), int8], %c: bool) "
            "{ if (%c) { add(%x, %x) } else { %x } }",
            "computes in floats": "def @main(%x: Tensor[(4), int8]) "
            '{ cast(exp(cast(%x, dtype="float32")), dtype="int8") }',
            "run that on a CPU": "def @main(%x: Tensor[(40), int8]) { sort(%x) }",
            "clip those values": "def @main(%x: Tensor[(4), int8], %i: Tensor[(4), int32]) "
            "{ gather(%x, %i, axis=0) }",
            "smaller input": "def @main(%x: Tensor[(100000, 100000), int8]) { add(%x, %x) }",
            "empty": "def @main(%x: Tensor[(0), int8]) { add(%x, %x) }",
        }.items():
            (self.folder / "m.relay").write_text(text)
            self.assertIn(cure, self.refusal("m.relay"))
        model = self.write(small_network())
        self.assertIn("--module-name", self.refusal(model, "--module-name", "a_unit1"))
        self.assertIn("raise --budget", self.refusal(model, "--budget", "dsp=1"))
        for budget in ("dsp", "dsp=-1", "dsp=1,dsp=2", "ff=9", "lut=1e9"):
            self.assertIn("cannot read", self.refusal(model, "--budget", budget))
        elsewhere = self.hone("run", model, "--budget", "dsp=9", status=2)
        self.assertIn("--target verilog", elsewhere.stderr)

    def test_a_missing_tool_is_named(self):
        model = self.write(small_network()), *VERILOG
        bare = {"env": {"HOME": str(self.folder), "PATH": str(self.folder)}}
        self.hone("compile", *model, "-o", "out", **bare)
        for command in ("run", "verify", "tune"):
            self.assertIn("verilator is not", self.hone(command, *model, status=1, **bare).stderr)
        (self.folder / "verilator").touch(0o755)
        self.assertIn("yosys is not", self.hone("tune", *model, status=1, **bare).stderr)
