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
