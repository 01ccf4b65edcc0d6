"""Networks of torchvision, timm and transformers, with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tools.bench.pytorch.archives import save_case


@dataclass
class Network:
    module: Any
    inputs: tuple[Any, ...] = ()
    named: dict[str, Any] = field(default_factory=dict)


def _enliven(network: Network) -> Network:
    """Fresh weights give zeros or vanish layer by layer, and then any answer would pass."""
    module = network.module
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.abs().max() < 1e-3:
                parameter.normal_(std=0.1)
        norms = [m for m in module.modules() if isinstance(m, torch.nn.BatchNorm2d)]
        module.eval()
        for norm in norms:
            norm.train().momentum = 1.0
        if norms:
            module(torch.randn(4, *network.inputs[0].shape[1:]))
        for norm in norms:
            # Otherwise a deep network magnifies rounding, and float32 is no reference.
            norm.running_var += norm.running_var.mean()
    module.eval()
    return network


def _torchvision(name: str, side: int, **settings: Any) -> Network:
    import torchvision

    return Network(torchvision.models.get_model(name, **settings), (torch.randn(1, 3, side, side),))


def _timm(name: str) -> Network:
    import timm

    module = timm.create_model(name)
    return Network(module, (torch.randn(1, *module.pretrained_cfg["input_size"]),))


def _transformer(name: str, inputs: Callable[[], dict[str, Any]], **settings: Any) -> Network:
    import transformers

    architecture = getattr(transformers, name)
    return Network(architecture(architecture.config_class(**settings)), named=inputs())


def _tokens(length: int = 12) -> Any:
    return torch.randint(3, 99, (2, length))


def _text() -> dict[str, Any]:
    mask = torch.ones(2, 12, dtype=torch.int64)
    mask[1, 9:] = 0
    return {"input_ids": _tokens(), "attention_mask": mask}


def _image() -> dict[str, Any]:
    return {"pixel_values": torch.randn(2, 3, 32, 32)}


_LAYERS = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
_WORDS = {"vocab_size": 100, "bos_token_id": 1, "eos_token_id": 2}
_PATCHES = {"image_size": 32, "patch_size": 8}
_DECODER = {**_WORDS, "use_cache": False}

TORCHVISION = {
    name: partial(_torchvision, name, 224)
    for name in [
        "alexnet",
        "convnext_tiny",
        "densenet121",
        "efficientnet_b0",
        "efficientnet_v2_s",
        "maxvit_t",
        "mnasnet0_5",
        "mobilenet_v2",
        "mobilenet_v3_small",
        "regnet_y_400mf",
        "resnet18",
        "resnext50_32x4d",
        "shufflenet_v2_x0_5",
        "squeezenet1_1",
        "swin_t",
        "swin_v2_t",
        "vgg11_bn",
        "vit_b_32",
        "wide_resnet50_2",
    ]
} | {
    "googlenet": partial(_torchvision, "googlenet", 224, init_weights=False),
    "inception_v3": partial(_torchvision, "inception_v3", 299, init_weights=False),
}

TIMM = {
    name: partial(_timm, name)
    for name in [
        "beit_base_patch16_224",
        "cait_xxs24_224",
        "coat_lite_tiny",
        "convnextv2_atto",
        "crossvit_tiny_240",
        "dla34",
        "edgenext_xx_small",
        "efficientformerv2_s0",
        "eva02_tiny_patch14_224",
        "ghostnet_050",
        "halonet26t",
        "levit_128s",
        "mixer_s32_224",
        "mobilevit_xxs",
        "nf_regnet_b0",
        "pit_ti_224",
        "poolformer_s12",
        "res2net50_48w_2s",
        "resnest14d",
        "tf_mixnet_s",
    ]
}

TRANSFORMERS = {
    "bert": partial(_transformer, "BertModel", _text, **_LAYERS, **_WORDS),
    "gpt2": partial(
        _transformer, "GPT2LMHeadModel", _text, n_embd=64, n_layer=2, n_head=4, **_DECODER
    ),
    "llama": partial(
        _transformer, "LlamaForCausalLM", _text, **_LAYERS, **_DECODER, num_key_value_heads=2
    ),
    "t5": partial(
        _transformer,
        "T5ForConditionalGeneration",
        lambda: {**_text(), "decoder_input_ids": _tokens(5)},
        **{"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4},
        **_DECODER,
    ),
    "whisper": partial(
        _transformer,
        "WhisperForConditionalGeneration",
        lambda: {"input_features": torch.randn(2, 80, 64), "decoder_input_ids": _tokens(5)},
        **{"d_model": 96, "encoder_layers": 2, "decoder_layers": 2, "max_source_positions": 32},
        **{"pad_token_id": 0, "decoder_start_token_id": 1, "begin_suppress_tokens": None},
        **_DECODER,
    ),
    "vit": partial(_transformer, "ViTModel", _image, **_LAYERS, **_PATCHES),
    "clip": partial(
        _transformer,
        "CLIPModel",
        lambda: _text() | _image(),
        text_config=_LAYERS | _WORDS,
        vision_config=_LAYERS | _PATCHES,
    ),
}

MAKERS = TORCHVISION | TIMM | TRANSFORMERS


def make(name: str) -> Network:
    torch.manual_seed(0)
    return _enliven(MAKERS[name]())


def tensors_of(outputs: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(outputs) if isinstance(leaf, torch.Tensor)]


def export_network(name: str, stem: Path) -> None:
    network = make(name)
    with torch.no_grad():
        program = torch.export.export(network.module, network.inputs, network.named)
        outputs = tensors_of(network.module(*network.inputs, **network.named))
    inputs = [*network.inputs, *network.named.values()]
    named = dict(zip(program.graph_signature.user_inputs, inputs, strict=True))
    save_case(program, named, outputs, stem)
