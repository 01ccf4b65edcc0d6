"""hone's streams. The inputs say what a call is: see `tools.bench.language.speed`."""

import numpy as np

import hone
from tools.bench.engine import Arrays, Caller, Case, Load
from tools.bench.language.sequence import Tokens, make_caller, token_inputs


class Sequence:
    def __init__(self, model: hone.Model, last_rows: int | None = None) -> None:
        self._stream = model.stream()
        self._options = {} if last_rows is None else {"hone_last_rows": last_rows}
        self._has_positions = any(each.name == "position_ids" for each in model.inputs)

    def append(self, tokens: Tokens) -> np.ndarray:
        inputs = token_inputs(tokens, self._stream.length, self._has_positions)
        return np.asarray(self._stream(**inputs, **self._options)[0])

    def cut(self, length: int) -> None:
        self._stream.cut(length)


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        self._model = hone.load(case.library, threads=load.threads)

    def make_caller(self, inputs: Arrays) -> Caller:
        return make_caller(Sequence(self._model, None if "all_rows" in inputs else 1), inputs)
