"""Streams a reply to each argument, or to each line of input, as one conversation.

The folder is from ONNX Runtime GenAI's builder: see docs/language-models.md. It needs tokenizers
and jinja2.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import hone

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("questions", nargs="*")
parser.add_argument("--longest", type=int, default=256, help="tokens in a reply")
flags = parser.parse_intermixed_args()


def read(name: str) -> str:
    return Path(flags.folder, name).read_text(encoding="utf-8-sig")


tokenizer = Tokenizer.from_str(read("tokenizer.json"))
template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
    read("chat_template.jinja"), globals=json.loads(read("tokenizer_config.json"))
)
ends = np.ravel(json.loads(read("genai_config.json"))["model"]["eos_token_id"])
stream = hone.compile(flags.folder, cache=True).stream()
seen: list[int] = []  # What the stream holds.


def next_token(tokens: list[int]) -> int:
    """The likeliest after these. Only what the stream does not hold yet is computed."""
    differs = (i for i, (a, b) in enumerate(zip(seen, tokens, strict=False)) if a != b)
    try:
        stream.cut(min(next(differs, len(seen)), len(tokens) - 1))
    except hone.HoneError:  # A recurrent layer cannot go back.
        stream.reset()
    mask = np.ones((1, len(tokens)), np.int64)
    logits = stream(input_ids=[tokens[stream.length :]], attention_mask=mask, hone_last_rows=1)
    seen[:] = tokens
    return int(logits[0, -1].argmax())


messages = []
for question in flags.questions or sys.stdin:
    messages.append({"role": "user", "content": question.strip()})
    prompt = template.render(messages=messages, add_generation_prompt=True)
    tokens = tokenizer.encode(prompt, add_special_tokens=False).ids
    pieces, reply = DecodeStream(), ""
    for _ in range(flags.longest):
        tokens.append(next_token(tokens))
        if tokens[-1] in ends:
            break
        reply += (piece := pieces.step(tokenizer, tokens[-1]) or "")
        print(piece, end="", flush=True)
    print()
    messages.append({"role": "assistant", "content": reply})
