"""What is checked. Weights are seeded, since the machine may have no network."""

from collections.abc import Callable
from functools import partial

import torch
import transformers

from models import suite

# Tokens, width and the feed-forward's width, of MiniLM, BERT, ViT and DistilGPT-2.
LAYERS = [(128, 384, 1536), (128, 768, 3072), (197, 768, 3072), (64, 768, 3072)]


def _product(rows: int, columns: int, depth: int) -> suite.Network:
    layer = torch.nn.Linear(depth, columns, bias=False).eval()
    return suite.Network(layer, {"x": torch.randn(rows, depth)}, ["y"])


def encoder(width: int, layers: int) -> suite.Network:
    config = transformers.BertConfig(
        hidden_size=width, intermediate_size=4 * width, num_hidden_layers=layers
    )
    inputs = suite.tokens(1, 128, segments=True)
    return suite.transformer(transformers.BertModel(config), inputs, ["last_hidden_state"])


Cases = dict[str, Callable[[], suite.Network]]

PRODUCTS: Cases = {
    f"{rows}x{columns}x{depth}": partial(_product, rows, columns, depth)
    for rows, width, wide in LAYERS
    for columns, depth in [(3 * width, width), (width, width), (wide, width), (width, wide)]
}

NETWORKS: Cases = {
    "resnet18": partial(suite.seeded_classifier, "resnet18", 1),
    "mobilenetv2": partial(suite.seeded_classifier, "mobilenet_v2", 1),
    "minilm": partial(encoder, 384, 6),
    "efficientnet_b0": partial(suite.seeded_classifier, "efficientnet_b0", 1),
    "resnet50": partial(suite.seeded_classifier, "resnet50", 1),
    "bert": partial(encoder, 768, 12),
}
