"""Language models as ONNX Runtime GenAI's builder writes them, and as llama.cpp reads them."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)

_SMALL = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "vocab_size": 49152,
    "max_position_embeddings": 4096,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_GEMMA = {**_SMALL, "num_key_value_heads": 1, "head_dim": 128, "sliding_window": 32}
_QWEN_3_5 = {
    "text_config": {
        **_SMALL,
        "num_hidden_layers": 4,
        "num_key_value_heads": 2,
        "head_dim": 256,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 1e7,
            "partial_rotary_factor": 0.25,
            "mrope_section": [11, 11, 10],
            "mrope_interleaved": True,
        },
    },
    "vision_config": {"depth": 1, "hidden_size": 64, "num_heads": 2, "out_hidden_size": 256},
}
_HYBRID = {
    **_SMALL,
    "num_key_value_heads": 2,
    "layer_types": ["conv", "conv", "full_attention"] * 2,
}

# By name: a type of the transformers library, and its settings.
SEEDED: dict[str, tuple[str, dict[str, Any]]] = {
    "qwen2": ("qwen2", {**_SMALL, "num_key_value_heads": 2, "tie_word_embeddings": True}),
    "qwen3": ("qwen3", {**_SMALL, "num_key_value_heads": 2, "head_dim": 128}),
    "qwen3.5": ("qwen3_5", _QWEN_3_5),
    "lfm2": ("lfm2", _HYBRID),
    "gemma2": ("gemma2", _GEMMA),
    "gemma": ("gemma", _GEMMA),
    "phi2": ("phi", _SMALL),
    "phi3": ("phi3", {**_SMALL, "num_key_value_heads": 2, "partial_rotary_factor": 0.75}),
    "billion": (
        "llama",
        {
            **_SMALL,
            "hidden_size": 2048,
            "intermediate_size": 8192,
            "num_hidden_layers": 16,
            "num_attention_heads": 32,
            "num_key_value_heads": 8,
            "tie_word_embeddings": True,
        },
    ),
}


def checkpoint(folder: Path, name: str) -> Path:
    """SmolLM2's files, or seeded weights beside its tokeniser."""
    [published] = {Path(hf_hub_download(SMOLLM2, file)).parent for file in _FILES}
    if name not in SEEDED:
        return published
    if not (path := folder / name).exists():
        import torch
        import transformers

        torch.manual_seed(0)
        kind, settings = SEEDED[name]
        maker = transformers.AutoModelForCausalLM
        if "vision_config" in settings:
            maker = transformers.AutoModelForImageTextToText
        configuration = transformers.AutoConfig.for_model(kind, **settings)
        maker.from_config(configuration, dtype=torch.bfloat16).save_pretrained(f"{path}.new")
        transformers.AutoTokenizer.from_pretrained(published).save_pretrained(f"{path}.new")
        Path(f"{path}.new").rename(path)
    return path


def built(folder: Path, name: str, precision: str) -> Path:
    if not (path := folder / f"{name}-{precision}").exists():
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        files = ["-i", checkpoint(folder, name), "-o", f"{path}.new", "-c", folder / "cache"]
        options = ["-p", precision, "--extra_options", "hf_token=false"]
        subprocess.run(list(map(str, builder + files + options)), check=True, stdout=sys.stderr)
        Path(f"{path}.new").rename(path)
    return path


def write_gguf(source: Path, path: Path) -> None:
    """A Llama with every matrix in Q4_0, which has as many bytes as the builder's int4."""
    settings = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    heads = {"q_proj": settings["num_attention_heads"], "k_proj": settings["num_key_value_heads"]}
    writer.add_context_length(settings["max_position_embeddings"])
    writer.add_embedding_length(settings["hidden_size"])
    writer.add_feed_forward_length(settings["intermediate_size"])
    writer.add_block_count(settings["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(settings["rms_norm_eps"])
    writer.add_rope_freq_base(settings.get("rope_parameters", settings)["rope_theta"])
    writer.add_vocab_size(settings["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, settings["num_hidden_layers"])
    with safe_open(source / "model.safetensors", "pt") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (it is no dictionary)
            array = tensors.get_tensor(name).float().numpy()
            if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours.
                pairs = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2)
                array = np.ascontiguousarray(pairs).reshape(array.shape)
            kind = gguf.GGMLQuantizationType["Q4_0" if array.ndim == 2 else "F32"]
            own_name = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(own_name, gguf.quants.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
