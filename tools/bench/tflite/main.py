"""Compares hone with LiteRT on TFLite files: results beside its reference kernels, and speed."""

import argparse
import statistics
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import hone
from hone import program
from tools.bench.rounds import ratio, time_in_process
from tools.bench.tables import Row, table

_SAMPLES = 100
_SAMPLES_ON_BOARD = 5


def _lite(path: Path, kernels: Any, threads: int = 1) -> Any:
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels, num_threads=threads)
    interpreter.allocate_tensors()
    [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()

    def call(x: Any) -> Any:
        interpreter.set_tensor(source["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(result["index"])

    return call


def _samples(port: Any) -> list[Any]:
    random, shape, dtype = np.random.default_rng(0), (_SAMPLES, *port["shape"]), port["dtype"]
    if dtype == np.float32:
        return list(random.standard_normal(shape, dtype))
    return list(random.integers(0, 5 if dtype == np.int32 else 256, shape).astype(dtype))


def _on_board(path: Path, target: str, database: Path, name: str, x: Any) -> tuple[Any, Any]:
    inputs, outputs = database.with_name("in.npz"), database.with_name("out.npz")
    np.savez(inputs, **{name: x})
    words = program.flags(target=target, db=database, input=inputs, output=outputs)
    report = program.run(["run", *words, "--", str(path)])
    with np.load(outputs) as arrays:
        return arrays[arrays.files[0]], report


def _row(path: Path, arguments: argparse.Namespace, database: Path) -> Row:
    [port] = Interpreter(str(path)).get_input_details()
    samples, reference = _samples(port), _lite(path, OpResolverType.BUILTIN_REF)

    def error(call: Any, count: int = _SAMPLES) -> float:
        return max(float(np.abs(call(x) - 1.0 * reference(x)).max()) for x in samples[:count])

    if arguments.mcpu:
        target = f"c -mcpu={arguments.mcpu}"
        words = program.flags(target=target, db=database, time=arguments.time)
        tuned = program.run(["tune", *words, "--", str(path)])
        run = partial(_on_board, path, target, database, port["name"])
        report = run(samples[0])[1]
        return {
            "Model": path.stem,
            "Error": error(lambda x: run(x)[0], _SAMPLES_ON_BOARD),
            "Untuned": str(tuned["before_instructions"]),
            **{key: str(report[key]) for key in report if key.endswith(("_bytes", "instructions"))},
        }

    shapes = {port["name"]: port["shape"].tolist()}
    settings: dict[str, Any] = {"input_shapes": shapes, "threads": arguments.threads}
    if arguments.time:
        model = hone.tune(path, time=arguments.time, db=database, progress=False, **settings)
    else:
        model = hone.compile(path, **settings)
    engines = {"hone": model, "XNNPACK": _lite(path, OpResolverType.AUTO, arguments.threads)}
    calls = {name: partial(call, samples[0]) for name, call in engines.items()}
    times = time_in_process(calls, arguments.rounds, 0.2)
    return {
        "Model": path.stem,
        **{f"Error of {name}": error(call) for name, call in engines.items()},
        **{name: statistics.median(each) for name, each in times.items()},
        "Speed-up": ratio(times["XNNPACK"], times["hone"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="each has one input and one output")
    parser.add_argument("--time", help="for tuning each")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--mcpu", help="tune and run on this emulated board instead")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        print(
            table([_row(path, arguments, Path(folder, "records.db")) for path in arguments.files])
        )


if __name__ == "__main__":
    main()
