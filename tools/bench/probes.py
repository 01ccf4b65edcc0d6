"""What several studies need: small models, an agent, the ranker, and what a process uses."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import hone
from tools.bench.bench import ROOT, Bench, run
from tools.bench.engine import BenchError
from tools.bench.rounds import Call


def save_model(path: Path, nodes: Sequence[Any], shape: Sequence[int], **weights: Any) -> Path:
    """With its inputs. The nodes read "v0", and the last one gives the output."""
    graph = onnx.helper.make_graph(
        nodes,
        path.stem,
        [onnx.helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 20)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    np.savez(path.with_suffix(".npz"), v0=noise(*shape))
    return path


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng().random(shape, np.float32) - np.float32(0.5)


def checked_caller(library: Path, threads: int | None = None) -> Call:
    """Loads it in Python, and gives a call that checks its result against the first."""
    model = hone.load(library, threads=threads)
    inputs = [noise(*(n if isinstance(n, int) else 8 for n in info.shape)) for info in model.inputs]
    expected = model(*inputs)

    def call() -> None:
        if not np.array_equal(model(*inputs), expected):
            raise BenchError("a call gave another result")

    return call


def cost(bench: Bench, *arguments: object) -> tuple[float, float, float]:
    """A command's seconds, its seconds of CPU, and its peak megabytes."""
    # A child's peak starts from its parent's, so a new and small process starts hone.
    script = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)"""
    seconds, cpu, peak = run(sys.executable, "-c", script, bench.program, *arguments).split()
    return float(seconds), float(cpu), float(peak)


def holdings(process_id: int) -> dict[str, int]:
    process = Path(f"/proc/{process_id}")
    pages = int((process / "statm").read_text().split()[1])
    return {
        "Resident kB": pages * os.sysconf("SC_PAGE_SIZE") // 1024,
        "Mappings": len((process / "maps").read_text().splitlines()),
        "Threads": len(list((process / "task").iterdir())),
        "Files": len(list((process / "fd").iterdir())),
    }


@contextmanager
def agent(bench: Bench) -> Iterator[tuple[str, int]]:
    """Gives its address and its process. A small cache makes uploads evict one another."""
    command = [bench.program, "serve", "--listen=127.0.0.1:0", "--cache-size=400MB"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as server:
        try:
            words = server.stdout.readline().split() if server.stdout else []
            if not words:
                raise BenchError("the agent did not start")
            yield words[-1], server.pid
        finally:
            server.terminate()


def rank(bench: Bench, command: str, *flags: object) -> str:
    """Runs tools/ranker on the held-out surveys."""
    data, surveys = ROOT / "models/ranker", bench.folder / "held_out.jsonl"
    run("zstd", "-qdf", data / "held_out.jsonl.zst", "-o", surveys)
    arguments = [command, surveys, "--trees", data / "trees.ubj", *flags]
    return run(ROOT / "tools/bazel", "run", "//tools/ranker", "--", *arguments).strip()
