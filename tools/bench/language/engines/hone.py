"""hone's streams. The inputs say what a call is: see `tools.bench.language.speed`."""

import numpy as np

import hone
from tools.bench.engine import Arrays, Caller, Case, Load
from tools.bench.language.sequence import Tokens, make_caller


class Sequence:
    def __init__(self, model: hone.Model, last_rows: int | None = None) -> None:
        self._stream = model.stream()
        self._options = {} if last_rows is None else {"hone_last_rows": last_rows}

    def append(self, tokens: Tokens) -> np.ndarray:
        mask = np.ones((1, self._stream.length + len(tokens)), np.int64)
        logits = self._stream(input_ids=tokens[None], attention_mask=mask, **self._options)
        return np.asarray(logits[0])

    def cut(self, length: int) -> None:
        self._stream.cut(length)


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        self._model = hone.load(case.library, threads=load.threads)

    def make_caller(self, inputs: Arrays) -> Caller:
        return make_caller(Sequence(self._model, None if "all_rows" in inputs else 1), inputs)
