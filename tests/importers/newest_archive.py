"""Writes tests/data/newest.pt2 with a newer PyTorch than the tests have."""

import sys

import torch
from torch import nn


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Linear(4, 4), nn.RMSNorm(4)
        self.layer.weight.data = torch.arange(16.0).view(4, 4).sin()
        self.layer.bias.data = torch.arange(4.0)

    def forward(self, x):
        y = self.norm(self.layer(x))
        y[:, 0] = 1
        y = nn.functional.scaled_dot_product_attention(y[None], x[None], y[None], is_causal=True)
        return {"rows": y.reshape(2 * x.shape[0], 2), "top": x.max(1)[1]}


if __name__ == "__main__":
    shapes = {"x": {0: torch.export.Dim("rows")}}
    program = torch.export.export(Network(), (torch.ones(3, 4),), dynamic_shapes=shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has paths.
    torch.export.save(program, sys.argv[1])
