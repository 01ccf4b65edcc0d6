"""The same streams on OpenCL, whose device keeps a copy of their state."""

import ctypes
import os
from functools import partial
from pathlib import Path
from unittest import mock

from tests.packages import stream_test

_lines = Path("external/gpu_tools/environment.txt").read_text().splitlines()
os.environ.update(line.split("=", 1) for line in _lines)
os.environ["POCL_CACHE_DIR"] = os.environ["TEST_TMPDIR"] + "/pocl"
# This process read its search path when it started, but a loaded library is found by its name.
ctypes.CDLL(os.environ["LD_LIBRARY_PATH"] + "/libOpenCL.so.1")


class OnOpenCl(stream_test.CuttingTest):
    def setUp(self):
        super().setUp()
        for_gpu = partial(stream_test.hone.compile, target="opencl")
        self.enterContext(mock.patch.object(stream_test.hone, "compile", for_gpu))
