"""A language model's answers against ONNX Runtime's on the same file, and what its library uses."""

import json
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

import hone
from tools.bench.bench import Bench, run
from tools.bench.language.engines import hone as hone_engine
from tools.bench.language.sequence import Sequence, Tokens, token_inputs
from tools.bench.tables import Row

PROMPT = 64


class Reference:
    """ONNX Runtime, handed its caches at each call."""

    def __init__(self, folder: Path) -> None:
        self._session = onnxruntime.InferenceSession(folder / "model.onnx")
        decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), np.float32)
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self._has_positions = "position_ids" in shapes
        self._first = {
            name: empty if "key_values" in name else np.zeros((1, *shape[1:]), np.float32)
            for name, shape in shapes.items()
            if name.startswith("past")
        }
        if window := decoder.get("sliding_window"):  # These caches have one size throughout.
            zeros = np.pad(empty, [(0, 0), (0, 0), (0, window["window_size"]), (0, 0)])
            for layer in window["layers"]:
                self._first |= {
                    f"past_key_values.{layer}.{part}": zeros for part in ("key", "value")
                }
        self._caches: dict[str, np.ndarray] = dict(self._first)
        self._length = 0

    def append(self, tokens: Tokens) -> np.ndarray:
        inputs = token_inputs(tokens, self._length, self._has_positions)
        self._length += len(tokens)
        names = ["present." + name.partition(".")[2] for name in self._caches]
        logits, *caches = self._session.run(["logits", *names], inputs | self._caches)
        self._caches = dict(zip(self._caches, caches, strict=True))
        return np.asarray(logits[0])

    def cut(self, length: int) -> None:
        if length > 0:
            raise ValueError("the reference only goes back to its start")
        self._caches, self._length = dict(self._first), 0


def _text(folder: Path) -> Tokens:
    """From the reference manual that comes with Python."""
    text = "\n".join(topics[name] for name in ("execmodel", "objects", "naming", "exceptions"))
    return np.array(Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids)


def _greedy(sequence: Sequence, prompt: Tokens, count: int) -> list[int]:
    sequence.cut(0)
    tokens = [int(sequence.append(prompt)[-1].argmax())]
    while len(tokens) < count:
        tokens.append(int(sequence.append(np.array(tokens[-1:]))[-1].argmax()))
    return tokens


def _logits(sequence: Sequence, tokens: Tokens) -> np.ndarray:
    """Through a prompt, some steps, and a second prompt."""
    sequence.cut(0)
    pieces = np.split(tokens, range(PROMPT, PROMPT + 33))
    return np.concatenate([sequence.append(piece) for piece in pieces])


def _perplexity(logits: np.ndarray, tokens: Tokens) -> float:
    rows = logits[:-1] - logits[:-1].max(axis=1, keepdims=True)
    surprise = np.log(np.exp(rows).sum(axis=1)) - rows[np.arange(len(rows)), tokens[1:]]
    return float(np.exp(surprise.mean()))


def answers(bench: Bench, folder: Path, library: Path, length: int, greedy: int) -> Row:
    tokens = _text(folder)[:length]
    both: list[Sequence] = [
        hone_engine.Sequence(hone.load(library, threads=bench.threads)),
        Reference(folder),
    ]
    ours, theirs = (_logits(each, tokens) for each in both)
    errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    our_tokens, their_tokens = (_greedy(each, tokens[:PROMPT], greedy) for each in both)
    same = np.equal(our_tokens, their_tokens)
    return {
        "Model": folder.name,
        "Logits' error": f"{np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.1e}",
        "Worst row": f"{errors.max():.1e}",
        "Greedy tokens alike": f"{np.cumprod(same).sum()} of {greedy}",
        "Perplexity": f"{_perplexity(ours, tokens):,.2f}",
        "ONNX Runtime's": f"{_perplexity(theirs, tokens):,.2f}",
    }


_FOOTPRINT = """import json, re, sys, time
from pathlib import Path
import numpy as np
import hone

def peak():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) * 1024 / 1e6

def append(count):
    mask = np.ones((1, stream.length + count), np.int64)
    stream(input_ids=mask[:, :count], attention_mask=mask, hone_last_rows=1)

start = time.perf_counter()
stream = hone.load(sys.argv[1], threads=int(sys.argv[2])).stream()
append(64)
row = {"First answer, s": time.perf_counter() - start, "MB then": peak()}
while stream.length < 2048:
    append(1)
row["MB after steps to 2,048"] = peak()
stream.reset()
append(8000)
print(json.dumps(row | {"MB after a prompt of 8,000": peak()}))"""


def footprint(bench: Bench, library: Path) -> Row:
    """In a new process, which loads the library and answers a prompt of 64 tokens."""
    row: Row = json.loads(run(sys.executable, "-c", _FOOTPRINT, library, bench.threads))
    return row
