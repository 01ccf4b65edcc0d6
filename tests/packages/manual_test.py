"""Runs the commands and programs that the README, the tutorial and the C API's page show."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.packages.installed import SITE, InFolder, import_hone

hone = import_hone()

# The line before a block may name the file to save it as.
BLOCK = re.compile(r"(?:as `([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)
MODEL = """<ir_version: 10, opset_import: ["": 21]>
    g (float[batch,3,224,224] x) => (float[batch,4,56,56] y) { y = Conv<strides = [4, 4]>(x, w) }"""


def blocks_of(page):
    return BLOCK.findall(Path(page).read_text())


class ManualTest(InFolder):
    def shell(self, script):
        """Only the budgets differ from the page's."""
        script = re.sub(r"--time \w+", "--trials 12", script).replace("tools/hone", "hone")
        compiler = f'cc() {{ {Path(os.environ["CLANG"]).resolve()} -fuse-ld=lld "$@"; }}\n'
        path = f"{SITE / 'bin'}:{Path(sys.executable).resolve().parent}:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        return self.output_of("bash", "-ec", compiler + script, cwd=self.folder, env=environment)

    def follow(self, blocks):
        """Gives what each shell block printed, with the output that the page shows for it."""
        printed = []
        for name, language, text in blocks:
            if name:
                self.write(name, text)
            elif language == "sh":
                printed.append([self.shell(text), ""])
            elif language == "text":
                printed[-1][1] = text
        return printed

    def write_model(self):
        random, model = np.random.default_rng(0), onnx.parser.parse_model(MODEL)
        weights = random.standard_normal((4, 3, 4, 4), np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
        onnx.save(model, self.folder / "model.onnx")
        images = random.standard_normal((2, 3, 224, 224), np.float32)
        np.savez(self.folder / "inputs.npz", x=images[:1])
        np.savez(self.folder / "samples.npz", x=images)

    def test_the_readme(self):
        self.write_model()
        for _, language, text in blocks_of("README.md"):
            if language == "sh":
                self.shell(re.sub(r"^tools/test.*", "", text, flags=re.M))
            elif language == "python":
                use = "with torch.no_grad(): print(fast(torch.ones(8)).shape, model.inputs[0].name)"
                self.write("readme.py", re.sub(r'time="\w+"', "trials=12", text) + use)
                self.assertEqual(self.shell("python readme.py"), "torch.Size([4]) x\n")
        written = {path.name for path in self.folder.iterdir()}
        self.assertLessEqual({"resnet18.so", "model.so", "outputs.npz", "model.int8.onnx"}, written)

    def test_the_c_example_takes_an_open_batch_and_runs_from_anywhere(self):
        self.write_model()
        hone.compile(self.folder / "model.onnx", self.folder / "model.so")
        self.assertEqual(self.follow(blocks_of("docs/runtime.md")[:2]), [["0\n", ""]])
        (self.folder / "elsewhere").mkdir()
        for name in "main", "model.so":
            shutil.move(self.folder / name, self.folder / "elsewhere")
        self.assertEqual(self.output_of(self.folder / "elsewhere/main"), "0\n")

    def test_the_tutorial(self):
        os.environ["HF_HOME"] = os.environ["TEST_TMPDIR"]
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        except OSError as error:
            self.skipTest(f"cannot download the model: {error}")
        inspect, _, verify, python, c = self.follow(blocks_of("docs/tutorial.md"))
        for line in inspect[1].splitlines():
            self.assertIn(line.replace("    ...", ""), inspect[0])
        self.assertIn("last_hidden_state: matches", verify[0])
        self.assertEqual(*python)
        self.assertEqual(*c)
