"""Says what a photograph shows, with ResNet-18 under torch.compile. It needs timm."""

import sys

import timm
import torch
from PIL import Image

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
classify = torch.compile(model, backend="hone")

with torch.inference_mode():
    photograph = prepare(Image.open(sys.argv[1]).convert("RGB"))
    chances = classify(photograph[None])[0].softmax(0)

labels = timm.data.ImageNetInfo()
for chance, index in zip(*chances.topk(3), strict=True):
    print(f"{chance:4.0%} {labels.index_to_description(int(index))}")
