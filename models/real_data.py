"""Real photographs and sentences, in two sets that share nothing: to calibrate on, and to test on.

The photographs are scikit-image's samples, which are CC0 or in the public domain; its
documentation credits each. The sentences are from the Python language reference.
"""

import random
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
import transformers
from torchvision.transforms import functional

from models.runtime_quantizer import Arrays
from models.suite import IMAGE_SIZE

PHOTOGRAPHS = {
    "calibration": ["astronaut", "coffee", "brick", "hubble_deep_field", "clock", "gravel"],
    "test": ["chelsea", "rocket", "camera", "grass", "coins", "immunohistochemistry"],
}
CROPS = 6
SENTENCES = 48
TOKENS = 128
# ImageNet's, for each colour.
MEAN = [0.485, 0.456, 0.406]
DEVIATION = [0.229, 0.224, 0.225]


def photographs(purpose: str) -> list[Arrays]:
    """Seeded square crops of each."""
    import skimage.data  # tools/gpu_check uses this file where it may be missing.

    draw = random.Random(purpose)
    samples = []
    for name in PHOTOGRAPHS[purpose]:
        pixels = torch.from_numpy(np.atleast_3d(getattr(skimage.data, name)()) / 255).float()
        image = pixels.permute(2, 0, 1).expand(3, -1, -1)
        height, width = image.shape[1:]
        for _ in range(CROPS):
            side = int(min(height, width) * draw.uniform(0.5, 1))
            top, left = draw.randint(0, height - side), draw.randint(0, width - side)
            crop = functional.resized_crop(image, top, left, side, side, [IMAGE_SIZE] * 2)
            samples.append({"input": functional.normalize(crop, MEAN, DEVIATION)[None].numpy()})
    return samples


def sentences(purpose: str, repository: str) -> list[Arrays]:
    """Padded, as that model's tokenizer gives them."""
    prose = " ".join(" ".join(topics.values()).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][A-Za-z ,;-]{50,400}\.", prose)))
    random.Random(0).shuffle(found)
    chosen = found[:SENTENCES] if purpose == "calibration" else found[SENTENCES : 2 * SENTENCES]
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    options = {"padding": "max_length", "max_length": TOKENS, "return_tensors": "np"}
    return [dict(tokenizer(sentence, **options)) for sentence in chosen]


def save(samples: list[Arrays], path: Path) -> None:
    """With a leading sample axis."""
    stacked = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    np.savez(path, allow_pickle=False, **stacked)
