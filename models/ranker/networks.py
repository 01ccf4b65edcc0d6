"""Exports the networks that the pretrained ranker learns from, or those that it is judged on.

All have seeded weights, so nothing is downloaded.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
import transformers

from models import export_suite, runtime_quantizer, suite
from models.suite import Network

# These run at a drawn size and batch.
CONVOLUTIONAL = """
    resnet18d resnet26 resnet14t resnet10t seresnet18 resnext26ts resnet26d resnetv2_50
    res2net50_48w_2s repvgg_a0 densenet121 inception_v3 dla34 hrnet_w18_small darknet17 cs3darknet_s
    selecsls42 ese_vovnet19b_dw regnetx_004 regnety_008 mobilenetv1_100 mobilenetv2_075
    mobilenetv2_140 mobilenetv3_small_100 mobilenetv3_large_100 mobilenetv4_conv_small
    efficientnet_b1 efficientnet_lite0 efficientnet_es tinynet_c rexnet_100 ghostnet_100 lcnet_150
    convnext_atto convnext_pico poolformer_s12 legacy_xception gernet_s
""".split()  # noqa: SIM905
FROM_TORCHVISION = ["googlenet", "shufflenet_v2_x1_5", "alexnet", "vgg11_bn"]
# Two blocks of these have all of their kernels.
TOKEN_MIXERS = ["vit_small_patch16_224", "vit_base_patch32_224", "vit_medium_patch16_gap_240"]
TOKEN_MIXERS += ["vit_betwixt_patch32_clip_224", "vit_wee_patch16_reg1_gap_256"]
TEXT_MODELS = 24
LONG_TEXT_MODELS = 6
SOUND_MODELS = 5
# These are also exported with their sizes open.
OPEN = ["resnet10t", "mobilenetv3_small_100", "lcnet_150", "text1", "text4", "text7", "text10"]


def _images(draw: random.Random, sizes: list[int]) -> torch.Tensor:
    height = draw.choice(sizes)
    width = height if draw.random() < 0.8 else draw.choice(sizes)
    return torch.randn(draw.choice([1, 1, 1, 1, 2, 4]), 3, height, width)


def _convolutional(name: str, draw: random.Random) -> Network:
    if name in FROM_TORCHVISION:
        module = torchvision.models.get_model(name)
        module = getattr(
            module, "features", module
        )  # Their classifiers take hundreds of megabytes.
    else:
        module = timm.create_model(name, num_classes=draw.choice([10, 365, 1000]))
    images = _images(draw, [96, 128, 160, 192, 224, 224, 224, 224, 256, 288, 320])
    return Network(module.eval(), {"input": images}, ["output"])


def _token_mixer(name: str, draw: random.Random) -> Network:
    images = _images(draw, [160, 192, 224, 256])
    module = timm.create_model(name, img_size=tuple(images.shape[2:]), depth=2)
    return Network(module.eval(), {"input": images}, ["output"])


def _text_model(draw: random.Random, length: int | None = None) -> Network:
    head = draw.choice([32, 64, 64, 64, 80, 128])
    heads = max(draw.choice([128, 256, 320, 384, 512, 640, 768, 1024]) // head, 1)
    length = length or draw.choice([1, 8, 16, 27, 32, 50, 64, 77, 128, 128, 160, 200, 256, 384])
    batch = draw.choice([1, 1, 1, 2, 4]) if length < 100 else 1
    if draw.random() < 0.3:
        decoder = transformers.GPT2Config(n_embd=head * heads, n_head=heads, n_layer=2)
        inputs = suite.tokens(batch, length, segments=False)
        return Network(suite.Decoder(transformers.GPT2Model(decoder)).eval(), inputs, ["output"])
    encoder = transformers.BertConfig(
        hidden_size=head * heads,
        num_attention_heads=heads,
        intermediate_size=head * heads * draw.choice([2, 3, 4, 4]),
        num_hidden_layers=2,
        max_position_embeddings=max(length, 512),
        hidden_act=draw.choice(["gelu", "gelu", "relu", "silu"]),
    )
    inputs = suite.tokens(batch, length, segments=True)
    return suite.transformer(transformers.BertModel(encoder), inputs, ["last_hidden_state"])


def _sound_model(draw: random.Random) -> Network:
    """Windows along one axis, long and dilated, as in vocoders and the front ends for speech."""
    channels = draw.choice([32, 64, 96, 128, 192, 256])
    layers: list[torch.nn.Module] = [torch.nn.Conv1d(80, channels, 3, padding=1)]
    for window in draw.sample([3, 3, 5, 5, 7, 7, 9, 11], 5):
        stride, dilation = draw.choice([(1, 1), (1, 1), (1, 3), (1, 5), (2, 1)])
        layers.append(draw.choice([torch.nn.LeakyReLU(), torch.nn.GELU()]))
        layers.append(
            torch.nn.Conv1d(channels, channels, window, stride, window // 2 * dilation, dilation)
        )
    sound = torch.randn(1, 80, draw.choice([64_000, 96_000, 150_000]) // channels)
    return Network(torch.nn.Sequential(*layers).eval(), {"input": sound}, ["output"])


def _opened(make: Callable[[], Network]) -> Network:
    network = make()
    for name, tensor in network.inputs.items():
        network.open_axes[name] = {1: "length"} if tensor.ndim == 2 else {2: "height", 3: "width"}
    return network


def _classifier(module: torch.nn.Module) -> Network:
    suite.calibrate(module.eval())
    return Network(module, {"input": suite.images(1)}, ["logits"])


def _distilbert() -> Network:
    model = transformers.DistilBertModel(transformers.DistilBertConfig())
    return suite.transformer(model, suite.tokens(1, 96, segments=False), ["last_hidden_state"])


# Never train on these, nor choose features or parameters by them.
HELD_OUT: dict[str, Callable[[], Network]] = {
    "resnet34": lambda: _classifier(torchvision.models.resnet34()),
    "mnasnet": lambda: _classifier(torchvision.models.mnasnet1_0()),
    "squeezenet": lambda: _classifier(torchvision.models.squeezenet1_1()),
    "deit_tiny": lambda: _classifier(timm.create_model("deit_tiny_patch16_224")),
    "distilbert": _distilbert,
}


def training_networks() -> dict[str, Callable[[], Network]]:
    """Each draws from its own name, so adding one changes no other."""
    networks: dict[str, Callable[[], Network]] = {}
    for name in CONVOLUTIONAL + FROM_TORCHVISION:
        networks[name] = partial(_convolutional, name, random.Random(name))
    for name in TOKEN_MIXERS:
        networks[name] = partial(_token_mixer, name, random.Random(name))
    for number in range(TEXT_MODELS):
        networks[f"text{number}"] = partial(_text_model, random.Random(number))
    for number in range(LONG_TEXT_MODELS):
        name, length = f"long_text{number}", [128, 197, 96, 500, 750, 300][number]
        networks[name] = partial(_text_model, random.Random(name), length)
    for number in range(SOUND_MODELS):
        networks[f"sound{number}"] = partial(_sound_model, random.Random(number))
    return networks | {f"{name}_open": partial(_opened, networks[name]) for name in OPEN}


def _write_reduced(name: str, network: Network, folder: Path) -> None:
    """Quantised by ONNX Runtime, or left in float32 for `ranker plan` to take as bfloat16."""
    path = folder / f"{name}.onnx"
    form = name.rpartition("_")[2]
    if form == "qdq":
        suite.calibrate(network.module)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        original = Path(scratch) / path.name
        export_suite.write_onnx(network, original, dynamo=False, optimize=True)
        if form == "qdq":
            sample = {key: tensor.numpy() for key, tensor in network.inputs.items()}
            runtime_quantizer.quantize_statically(original, path, [sample])
        elif form == "dynamic":
            runtime_quantizer.quantize_dynamically(original, path)
        else:
            original.replace(path)


def reduced_networks() -> dict[str, Callable[[], Network]]:
    forms = dict.fromkeys(CONVOLUTIONAL[::2], "qdq") | {CONVOLUTIONAL[1]: "bf16"}
    forms |= {f"text{number}": ["dynamic", "bf16"][number % 2] for number in range(12)}
    networks = training_networks()
    return {f"{name}_{form}": networks[name] for name, form in forms.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["training", "reduced", "held-out"])
    parser.add_argument("folder", type=Path, help="where to write the files that it lacks")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    sets = {"training": training_networks(), "reduced": reduced_networks(), "held-out": HELD_OUT}
    for name, make in sets[arguments.which].items():
        path = arguments.folder / f"{name}.onnx"
        if path.exists():
            continue
        torch.manual_seed(0)
        if arguments.which == "held-out":
            export_suite.export(make(), path, dynamo=False)
        elif arguments.which == "reduced":
            _write_reduced(name, make(), arguments.folder)
        else:
            export_suite.write_onnx(make(), path, dynamo=False, optimize=True)
        print(path, flush=True)


if __name__ == "__main__":
    main()
