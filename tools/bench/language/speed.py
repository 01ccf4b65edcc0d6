"""Tokens a second, on a prompt and on each step after it, in interleaved rounds."""

import statistics
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from tools.bench.bench import Bench
from tools.bench.engine import BenchError, Case, Load
from tools.bench.rounds import ratio, take_turns
from tools.bench.tables import Row, table
from tools.bench.worker import Turn, Worker

STEPS = 16
# hone is timed at the work of each peer: all rows of a prompt's logits, or only the last.
RIVALS = {"genai": "hone, all rows", "llama": "hone"}


def _check(turns: dict[str, list[Turn]]) -> None:
    """The engines round their data differently, so their logits are only alike."""
    ours = turns["hone"][-1].outputs[0]["logits"]
    for name, each in turns.items():
        likeness = np.corrcoef(ours, each[-1].outputs[0]["logits"])[0, 1]
        if not likeness > 0.95:
            raise BenchError(f"the logits of {name} correlate with hone's by only {likeness:.3f}")


def _contest(bench: Bench, model: Path, library: Path, length: int, steps: int) -> Row:
    tokens = np.random.default_rng(0).integers(3, 3000, length + steps)
    inputs = {"prompt": tokens[:length], "steps": tokens[length:]}
    cases = {"hone": Case(model, library), "all": Case(model, library, variant="-all")}
    np.savez(model.with_name("model.npz"), allow_pickle=False, **inputs)
    np.savez(model.with_name("model-all.npz"), allow_pickle=False, all_rows=True, **inputs)
    peers = ["genai", *(["llama"] if model.with_suffix(".gguf").exists() else [])]
    names = ["hone", *([] if steps else [RIVALS["genai"]]), *peers]
    with ExitStack() as stack:
        turns = {}
        for name in names:
            module = f"tools.bench.language.engines.{name.partition(',')[0]}"
            worker = Worker(
                name, module, cases["all" if "," in name else "hone"], Load(bench.threads)
            )
            turns[name] = partial(stack.enter_context(closing(worker)).take_turn, bench.seconds)
        results = take_turns(turns, bench.rounds)
    _check(results)
    times = {name: [statistics.median(t.calls_ms) for t in each] for name, each in results.items()}
    rates = {name: 1000 * (steps or length) / statistics.median(times[name]) for name in names}
    leads = [ratio(times[peer], times.get(RIVALS[peer], times["hone"])) for peer in peers]
    return {
        "Call": f"{'Step at' if steps else 'Prompt of'} {length:,}",
        **rates,
        "Lead": min(leads),
    }


def measure(
    bench: Bench, folder: Path, library: Path, lengths: Iterable[int], prompts: bool = True
) -> str:
    calls = [(length, steps) for steps in (0, STEPS) for length in lengths if steps or prompts]
    return table([_contest(bench, folder / "model.onnx", library, *call) for call in calls])
