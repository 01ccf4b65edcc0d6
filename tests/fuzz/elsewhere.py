"""Runs a case on the targets that run_graphs cannot call: AArch64, OpenCL and C.

Each way reads the files in the case's folder, and writes compiled.npz.
"""

import subprocess
from pathlib import Path

import numpy as np

HONE = Path("tools/cli/hone").resolve()
CLANG = Path("external/programs/clang").resolve()
SECONDS = 120

# Each tensor has a block of exactly its size, so the sanitizers guard it.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "model.c"
int main(void) {
  const size_t bytes[] = {BYTES}, count = sizeof bytes / sizeof *bytes;
  void* tensors[sizeof bytes / sizeof *bytes];
  for (size_t i = 0; i < count; ++i) tensors[i] = malloc(bytes[i]);
  for (size_t i = 0; i < INPUTS; ++i) fread(tensors[i], 1, bytes[i], stdin);
  if (tvmgen_default_run((void*)tensors, (void*)(tensors + INPUTS)) != 0) {
    const struct tvmgen_default_failure failure = tvmgen_default_last_failure;
    fprintf(stderr, "%s %lld is out of range", failure.what, (long long)failure.value);
    return 1;
  }
  for (size_t i = INPUTS; i < count; ++i) fwrite(tensors[i], 1, bytes[i], stdout);
}
"""


class Elsewhere:
    def __init__(self, folder):
        self.folder = folder
        self._agent = self._url = None

    def close(self):
        if self._agent is not None:
            with self._agent:
                self._agent.kill()

    def _call(self, *command, feed=b"", **variables):
        environment = {"HOME": str(self.folder), "ASAN_OPTIONS": "detect_leaks=0", **variables}
        options = {"cwd": self.folder, "env": environment, "timeout": SECONDS, "input": feed}
        return subprocess.run(command, capture_output=True, check=True, **options).stdout

    def _run_library(self, *flags, **variables):
        files = ["-o", "compiled.npz", "-i", "inputs.npz"]
        self._call(HONE, "run", "model.so", *files, *flags, **variables)

    def aarch64(self):
        if self._agent is None:
            agent = ["external/emulator/emulate", "rpc/agent/hone-agent-aarch64"]
            flags = ["--listen", "127.0.0.1:0", "--cache-folder", self.folder]
            options = {"stdout": subprocess.PIPE, "text": True, "env": {"HOME": str(self.folder)}}
            self._agent = subprocess.Popen([*agent, *flags], **options)
            self._url = self._agent.stdout.readline().split()[-1]
        self._run_library("--device", self._url)

    def opencl(self):
        lines = Path("external/gpu_tools/environment.txt").read_text().splitlines()
        self._run_library(**dict(line.split("=", 1) for line in lines))

    def c(self):
        self._call(HONE, "compile", "model.onnx", "--target", "c", "-o", "model.c")
        with np.load(self.folder / "inputs.npz") as file:
            inputs = list(file.values())
        with np.load(self.folder / "expected.npz") as file:
            outputs = dict(file)
        sizes = ",".join(str(array.nbytes) for array in [*inputs, *outputs.values()])
        (self.folder / "main.c").write_text(MAIN)
        checks = ["-std=c99", "-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        macros = [f"-DBYTES={sizes}", f"-DINPUTS={len(inputs)}"]
        self._call(CLANG, *checks, *macros, "-fuse-ld=lld", "main.c", "-lm", "-o", "main")
        written = self._call("./main", feed=b"".join(array.tobytes() for array in inputs))
        for name, like in outputs.items():
            outputs[name] = np.frombuffer(written[: like.nbytes], like.dtype).reshape(like.shape)
            written = written[like.nbytes :]
        np.savez(self.folder / "compiled.npz", **outputs)

    def run(self, kind):
        """Gives the text of any failure."""
        try:
            getattr(self, kind)()
        except subprocess.SubprocessError as error:
            return f"{error} {(error.stderr or b'').decode(errors='replace')[:1000]}"
        return None
