"""More families and exporters, as in published_networks.py. Most have seeded weights."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from torch import Tensor, nn

from models import runtime_quantizer, suite
from models.published_networks import (
    Maker,
    detector,
    from_optimum,
    noise,
    ocr,
    picture,
    save_exact_outputs,
    seeded,
    text,
    trace,
    words,
)
from models.runtime_quantizer import Arrays

_SIDES = [(224, 224), (64, 96), (384, 512)]
_IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def _text_model(repository: str, task: str, path: Path) -> list[Arrays]:
    from_optimum(repository, task, "model.onnx", path)
    return text([50, 6, 300])


def _dinov2(path: Path) -> list[Arrays]:
    from_optimum("facebook/dinov2-small", "feature-extraction", "model.onnx", path)
    return [{"pixel_values": picture(224, 224, batch)} for batch in (1, 2, 3)]


def _detr(path: Path) -> list[Arrays]:
    model = transformers.DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", use_pretrained_backbone=False
    )
    return _traced(model, "logits", [picture(*size) for size in _SIDES], _IMAGE_AXES, path)


def _smollm(path: Path) -> list[Arrays]:
    """A step, a prompt, and a step with a long past."""
    from_optimum(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", "model.onnx", path
    )
    names = [f"past_key_values.{n}.{role}" for n in range(30) for role in ("key", "value")]

    def step(cache: list[Any], new: int) -> Arrays:
        past = cache[0].shape[2]
        return {
            "input_ids": words(new),
            "attention_mask": np.ones((1, past + new), np.int64),
            "position_ids": np.arange(past, past + new)[None],
            **dict(zip(names, cache, strict=True)),
        }

    # The caches are a prompt's. With noise in their place, the engines' roundings drift apart.
    empty = [np.zeros((1, 3, 0, 64), np.float32)] * len(names)
    prompts = runtime_quantizer.run(path, [step(empty, length) for length in (60, 500)])
    short, long = (list(outputs.values())[1:] for outputs in prompts)
    return [step(short, 1), step(empty, 40), step(long, 1)]


def _traced(
    model: nn.Module, output: str, arrays: list[Any], axes: dict[int, str], path: Path
) -> list[Arrays]:
    example = torch.from_numpy(arrays[0])
    network = suite.transformer(model, {str(model.main_input_name): example}, [output])
    trace(network.module, example, path, [output], axes)
    return [{"input": array} for array in arrays]


def _seeded_vision(kind: str, output: str, path: Path, **options: Any) -> list[Arrays]:
    architecture = getattr(transformers, kind)
    model = architecture(architecture.config_class(**options))
    suite.calibrate(model.eval())
    return _traced(model, output, [picture(*size) for size in _SIDES], _IMAGE_AXES, path)


def _deberta(path: Path) -> list[Arrays]:
    config = transformers.DebertaV2Config(
        vocab_size=30000,
        hidden_size=384,
        num_hidden_layers=4,
        num_attention_heads=6,
        intermediate_size=1536,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
    )
    arrays, axes = [words(n) for n in (50, 6, 300)], {0: "batch", 1: "length"}
    return _traced(transformers.DebertaV2Model(config), "last_hidden_state", arrays, axes, path)


def _wavlm(path: Path) -> list[Arrays]:
    model = transformers.WavLMModel(transformers.WavLMConfig(num_hidden_layers=2))
    arrays = [noise(1, n) for n in (16000, 2000, 40000)]
    return _traced(model, "last_hidden_state", arrays, {1: "samples"}, path)


def _convnext(path: Path) -> list[Arrays]:
    free = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        torchvision.models.convnext_tiny(layer_scale=0.1).eval(),
        (suite.images(2),),
        path,
        input_names=["input"],
        dynamic_shapes=[{0: free, 2: free, 3: free}],
        external_data=False,
        verbose=False,
    )
    return [{"input": picture(*size)} for size in _SIDES]


class _Flow(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = torchvision.models.optical_flow.raft_small()

    def forward(self, pair: Tensor) -> Any:
        return self.model(pair[:1], pair[1:], num_flow_updates=3)[-1]


class _Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(30000, 128)
        self.layers = nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True)
        self.tags = nn.Linear(512, 17)

    def forward(self, tokens: Tensor) -> Any:
        return self.tags(self.layers(self.embed(tokens))[0]).log_softmax(-1)


def _restyler() -> nn.Module:
    """Johnson, Alahi and Li's style transfer, made shorter."""

    def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return [convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    return nn.Sequential(
        *layer(3, 32, 9),
        *layer(32, 64, 3, 2),
        *layer(64, 128, 3, 2),
        *layer(128, 128, 3),
        nn.Upsample(scale_factor=2),
        *layer(128, 64, 3),
        nn.ConvTranspose2d(64, 32, 3, 2, 1, 1),
        nn.ReLU(),
        nn.Conv2d(32, 12, 3, 1, 1),
        nn.PixelShuffle(2),
    )


def _module(module: nn.Module, arrays: list[Any], axes: dict[int, str], path: Path) -> list[Arrays]:
    trace(module.eval(), torch.from_numpy(arrays[0]), path, ["output"], axes)
    return [{"input": array} for array in arrays]


def _quantized_distilbert(path: Path) -> list[Arrays]:
    original = path.with_suffix(".float")
    inputs = _text_model("distilbert/distilbert-base-uncased", "feature-extraction", original)
    runtime_quantizer.quantize_dynamically(original, path)
    save_exact_outputs(original, inputs, path)
    original.unlink()
    return inputs


FURTHER_NETWORKS: dict[str, Maker] = {
    "ocr_classifier": partial(ocr, "ch_ppocr_mobile_v2.0_cls", [(48, 192, n) for n in (6, 1, 20)]),
    "mpnet": partial(_text_model, "sentence-transformers/all-mpnet-base-v2", "feature-extraction"),
    "distilbert_dynamic": _quantized_distilbert,
    "deberta": _deberta,
    "smollm2": _smollm,
    "tagger": lambda path: _module(
        _Tagger(), [words(n) for n in (40, 3, 300)], {0: "batch", 1: "length"}, path
    ),
    "wavlm": _wavlm,
    "dinov2": _dinov2,
    "detr_open": _detr,
    "segformer": partial(_seeded_vision, "SegformerForSemanticSegmentation", "logits"),
    "mobilevit": partial(_seeded_vision, "MobileViTForImageClassification", "logits"),
    "convnext": _convnext,
    "shufflenet": partial(seeded, "shufflenet_v2_x1_0", ["logits"], _SIDES),
    "densenet": partial(seeded, "densenet121", ["logits"], _SIDES),
    "fcos": partial(detector, "fcos_resnet50_fpn", min_size=256, max_size=352, score_thresh=0.08),
    "mask_rcnn": partial(
        detector,
        "maskrcnn_resnet50_fpn",
        min_size=256,
        max_size=352,
        box_score_thresh=0.012,
        rpn_post_nms_top_n_test=100,
        box_detections_per_img=10,
    ),
    "raft": lambda path: _module(
        _Flow(),
        [picture(*size, 2) / 3 for size in [(256, 320), (128, 128), (384, 512)]],
        {2: "height", 3: "width"},
        path,
    ),
    "restyler": lambda path: _module(
        _restyler(), [picture(*size) for size in _SIDES], _IMAGE_AXES, path
    ),
}
