"""The eight networks that hone's speed is judged on, as PyTorch modules with seeded inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

IMAGE_SIZE = 224


@dataclass(frozen=True)
class Network:
    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str]
    # For inputs, the names of the axes that stay open.
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class _Transformer(nn.Module):
    """Gives a transformers model the positional tensors in and out that the exporters expect."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.outputs = outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


class Decoder(nn.Module):
    """The same for a causal model."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, mask: Tensor) -> Any:
        if torch.jit.is_tracing():
            # transformers builds its causal mask with vmap, which TorchScript cannot trace.
            positions = torch.arange(mask.shape[1])
            visible = (positions <= positions[:, None]) & mask[:, None, None, :].bool()
            mask = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        return self.model(input_ids, attention_mask=mask, use_cache=False).last_hidden_state


def images(batch: int) -> Tensor:
    """Noise with detail at every scale and about unit variance, like a normalised photograph."""
    sizes = [2, 7, 28, 112, IMAGE_SIZE]
    octaves = [
        nn.functional.interpolate(torch.randn(batch, 3, size, size), IMAGE_SIZE, mode="bilinear")
        for size in sizes
    ]
    return torch.stack(octaves).sum(0) * 0.6


def tokens(batch: int, length: int, segments: bool) -> dict[str, Tensor]:
    """Token sequences that each end in some padding."""
    positions = torch.arange(length)
    used = torch.randint(length * 3 // 4, length, (batch, 1)).clamp(min=1)
    mask = (positions < used).long()
    # Every vocabulary in the suite has ordinary words in this range.
    inputs = {"input_ids": torch.randint(2000, 30000, (batch, length)) * mask}
    inputs["attention_mask"] = mask
    if segments:
        inputs["token_type_ids"] = (positions >= used // 2) * mask
    return inputs


def calibrate(module: nn.Module) -> None:
    """Makes a randomly initialised network behave like a trained one.

    With the default batch-norm statistics its activations vanish and its output ignores the input.
    With measured statistics alone it is chaotic and magnifies rounding errors; positive shifts
    keep most units in their linear range, which prevents that.
    """
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.normal_(layer.bias, 0.5, 0.3)
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        module(images(8))
    module.eval()


def _pretrained_classifier(repository: str, batch: int) -> Network:
    import timm  # tools/gpu_check uses this file where it may be missing.

    inputs = {"input": images(batch)}
    module = timm.create_model(f"hf_hub:{repository}", pretrained=True)
    return Network(module.eval(), inputs, ["logits"])


def seeded_classifier(name: str, batch: int) -> Network:
    module = torchvision.models.get_model(name).eval()
    calibrate(module)
    return Network(module, {"input": images(batch)}, ["logits"])


def transformer(model: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> Network:
    return Network(_Transformer(model, list(inputs), outputs).eval(), inputs, outputs)


def _encoder(repository: str, batch: int) -> Network:
    inputs = tokens(batch, 128, segments=True)
    model = transformers.AutoModel.from_pretrained(repository)
    return transformer(model, inputs, ["last_hidden_state", "pooler_output"])


def _decoder(repository: str, batch: int) -> Network:
    inputs = tokens(batch, 64, segments=False)
    model = transformers.AutoModel.from_pretrained(repository)
    return Network(Decoder(model).eval(), inputs, ["last_hidden_state"])


def _vision_transformer(repository: str, batch: int) -> Network:
    inputs = {"pixel_values": images(batch)}
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return transformer(model, inputs, ["logits"])


# Each takes the batch size. Smallest first.
NETWORKS: dict[str, Callable[[int], Network]] = {
    "resnet18": partial(_pretrained_classifier, "timm/resnet18.a1_in1k"),
    "mobilenetv2": partial(seeded_classifier, "mobilenet_v2"),
    "minilm": partial(_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "efficientnet_b0": partial(seeded_classifier, "efficientnet_b0"),
    "resnet50": partial(_pretrained_classifier, "timm/resnet50.a1_in1k"),
    "distilgpt2": partial(_decoder, "distilbert/distilgpt2"),
    "vit": partial(_vision_transformer, "google/vit-base-patch16-224"),
    "bert": partial(_encoder, "google-bert/bert-base-uncased"),
}
