"""Checks hone's outputs on this GPU, tunes, and times it against cuBLAS and PyTorch."""

import argparse
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from models import export_suite
from models.suite import Network
from tools.bench.engine import BenchError, Case
from tools.bench.gpu.cases import NETWORKS, PRODUCTS
from tools.bench.gpu.checks import CHECKS, sanitize
from tools.bench.gpu.engines import Call, hone_call, kernel_ms, latency_ms, run_hone, torch_call
from tools.bench.rounds import ratio, take_turns
from tools.bench.tables import Row, table


def check_outputs(call: Call, expected: list[torch.Tensor], tolerance: float) -> float:
    """Gives the largest relative error."""
    errors = [
        float((actual.cpu().double() - wanted).norm() / wanted.double().norm())
        for actual, wanted in zip(call(), expected, strict=True)
    ]
    if not all(error <= tolerance for error in errors):  # NaN fails too.
        raise BenchError(f"hone's outputs differ from the CPU's by {errors} of their norms")
    return max(errors)


def measure(name: str, network: Network, options: argparse.Namespace) -> list[Row]:
    on_cuda = options.target.startswith("cuda")
    is_product = name in PRODUCTS
    model = options.folder / f"{name}.onnx"
    export_suite.export(network, model, dynamo=options.dynamo)
    expected = torch_call(network, "cpu")()
    tolerance = 1e-4 if options.precision == "float32" else 1e-2
    flags = ["--target", options.target, "--precision", options.precision]
    budget = options.product_time if is_product else options.time
    (options.folder / "empty.db").touch()
    commands = {
        "hone, untuned": ["compile", "--db", options.folder / "empty.db"],
        "hone": ["tune", "--db", options.folder / "records.db", "--time", budget],
    }
    calls, errors = {}, {}
    for engine, command in commands.items():
        library = model.with_suffix(f".{command[0]}.so")
        run_hone(*command, model, *flags, "-o", library)
        calls[engine] = hone_call(network, Case(model, library), on_cuda)
        errors[engine] = f"{check_outputs(calls[engine], expected, tolerance):.1e}"

    device = "cuda" if on_cuda else "cpu"
    peer = "cuBLAS" if is_product and on_cuda else f"PyTorch eager ({device})"
    calls[peer] = torch_call(network, device)
    if on_cuda and not is_product:
        calls["torch.compile"] = torch_call(network, device, compiled=True)
    timer = kernel_ms if is_product and on_cuda else latency_ms
    turns = {engine: partial(timer, call) for engine, call in calls.items()}
    take_turns(turns, 1)  # PyTorch compiles in its first calls.
    rounds = take_turns(turns, 7)
    return [
        {
            name: engine,
            "ms": statistics.median(times),
            "Time over hone's": ratio(times, rounds["hone"]),
            "Error": errors.get(engine, ""),
        }
        for engine, times in rounds.items()
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 gpu-check", description=__doc__)
    # The products come last, since each network already has some.
    known = [*CHECKS, *NETWORKS, *PRODUCTS]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {', '.join(known)}")
    parser.add_argument("--target", default="cuda", help="with opencl, PyTorch uses the CPU")
    parser.add_argument("--precision", choices=["float32", "tf32"], default="float32")
    parser.add_argument("--time", default="30s", help="of tuning for each network")
    parser.add_argument("--product-time", default="5s", help="of tuning for each product")
    parser.add_argument(
        "--minutes", type=float, default=10, help="what is not done by then is left"
    )
    parser.add_argument("--dynamo", action="store_true", help="use PyTorch's newer exporter")
    parser.add_argument("--folder", type=Path, default=Path("gpu-check-files"))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(known):
        parser.error(f"unknown case {', '.join(unknown)}; see --help")
    if options.target.startswith("cuda") and not torch.cuda.is_available():
        parser.error(
            "PyTorch finds no CUDA device; install a build with CUDA, or use --target opencl"
        )
    options.cases = options.cases or known
    return options


def _steps(options: argparse.Namespace) -> Iterator[tuple[str, Callable[[], object]]]:
    """The most telling first: answers, then the sanitiser, then speed."""
    runs: dict[str, list[object]] = {}

    def check(name: str) -> None:
        runs[name] = CHECKS[name](options.folder, options.target)

    def time_case(name: str) -> None:
        print(table(measure(name, (PRODUCTS | NETWORKS)[name](), options)))

    yield from ((name, partial(check, name)) for name in options.cases if name in CHECKS)
    for tool in ("memcheck", "racecheck") if options.target.startswith("cuda") else ():
        yield from ((f"{tool} of {name}", partial(sanitize, runs[name], tool, 30)) for name in runs)
    yield from ((name, partial(time_case, name)) for name in options.cases if name not in CHECKS)


def _give_up(*_: object) -> None:
    raise KeyboardInterrupt


def main() -> None:
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    # cuDNN would round to TF32 unasked.
    torch.backends.cudnn.allow_tf32 = options.precision == "tf32"
    torch.backends.cuda.matmul.allow_tf32 = options.precision == "tf32"
    torch.backends.cudnn.benchmark = True
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, 60 * options.minutes)
    failed, start = [], time.monotonic()
    for name, step in _steps(options):
        torch.manual_seed(0)
        try:
            step()
            print(f"{name}: passed, {time.monotonic() - start:.0f} s from the start\n", flush=True)
        except KeyboardInterrupt:
            print(f"Stopped in {name}. It and all that follows are not checked")
            break
        except Exception:  # A GPU's time is dear, so the other cases still run.
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"gpu-check: failed: {', '.join(failed)}")
