"""llama.cpp, with flash attention. It computes the logits of the last token."""

import llama_cpp
import numpy as np

from tools.bench.engine import Arrays, Caller, Case, Load
from tools.bench.language.sequence import Tokens, make_caller


class Sequence:
    def __init__(self, model: llama_cpp.Llama) -> None:
        self._model = model

    def append(self, tokens: Tokens) -> np.ndarray:
        self._model.eval(tokens.tolist())
        logits = llama_cpp.llama_get_logits_ith(self._model.ctx, -1)
        return np.ctypeslib.as_array(logits, (1, self._model.n_vocab()))

    def cut(self, length: int) -> None:
        self._model.n_tokens = length


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        self._path, self._threads = case.model.with_suffix(".gguf"), load.threads

    def make_caller(self, inputs: Arrays) -> Caller:
        model = llama_cpp.Llama(
            str(self._path),
            n_ctx=len(inputs["prompt"]) + len(inputs["steps"]) + 1,
            n_threads=self._threads,
            n_threads_batch=self._threads,
            flash_attn=True,
            verbose=False,
        )
        return make_caller(Sequence(model), inputs)
