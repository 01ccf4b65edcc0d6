"""Ranks sentences by likeness to the first, by MiniLM. It needs huggingface_hub and tokenizers."""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import hone

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

# One library serves any number of sentences, of any length.
model = hone.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), cache=True)
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.enable_padding()

sentences = sys.argv[1:]
encodings = tokenizer.encode_batch(sentences)
ids = np.array([encoding.ids for encoding in encodings])
mask = np.array([encoding.attention_mask for encoding in encodings])
states = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))

embeddings = (states * mask[..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
for likeness, sentence in sorted(zip(embeddings @ embeddings[0], sentences, strict=True))[::-1]:
    print(f"{likeness:5.2f} {sentence}")
