"""Runs a graph on hone and on ONNX Runtime, and shrinks one on which they differ."""

import math
import os
import random
import resource
import select
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.fuzz.elsewhere import Elsewhere
from tests.fuzz.graph import Graph

PROGRAM = "tests/fuzz/run_graphs"
SECONDS_FOR_A_GRAPH = 120
MOST_BYTES = 2 << 30
# In percent. A graph takes several times as long on the others.
SHARES = {"x86-64": 88, "aarch64": 6, "c": 4, "opencl": 2}


@dataclass(frozen=True)
class Fault:
    kind: str  # Shrinking keeps to the same.
    detail: str


def _difference(actual, expected, share=1):
    """By rule 1 of docs/architecture.md, or a share of its bound."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind != "f":
        return None if np.array_equal(actual, expected) else "has other elements"
    error, norm = np.linalg.norm(np.ravel(actual - expected)), np.linalg.norm(expected.ravel())
    if error <= share * (1e-4 * norm + 1e-6 * math.sqrt(expected.size)):
        return None
    return f"differs by {error:.3g} in a norm of {norm:.3g}"


def _is_ill_conditioned(graph, expected):
    """Whether the last bit of its values uses up much of the bound, so that no engine is right."""
    runs = (graph.run_with_noise(seed) for seed in range(3))
    return any(_difference(*pair, 0.5) for run in runs for pair in zip(run, expected, strict=True))


def _spoil(graph, seed):
    """Inputs with one index out of range, and the words of the error. None if there is no index."""
    for node in graph.nodes:
        indices = node.inputs[1] if len(node.inputs) > 1 else None
        if not indices or indices.bad_index is None or indices.is_constant:
            continue
        if indices.array.size and node.outputs[0].array.size and node.outputs[0] in graph.outputs:
            array = indices.array.copy()
            array.flat[seed % array.size] = indices.bad_index
            words = f"node '{node.outputs[0].name}': the index {indices.bad_index} is out of range"
            return graph.feed() | {indices.name: array}, words
    return None


class Judge:
    def __init__(self, folder, only=None):
        self.folder = Path(folder)
        self.refusals = 0
        self.ill_conditioned = 0
        self.bad_indices = 0
        self._shares = {only: 1} if only else SHARES
        self._elsewhere = Elsewhere(self.folder)
        self._process = None

    def close(self):
        self._elsewhere.close()
        self._stop()

    def _stop(self):
        if self._process is not None:
            with self._process:
                self._process.kill()
        self._process = None

    def model_for_hone(self, graph):
        return graph.model()

    def _ask(self, seed, kind):
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen([PROGRAM], bufsize=0, **pipes)
            if "ASAN_OPTIONS" not in os.environ:  # The sanitizer maps terabytes.
                resource.prlimit(self._process.pid, resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        self._process.stdin.write(f"{seed} {kind} {self.folder}\n".encode())
        target = self._process.stdout.readline().decode().strip()
        answered = select.select([self._process.stdout], [], [], SECONDS_FOR_A_GRAPH)[0]
        if answered and (answer := self._process.stdout.readline()):
            return target, answer.decode(errors="replace").strip()
        self._stop()
        return target, "crashed: " if answered else "hung: "

    def machine_of(self, seed):
        return random.Random(seed).choices([*self._shares], [*self._shares.values()])[0]

    def find_fault(self, graph, seed):
        """`seed` picks the target, the threads and the schedules."""
        machine = self.machine_of(seed)
        if machine in ("c", "opencl") and not graph.is_static():
            machine = "x86-64"
        if machine in ("c", "opencl"):  # They need fixed sizes.
            graph = Graph(graph.nodes, graph.outputs)
        names = [value.name for value in graph.outputs]
        try:
            expected = dict(zip(names, graph.run_on_onnxruntime(), strict=True))
        except Exception:  # It infers some shapes that it then does not compute.
            self.refusals += 1
            return None
        (self.folder / "model.onnx").write_bytes(self.model_for_hone(graph).SerializeToString())
        np.savez(self.folder / "inputs.npz", **graph.feed())
        (self.folder / "error.txt").write_text("")
        np.savez(self.folder / "expected.npz", **expected)
        target, answer = self._ask(seed, machine)
        target = f"{machine} ({target})"
        kind, _, reason = answer.partition(":")
        is_open = any(graph.open_axes.get(name) for name in graph.feed()) or not graph.is_static()
        if kind == "refused" and is_open:
            self.refusals += 1  # docs/sizes.md lists what needs fixed sizes.
            return None
        if kind != "ok":
            return Fault(kind, f"for {target}:{reason}")
        if machine != "x86-64" and (failure := self._elsewhere.run(machine)):
            return Fault("did not run", f"for {target}: {failure}")
        for engine in ("interpreted", "compiled"):
            with np.load(self.folder / f"{engine}.npz") as actual:
                for name, array in expected.items():
                    if not (difference := _difference(actual[name], array)):
                        continue
                    if array.dtype.kind == "f" and _is_ill_conditioned(graph, expected.values()):
                        self.ill_conditioned += 1
                        return None
                    return Fault(f"wrong when {engine}", f"for {target}: {name} {difference}")
        return self._try_a_bad_index(graph, seed, machine)

    def _try_a_bad_index(self, graph, seed, machine):
        if not (spoilt := _spoil(graph, seed)):
            return None
        self.bad_indices += 1
        feed, words = spoilt
        np.savez(self.folder / "inputs.npz", **feed)
        (self.folder / "error.txt").write_text(words)
        target, answer = self._ask(seed, machine)
        if answer == "ok" and machine != "x86-64":
            failure = self._elsewhere.run(machine) or "it ran"
            answer = "ok" if words in failure else failure
        return None if answer == "ok" else Fault("missed a bad index", f"for {target}: {answer}")

    def shrink(self, graph, seed, fault):
        """Gives the smallest graph found that fails alike, and leaves its files in the folder."""
        shrunk = True
        while shrunk:
            shrunk = False
            for smaller in _smaller_graphs(graph):
                if (found := self.find_fault(smaller, seed)) and found.kind == fault.kind:
                    graph, shrunk = smaller, True
                    break
        return graph, self.find_fault(graph, seed) or fault


def _smaller_graphs(graph):
    nodes, outputs, opened = graph.nodes, graph.outputs, graph.open_axes
    for value in (value for node in nodes for value in node.outputs):
        ending_here = Graph(nodes, [value], opened).pruned()
        if (len(ending_here.nodes), 1) < (len(nodes), len(outputs)):
            yield ending_here
    for node in nodes:  # Its results become inputs.
        if kept := [value for value in outputs if value not in node.outputs]:
            yield Graph([other for other in nodes if other is not node], kept, opened).pruned()
    for value in outputs if len(outputs) > 1 else ():
        yield Graph(nodes, [other for other in outputs if other is not value], opened).pruned()
    for name, axes in opened.items():
        for axis in axes if name in graph.feed() else ():
            yield Graph(nodes, outputs, opened | {name: axes - {axis}})
