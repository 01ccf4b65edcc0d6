"""The examples in Python, on pretrained models. They are skipped if those cannot be fetched."""

import os
import sys
from pathlib import Path

import skimage

from tests.packages.installed import InFolder, import_hone

import_hone()


class ExamplesTest(InFolder):
    def run_example(self, name, repository, weights, *arguments):
        os.environ["HF_HOME"] = os.environ["TEST_TMPDIR"]
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(repository, weights)
        except OSError as error:
            self.skipTest(f"cannot download {repository}: {error}")
        strict = ["-W", "error:hone leaves a graph"]
        return self.output_of(
            sys.executable, *strict, f"examples/{name}.py", *arguments
        ).splitlines()

    def test_classifies_a_photograph(self):
        cup = Path(skimage.data.data_dir, "coffee.png")
        lines = self.run_example(
            "classify_photo", "timm/resnet18.a1_in1k", "model.safetensors", cup
        )
        self.assertIn("espresso", lines[0])
        self.assertEqual(len(self.cached_libraries()), 1)

    def test_embeds_sentences(self):
        sentences = ["A dog runs in the park.", "Interest rates rose.", "A puppy plays outside."]
        lines = self.run_example(
            "embed_sentences", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", *sentences
        )
        self.assertEqual([line[6:] for line in lines], [sentences[i] for i in (0, 2, 1)])
