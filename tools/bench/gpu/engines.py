"""hone and PyTorch as calls on tensors that are already on the device."""

import copy
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from models.suite import Network
from tools.bench.engine import BenchError, Case, Load
from tools.bench.engines.hone import Engine
from tools.bench.rounds import call_times

PACK = Path(__file__).resolve().parents[3]

# Returns the outputs, which need not be complete until the device is synchronised.
Call = Callable[[], list[torch.Tensor]]


def run_hone(*arguments: object, under: Sequence[str] = (), seconds: float | None = None) -> None:
    folders = [PACK / "lib", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    # PyTorch's wheels bring an NVRTC.
    found = [path for entry in sys.path for path in Path(entry).glob("nvidia/*/lib/libnvrtc.so.*")]
    defaults = {"HONE_NVRTC": str(found[0])} if found else {}
    folders += [path.parent for path in found]
    environment = defaults | os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
    command = [str(word) for word in (*under, PACK / "hone", *arguments)]
    finished = subprocess.run(
        command, env=environment, stdout=sys.stderr, check=False, timeout=seconds
    )
    if finished.returncode != 0:
        raise BenchError(f"hone {arguments[0]} ended with status {finished.returncode}")


def hone_call(network: Network, case: Case, on_cuda: bool) -> Call:
    library = Engine(case, Load(threads=1))
    inputs = {name: tensor.numpy() for name, tensor in network.inputs.items()}
    caller = library.make_caller(inputs)
    arrays = inputs | caller.outputs()
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if on_cuda:
        for name, array in arrays.items():
            tensors[name] = tensors[name].cuda()
            caller.move_to_cuda(name, array, tensors[name].data_ptr(), name in inputs)

    def call() -> list[torch.Tensor]:
        caller.run()
        return [tensors[name] for name in network.outputs]

    return call


def torch_call(network: Network, device: str, compiled: bool = False) -> Call:
    module: Any = copy.deepcopy(network.module).to(device)
    inputs = [tensor.to(device) for tensor in network.inputs.values()]
    if compiled:
        module = torch.compile(module, mode="reduce-overhead")  # With CUDA graphs, like hone.

    def call() -> list[torch.Tensor]:
        with torch.no_grad():
            result = module(*inputs)
        return list(result) if isinstance(result, tuple) else [result]

    return call


def latency_ms(call: Call) -> float:
    """The median time until a call's outputs are complete."""

    def complete() -> None:
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return statistics.median(call_times(complete, seconds=0.2))


def kernel_ms(call: Call, count: int = 50) -> float:
    """The mean time that a call's kernels take on CUDA, without the cost of launching them."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(count):
            call()
            torch.cuda.synchronize()
    return (
        float(sum(event.self_device_time_total for event in profile.key_averages())) / 1e3 / count
    )
