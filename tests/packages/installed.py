"""Installs the wheel for a test, and gives the test a home of its own."""

import importlib
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PACKAGES = Path("bindings/packaging/packages")
SITE = Path(os.environ["TEST_TMPDIR"], "site")

DENSE = """#[version = "0.0.5"]
def @main(%x: Tensor[(48, 96), float32], %w: Tensor[(64, 96), float32]) {
  nn.relu(nn.dense(%x, %w))
}"""


def import_hone():
    [wheel] = PACKAGES.glob("*.whl")
    if not SITE.exists():
        install = ["install", "--quiet", "--no-index", "--no-deps", "--root-user-action=ignore"]
        subprocess.run([sys.executable, "-m", "pip", *install, "--target", SITE, wheel], check=True)
    os.environ["PYTHONPATH"] = str(SITE)
    sys.path.insert(0, str(SITE))
    return importlib.import_module("hone")


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.environ["HOME"] = str(self.folder)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def output_of(self, *command, **settings):
        finished = subprocess.run(command, capture_output=True, text=True, **settings)
        self.assertEqual(finished.returncode, 0, finished.stdout + finished.stderr)
        return finished.stdout

    def cached_libraries(self):
        return sorted(self.folder.glob(".cache/hone/compiled/*.so"))
