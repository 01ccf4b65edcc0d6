"""Models as people get them

Each is a published file, or what a usual exporter writes, with its sizes open. It is compiled with
no flags and no tuning, and that one library is checked at three sizes and timed at the first.
`models/published_networks.py` has the sources and the sizes. OpenVINO is told the sizes, and is
left out where it cannot run a model. "Fixed" is hone's own build with `--input-shapes`.
"""

from collections.abc import Iterable
from dataclasses import replace

from tools.bench import contest
from tools.bench.bench import Bench
from tools.bench.engine import BenchError, Case, Load, load_inputs
from tools.bench.probes import cost
from tools.bench.tables import Ratio, Row, table


def check_other_sizes(bench: Bench, case: Case) -> None:
    for variant in "-2", "-3":
        if faults := contest.measure(
            replace(case, variant=variant), [], Load(bench.threads), 0, 0
        ).faults:
            raise BenchError(f"with the inputs {variant}: {'; '.join(faults)}")


def _measure(bench: Bench, name: str) -> Row:
    case = Case(bench.model(name), bench.folder / "open.so")
    flags = "--db", bench.database("empty"), "--threads", bench.threads, "-o", case.library
    seconds, _, peak = cost(bench, "compile", case.model, *flags)
    check_other_sizes(bench, case)
    shapes = " ".join(f"{name}:{list(array.shape)}" for name, array in load_inputs(case).items())
    fixed = {"fixed": bench.compile(case.model, "fixed", "--input-shapes", shapes)}
    result = bench.compare(case, fixed, contest.peers_that_run(case))
    return {
        "Network": name,
        "Compiling, s": seconds,
        "Peak MB": peak,
        **{engine: result.medians_ms.get(engine, "") for engine in [contest.HONE, *contest.PEERS]},
        "Over fixed": Ratio(1 / result.speedup("fixed")),
        "Speed-up": Ratio(result.speedup()),
    }


def measure(bench: Bench, names: Iterable[str]) -> str:
    return table([_measure(bench, name) for name in names])


def names() -> list[str]:
    from models.published_networks import PUBLISHED_NETWORKS  # It loads PyTorch.

    # Whole, its waveform cannot be checked.
    return [name for name in PUBLISHED_NETWORKS if name != "kokoro"]


def run(bench: Bench) -> str:
    return measure(bench, names())
