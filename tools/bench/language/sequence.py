"""What the engines for language models have in common."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tools.bench.engine import Arrays, Caller

Tokens = NDArray[np.int64]


class Sequence(Protocol):
    def append(self, tokens: Tokens) -> np.ndarray:
        """Gives a row of logits for the last token, and perhaps for those before it."""

    def cut(self, length: int) -> None: ...


def token_inputs(tokens: Tokens, before: int, has_positions: bool) -> Arrays:
    """For a file from the builder. Text has the same position in time, height and width."""
    end = before + len(tokens)
    inputs = {"input_ids": tokens[None], "attention_mask": np.ones((1, end), np.int64)}
    if has_positions:
        inputs["position_ids"] = np.tile(np.arange(before, end), (3, 1, 1))
    return inputs


@dataclass
class _Repeater:
    sequence: Sequence
    start: int
    pieces: list[Tokens]
    logits: np.ndarray = field(default_factory=lambda: np.empty(0))

    def run(self) -> None:
        self.sequence.cut(self.start)
        for piece in self.pieces:
            self.logits = self.sequence.append(piece)

    def outputs(self) -> Arrays:
        return {"logits": self.logits[-1].copy()}


def make_caller(sequence: Sequence, inputs: Arrays) -> Caller:
    """A call takes the steps one by one, after the prompt. With none, it takes the prompt."""
    prompt, steps = inputs["prompt"], inputs["steps"]
    sequence.append(prompt)
    if len(steps) == 0:
        return _Repeater(sequence, 0, [prompt])
    return _Repeater(sequence, len(prompt), list(steps[:, None]))
