"""Networks that are exported with open sizes. They are no part of the benchmark suite."""

from collections.abc import Callable
from dataclasses import replace

import torch
import transformers
from torch import Tensor, nn

from models.suite import Network, images, tokens, transformer


class _CachedDecoder(nn.Module):
    """Takes each layer's keys and values so far, and gives them back longer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        keys = torch.arange(past[0].shape[2] + input_ids.shape[1])
        positions = keys[past[0].shape[2] :]
        mask = torch.where(keys <= positions[:, None], 0.0, torch.finfo(torch.float32).min)
        layers = tuple(zip(past[::2], past[1::2], strict=True))
        result = self.model(
            input_ids,
            past_key_values=transformers.DynamicCache.from_legacy_cache(layers),
            attention_mask=mask[None, None],
            position_ids=positions[None],
        )
        present = result.past_key_values.to_legacy_cache()
        return (result.logits, *(tensor for layer in present for tensor in layer))


def _gpt2(batch: int) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").eval()
    with torch.no_grad():
        cache = model(torch.randint(2000, 30000, (batch, 128))).past_key_values.to_legacy_cache()
    past = {
        f"{number}.{role}": tensor
        for number, layer in enumerate(cache)
        for role, tensor in zip(("key", "value"), layer, strict=True)
    }
    inputs = {"input_ids": torch.randint(2000, 30000, (batch, 1))}
    inputs |= {f"past.{name}": tensor for name, tensor in past.items()}
    axes = {name: {0: "batch", 2: "past"} for name in inputs}
    axes["input_ids"] = {0: "batch", 1: "length"}
    outputs = ["logits", *(f"present.{name}" for name in past)]
    return Network(_CachedDecoder(model).eval(), inputs, outputs, axes)


def _t5(batch: int) -> Network:
    model = transformers.T5ForConditionalGeneration.from_pretrained("google-t5/t5-small")
    model.config.use_cache = False
    inputs = tokens(batch, 40, segments=False)
    axes = {name: {0: "batch", 1: "length"} for name in inputs}
    inputs["decoder_input_ids"] = torch.randint(2000, 30000, (batch, 12))
    axes["decoder_input_ids"] = {0: "batch", 1: "decoded"}
    return replace(transformer(model, inputs, ["logits"]), open_axes=axes)


def _detr(batch: int) -> Network:
    model = transformers.DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", use_pretrained_backbone=False
    )
    network = transformer(model, {"pixel_values": images(batch)}, ["logits", "pred_boxes"])
    return replace(network, open_axes={"pixel_values": {0: "batch", 2: "height", 3: "width"}})


OPEN_NETWORKS: dict[str, Callable[[int], Network]] = {"detr": _detr, "t5": _t5, "gpt2": _gpt2}
