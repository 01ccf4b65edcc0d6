"""ONNX Runtime GenAI. It computes the logits of every token."""

import json

import numpy as np
import onnxruntime_genai as genai

from tools.bench.engine import Arrays, Caller, Case, Load
from tools.bench.language.sequence import Tokens, make_caller


class Sequence:
    def __init__(self, model: genai.Model, longest: int) -> None:
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=longest + 1)
        self._generator = genai.Generator(model, settings)

    def append(self, tokens: Tokens) -> np.ndarray:
        self._generator.append_tokens(tokens.astype(np.int32))
        return np.asarray(self._generator.get_logits()[0])

    def cut(self, length: int) -> None:
        self._generator.rewind_to(length)


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        configuration = genai.Config(str(case.model.parent))
        session = {"session_options": {"intra_op_num_threads": load.threads}}
        configuration.overlay(json.dumps({"model": {"decoder": session}}))
        self.model = genai.Model(configuration)

    def make_caller(self, inputs: Arrays) -> Caller:
        longest = len(inputs["prompt"]) + len(inputs["steps"])
        return make_caller(Sequence(self.model, longest), inputs)
