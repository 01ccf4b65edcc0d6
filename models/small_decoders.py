"""Small seeded decoders, in each of the ways that exporters write a cache of keys."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

WORDS, WIDTH, HEADS, GROUPS, DEPTH, LAYERS, CONTEXT = 200, 64, 4, 2, 16, 2, 320
STATE = "present.*=past.*"
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
Ports = list[onnx.ValueInfoProto]


class Writer:
    def __init__(self, seed: int, narrow: DTypeLike | None = None) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.narrow = narrow

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def matrix(self, rows: int, columns: int) -> str:
        values = self.random.normal(0, rows**-0.5, (rows, columns)).astype(self.narrow or "f4")
        return self.constant(values, np.float32)

    def __call__(
        self, op: str, *inputs: str, outputs: Sequence[str] = (), name: str = "", **attributes: Any
    ) -> str:
        first = name or f"v{len(self.nodes)}"
        domain = "com.microsoft" if op == "GroupQueryAttention" else ""
        self.nodes.append(
            helper.make_node(op, inputs, [first, *outputs], first, domain=domain, **attributes)
        )
        return first

    def size(self, x: str, axis: int) -> str:
        return self("Gather", self("Shape", x), self.constant(axis))

    def save(self, path: Path, inputs: Ports, outputs: Ports, **settings: Any) -> Path:
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path, **settings)
        return path


def _grouped(add: Writer, layer: int, q: str, k: str, v: str, **attributes: Any) -> str:
    ends = add("ReduceSum", "attention_mask", add.constant([1]), keepdims=0)
    last = add("Cast", add("Sub", ends, add.constant(1)), to=TensorProto.INT32)
    total = add("Cast", add.size("attention_mask", 1), to=TensorProto.INT32)
    angles = np.outer(np.arange(CONTEXT), 100.0 ** -np.linspace(0, 1, DEPTH // 2))
    turns = [add.constant(f(angles), np.float32) for f in (np.cos, np.sin)]
    past, present = ([f"{w}.{layer}.key", f"{w}.{layer}.value"] for w in ("past", "present"))
    heads: dict[str, Any] = {
        "num_heads": HEADS,
        "kv_num_heads": GROUPS,
        "do_rotary": 1,
        **attributes,
    }
    return add("GroupQueryAttention", q, k, v, *past, last, total, *turns, outputs=present, **heads)


def _visible(add: Writer, layer: int) -> str:
    before, one = add.size(f"past.{layer}.key", 2), add.constant(1)
    total = add("Add", before, add.size("input_ids", 1))
    queries = add("Unsqueeze", add("Range", before, total, one), add.constant([1]))
    return add("LessOrEqual", add("Range", add.constant(0), total, one), queries)


def _standard(add: Writer, layer: int, q: str, k: str, v: str) -> str:
    past, present = ([f"{w}.{layer}.key", f"{w}.{layer}.value"] for w in ("past", "present"))
    heads: dict[str, Any] = {"q_num_heads": HEADS, "kv_num_heads": GROUPS}
    return add("Attention", q, k, v, _visible(add, layer), *past, outputs=present, **heads)


def _plain(add: Writer, layer: int, q: str, k: str, v: str) -> str:
    def cached(x: str, part: str) -> str:
        new = add("Reshape", x, add.constant([0, 0, GROUPS, DEPTH]))
        new = add("Transpose", new, perm=[0, 2, 1, 3])
        whole = add("Concat", f"past.{layer}.{part}", new, axis=2, name=f"present.{layer}.{part}")
        return add("Unsqueeze", whole, add.constant([2]))

    q = add("Reshape", q, add.constant([0, 0, GROUPS, HEADS // GROUPS, DEPTH]))
    keys = add("Transpose", cached(k, "key"), perm=[0, 1, 2, 4, 3])
    scores = add("MatMul", add("Transpose", q, perm=[0, 2, 3, 1, 4]), keys)
    scores = add("Where", _visible(add, layer), scores, add.constant(-np.inf, np.float32))
    mixed = add("MatMul", add("Softmax", scores), cached(v, "value"))
    return add("Reshape", add("Transpose", mixed, perm=[0, 3, 1, 2, 4]), add.constant([0, 0, -1]))


ATTENTIONS: dict[str, Callable[[Writer, int, str, str, str], str]] = {
    "grouped": _grouped,
    "windowed": partial(_grouped, local_window_size=9, softcap=4.0),
    "standard": _standard,
    "plain": _plain,
}


def write_decoder(
    path: Path, attention: str = "grouped", narrow: DTypeLike | None = None, **settings: Any
) -> Path:
    """Its embedding is tied to its last product."""
    add = Writer(1, narrow)
    table = add.matrix(WORDS, WIDTH)
    x = add("Gather", table, "input_ids")
    ones = add.constant(np.ones(WIDTH), np.float32)
    for layer in range(LAYERS):
        normal = add("RMSNormalization", x, ones)
        q, k, v = (
            add("MatMul", normal, add.matrix(WIDTH, heads * DEPTH))
            for heads in (HEADS, GROUPS, GROUPS)
        )
        mixed = ATTENTIONS[attention](add, layer, q, k, v)
        x = add("Add", x, add("MatMul", mixed, add.matrix(WIDTH, WIDTH)))
        normal = add("RMSNormalization", x, ones)
        gate, up = (add("MatMul", normal, add.matrix(WIDTH, 96)) for _ in range(2))
        hidden = add("Mul", add("Mul", gate, add("Sigmoid", gate)), up)
        x = add("Add", x, add("MatMul", hidden, add.matrix(96, WIDTH)))
    add("MatMul", add("RMSNormalization", x, ones), add("Transpose", table), name="logits")

    def caches(word: str) -> Ports:
        shape = ["batch", GROUPS, word, DEPTH]
        return [floats(f"{word}.{cache}", shape) for cache in CACHES]

    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "present"]),
    ]
    outputs = [floats("logits", ["batch", "new", WORDS]), *caches("present")]
    return add.save(path, inputs + caches("past"), outputs, **settings)


def floats(name: str, shape: Sequence[object]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def write_folder(folder: Path, **settings: Any) -> Path:
    """As ONNX Runtime GenAI's builder lays it out."""
    folder.mkdir()
    external: dict[str, Any] = {"save_as_external_data": True, "location": "model.onnx.data"}
    write_decoder(folder / "model.onnx", **external, **settings)
    decoder = {
        "filename": "model.onnx",
        "inputs": {f"past_{part}_names": f"past.%d.{part}" for part in ("key", "value")},
        "outputs": {f"present_{part}_names": f"present.%d.{part}" for part in ("key", "value")},
    }
    configuration = {"model": {"context_length": CONTEXT, "decoder": decoder}}
    (folder / "genai_config.json").write_text(json.dumps(configuration, indent=2))
    return folder


def stateless_inputs(tokens: NDArray[Any]) -> dict[str, NDArray[Any]]:
    empty = np.zeros((len(tokens), GROUPS, 0, DEPTH), np.float32)
    caches = {f"past.{cache}": empty for cache in CACHES}
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), **caches}


def append(stream: Any, tokens: NDArray[Any], **options: Any) -> Any:
    mask = np.ones((len(tokens), stream.length + tokens.shape[1]), np.int64)
    return stream(input_ids=tokens, attention_mask=mask, **options)
