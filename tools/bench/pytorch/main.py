"""Checks hone against eager PyTorch. Prints what is not right, and the counts."""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from hone.program import PROGRAM
from tools.bench.pytorch import networks
from tools.bench.pytorch.archives import Verdict, check_case, difference
from tools.bench.pytorch.operators import export_operators

Verdicts = Iterator[tuple[str, Verdict]]
_OPTIONS = {"fallback": False, "cache": False}


def _archives(folder: Path) -> Verdicts:
    for name in networks.MAKERS:
        networks.export_network(name, folder / "network")
        yield name, check_case(PROGRAM, folder / "network")


def _backend(_folder: Path) -> Verdicts:
    for name in networks.MAKERS:
        torch.compiler.reset()
        network = networks.make(name)
        actual, expected = (
            networks.tensors_of(module(*network.inputs, **network.named))
            for module in (
                torch.compile(network.module, backend="hone", options=_OPTIONS),
                network.module,
            )
        )
        problems = [difference(a.numpy(), e.numpy()) for a, e in zip(actual, expected, strict=True)]
        problem = "; ".join(filter(None, problems))
        yield name, Verdict("wrong" if problem else "right", problem)


def _operators(folder: Path, decomposed: bool) -> Verdicts:
    for stem in export_operators(folder, decomposed):
        is_exported = Path(f"{stem}.pt2").exists()
        yield stem.name, check_case(PROGRAM, stem) if is_exported else Verdict("not exported")


def _generation(_folder: Path) -> Verdicts:
    for name in ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"):
        torch.compiler.reset()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        prompts = [
            tokenizer(text, return_tensors="pt")
            for text in ("The capital of France is", "Once upon a time, in a land far away,")
        ]
        generate = partial(model.generate, max_new_tokens=32, do_sample=False)
        expected = [generate(**prompt).tolist() for prompt in prompts]
        model.forward = torch.compile(model.forward, backend="hone", options=_OPTIONS)
        actual = [generate(**prompt).tolist() for prompt in prompts]
        yield name, Verdict("right" if actual == expected else "wrong")


_CHECKS: dict[str, Callable[[Path], Verdicts]] = {
    "archives": _archives,
    "backend": _backend,
    "operators": partial(_operators, decomposed=False),
    "core-operators": partial(_operators, decomposed=True),
    "generation": _generation,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=_CHECKS)
    check = _CHECKS[parser.parse_args().check]
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as folder, torch.no_grad():
        for name, verdict in check(Path(folder)):
            counts[verdict.kind] += 1
            if verdict.kind != "right":
                print(f"{name}: {verdict.kind} {verdict.detail[:200]}", flush=True)
    print(f"PyTorch {torch.__version__}:", ", ".join(f"{n} {kind}" for kind, n in counts.items()))
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
