"""Streams, against one stateless call of the whole sequence on ONNX Runtime."""

import codecs
import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime

from models import small_decoders as decoders
from models.small_decoders import CONTEXT, WORDS, append, floats
from tests.packages.installed import InFolder, import_hone

hone = import_hone()


def reference(path):
    session = onnxruntime.InferenceSession(path)
    return lambda tokens: session.run(["logits"], decoders.stateless_inputs(tokens))[0]


def some_tokens(count, batch=1, seed=0):
    return np.random.default_rng(seed).integers(0, WORDS, (batch, count))


def distance(actual, expected):
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


class CuttingTest(InFolder):
    def check_any_cutting(self, model, whole, batch=1, tolerance=1e-4):
        random = np.random.default_rng(5)
        nothing = np.zeros((batch, 0), np.int64)
        streams = [(model.stream(), nothing)]
        for turn in range(150):
            which = random.integers(len(streams))
            stream, tokens = streams[which]
            action = random.choice(["append", "cut", "copy", "reset"], p=[0.75, 0.13, 0.1, 0.02])
            count = int(random.choice([1, 1, 1, 2, 5, 17, 70]))
            if action == "append" and tokens.shape[1] + count <= CONTEXT:
                new = random.integers(0, WORDS, (batch, count))
                tokens = np.concatenate([tokens, new], axis=1)
                error = distance(append(stream, new), whole(tokens)[:, -count:])
                self.assertLess(error, tolerance, f"turn {turn}")
            elif action == "copy":
                streams = [*streams[:3], (stream.copy(), tokens)]
                continue
            elif action == "reset":
                stream.reset()
                tokens = nothing
            else:
                tokens = tokens[:, : random.integers(tokens.shape[1] + 1)]
                stream.cut(tokens.shape[1])
            self.assertEqual(stream.length, tokens.shape[1])
            streams[which] = stream, tokens

    def test_each_way_of_writing_attention(self):
        for attention in decoders.ATTENTIONS:
            with self.subTest(attention):
                path = decoders.write_decoder(self.folder / "model.onnx", attention)
                model, whole = hone.compile(path, state=decoders.STATE), reference(path)
                self.check_any_cutting(model, whole)
                if attention in ("standard", "plain"):
                    self.check_any_cutting(model, whole, batch=2)

    def test_a_batch_steps_together(self):
        path = decoders.write_decoder(self.folder / "model.onnx")
        whole = reference(path)
        self.check_any_cutting(
            hone.compile(path, state=decoders.STATE),
            lambda tokens: np.concatenate([whole(row[None]) for row in tokens]),
            batch=3,
        )

    def test_streams_of_several_lengths_step_as_one_batch(self):
        for attention in "grouped", "windowed":
            path = decoders.write_decoder(self.folder / "model.onnx", attention)
            model, whole = hone.compile(path, state=decoders.STATE), reference(path)
            texts = [some_tokens(60, seed=seed) for seed in range(3)]
            lengths = np.array([30, 0, 7])
            streams = [model.stream() for _ in texts]
            for k in 0, 2:
                append(streams[k], texts[k][:, : lengths[k]])
            batch = hone.Stream.batch(streams)
            for count in 1, 1, 4, 1, 12, 1:
                new = np.stack(
                    [text[0, n : n + count] for text, n in zip(texts, lengths, strict=True)]
                )
                lengths += count
                mask = np.arange(batch.length + count) < lengths[:, None]
                logits = batch(new, mask.astype(np.int64))
                for k, n in enumerate(lengths):
                    self.assertLess(distance(logits[k], whole(texts[k])[0, n - count : n]), 1e-4)
            for k, n in enumerate(lengths):
                alone = batch.sequence(k)
                alone.cut(n)
                self.assertLess(
                    distance(append(alone, texts[k][:, n:]), whole(texts[k])[:, n:]), 1e-4
                )
            for wrong, message in [
                (lambda b: b.sequence(3), "3 sequences has no sequence 3"),
                (lambda b: hone.Stream.batch([b]), "has 3 sequences"),
                (lambda b: hone.Stream.batch([]), "one stream or more"),
            ]:
                self.assertRaisesRegex(hone.ArgumentError, message, wrong, batch)

    def test_prompts_may_be_padded_on_the_right(self):
        path = decoders.write_decoder(self.folder / "model.onnx")
        stream, whole = hone.compile(path, state=decoders.STATE).stream(), reference(path)
        texts, lengths = some_tokens(20, batch=2), np.array([4, 11])
        mask = (np.arange(11) < lengths[:, None]).astype(np.int64)
        stream(texts[:, :11] * mask, mask)
        for _ in range(5):
            mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
            logits = stream(texts[[0, 1], lengths, None], mask)
            for k, n in enumerate(lengths):
                self.assertLess(distance(logits[k, 0], whole(texts[k, None])[0, n]), 1e-4)
            lengths += 1

    def test_weights_that_fit_16_bits_are_stored_so(self):
        wide = decoders.write_folder(self.folder / "wide")
        size = hone.compile(wide).report["library_bytes"]
        for narrow in ml_dtypes.bfloat16, np.float16:
            folder = decoders.write_folder(self.folder / narrow.__name__, narrow=narrow)
            model = hone.compile(folder)
            self.check_any_cutting(model, reference(folder / "model.onnx"))
            saved = size - model.report["library_bytes"]
            self.assertGreater(saved, 0.3 * (wide / "model.onnx.data").stat().st_size)

    def test_weights_of_4_and_8_bits(self):
        source = decoders.write_folder(self.folder / "float")
        for kind in "int4", "int8":
            folder = hone.quantize(source, self.folder / kind, weights=kind).path
            # Rounding the data amplifies the last bit of a sum, so two engines agree only so far.
            self.check_any_cutting(
                hone.compile(folder), reference(folder / "model.onnx"), tolerance=0.05
            )

    def test_a_recurrent_state_starts_at_zero_and_is_replaced(self):
        add = decoders.Writer(2)
        total = add("Add", "x", add("MatMul", "h", add.matrix(8, 8)))
        add("Neg", add("Tanh", total, name="next"), name="y")
        ports = [floats(name, ["batch", 8]) for name in ("x", "h", "y", "next")]
        path = add.save(self.folder / "cell.onnx", ports[:2], ports[2:])
        session = onnxruntime.InferenceSession(path)
        stream = hone.compile(path, state="next=h").stream()
        for batch in 3, 1:
            h = np.zeros((batch, 8), np.float32)
            for x in add.random.normal(size=(5, batch, 8)).astype(np.float32):
                expected, h = session.run(None, {"x": x, "h": h})
                np.testing.assert_allclose(stream.copy()(x), expected, atol=1e-5)
                np.testing.assert_allclose(stream(x), expected, atol=1e-5)
            twice = hone.Stream.batch([stream.sequence(batch - 1)] * 2)
            np.testing.assert_allclose(twice(x[[-1, -1]])[1], stream(x)[-1], atol=1e-5)
            with self.assertRaisesRegex(hone.HoneError, "cannot be cut to 1"):
                stream.cut(1)
            stream.reset()


class FolderTest(InFolder):
    def setUp(self):
        super().setUp()
        self.source = decoders.write_folder(self.folder / "model")

    def test_streams(self):
        model = hone.compile(self.source)
        self.assertEqual([port.name for port in model.inputs], ["input_ids", "attention_mask"])
        self.assertEqual(len(model.state), len(decoders.CACHES))
        tokens = some_tokens(CONTEXT)
        expected = reference(self.source / "model.onnx")(tokens)
        stream = model.stream()

        with self.subTest("only the last rows"):
            last = append(stream, tokens[:, :40], hone_last_rows=2)
            self.assertLess(distance(last, expected[:, 38:40]), 1e-4)
        with self.subTest("a call of the model itself starts afresh"):
            for _ in range(2):
                logits = model(tokens[:, :3], np.ones((1, 3), np.int64))
                self.assertLess(distance(logits, expected[:, :3]), 1e-4)
        with self.subTest("a failed step changes nothing"):
            for step, message in [
                (lambda: append(stream, np.array([[WORDS]])), "index"),
                (lambda: append(stream, some_tokens(1, batch=2)), "."),
                (lambda: stream(tokens[:, :2], np.eye(1, 42, dtype=np.int64)), "position -1"),
                (lambda: append(stream, some_tokens(CONTEXT - 39)), f"length is {CONTEXT}"),
                (lambda: stream.cut(41), "40 long cannot be cut to 41"),
            ]:
                with self.assertRaisesRegex(hone.HoneError, message):
                    step()
            self.assertLess(distance(append(stream, tokens[:, 40:]), expected[:, 40:]), 1e-4)

    def test_the_file_alone_keeps_its_signature(self):
        model = hone.compile(self.source / "model.onnx")
        tokens = some_tokens(7)
        logits = model.run(decoders.stateless_inputs(tokens))["logits"]
        self.assertLess(distance(logits, reference(self.source / "model.onnx")(tokens)), 1e-4)
        with self.assertRaisesRegex(hone.ArgumentError, "no state"):
            model.stream()

    def test_a_cache_the_size_of_its_window_must_be_state(self):
        path = decoders.write_decoder(self.folder / "windowed.onnx", "windowed")
        tokens = some_tokens(40)
        expected = reference(path)(tokens)
        model = onnx.load(path)
        for node in model.graph.node:
            if node.op_type == "GroupQueryAttention":
                node.attribute.append(onnx.helper.make_attribute("sliding_window_cache", 1))
        stream = hone.compile(model, state=decoders.STATE).stream()
        logits = [append(stream, part) for part in np.split(tokens, [30, 31], 1)]
        self.assertLess(distance(np.concatenate(logits, 1), expected), 1e-4)
        with self.assertRaisesRegex(hone.HoneError, "unless the caches are state"):
            hone.compile(model, state="present.0.*=past.0.*")

    def test_tuning_needs_no_shapes(self):
        model = hone.tune(self.source, trials=60, progress=False)
        tokens = some_tokens(20)
        stream = model.stream()
        logits = np.concatenate([append(stream, part) for part in np.split(tokens, [19], 1)], 1)
        self.assertLess(distance(logits, reference(self.source / "model.onnx")(tokens)), 1e-4)

    def test_a_configuration_as_windows_saves_it(self):
        path = self.source / "genai_config.json"
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(len(hone.compile(self.source).state), len(decoders.CACHES))

    def test_bad_requests_name_their_cause(self):
        for state, message in [
            ("present.*", "OUTPUT=INPUT"),
            ("absent=past.0.key", "no output 'absent'"),
            ("present.*=gone.*", "no input 'gone.0.key'"),
            ("logits=input_ids", "the output is"),
        ]:
            with self.assertRaisesRegex(hone.HoneError, message):
                hone.compile(self.source / "model.onnx", state=state)
        path = self.source / "genai_config.json"
        outside = json.dumps({"model": {"decoder": {"filename": "../model.onnx"}}})
        for text, message in [("{", "genai_config.json"), (outside, "must lie in the folder")]:
            path.write_text(text)
            with self.assertRaisesRegex(hone.HoneError, message):
                hone.compile(self.source)


class WeightsTest(InFolder):
    def test_a_folder_gives_a_folder_that_onnx_runtime_runs(self):
        source = decoders.write_folder(self.folder / "float")
        (source / "tokenizer.json").write_text("{}")
        tokens = some_tokens(30)
        expected = reference(source / "model.onnx")(tokens)
        for kind, rounding, tolerance in ("int4", 0.1, 0.4), ("int8", 0.007, 0.05):
            result = hone.quantize(source, self.folder / kind, weights=kind)
            self.assertEqual(*({f.name for f in each.iterdir()} for each in (source, result.path)))
            self.assertEqual(result.report["quantized_layers"], 7 * decoders.LAYERS + 2)
            self.assertLess(result.report["layers"][0]["error"], rounding)
            path = result.path / "model.onnx"
            self.assertLess(distance(reference(path)(tokens), expected), tolerance)
            tables = [t for t in onnx.load(path).graph.initializer if WORDS in t.dims]
            self.assertEqual(len(tables), 2)  # The tied embedding's integers and scales.

    def test_a_gemm_of_a_depth_that_is_no_whole_block(self):
        add = decoders.Writer(3)
        bias = add.constant(np.arange(20), np.float32)
        hidden = add("Gemm", "x", add.matrix(20, 45), bias, transB=1, name="first")
        hidden = add("MatMul", hidden, add.matrix(20, 40))
        add("MatMul", hidden, add.matrix(40, 6), name="y")
        path = add.save(self.folder / "m.onnx", [floats("x", [3, 45])], [floats("y", [3, 6])])
        result = hone.quantize(path, self.folder / "q.onnx", weights="int8", keep_float="y")
        self.assertEqual([layer["name"] for layer in result.report["layers"]], ["first"])
        self.assertEqual(result.report["float_layers"], ["y"])
        x = add.random.normal(size=(3, 45)).astype(np.float32)
        [expected] = onnxruntime.InferenceSession(path).run(None, {"x": x})
        self.assertLess(distance(hone.compile(result)(x), expected), 0.01)

    def test_refusals_leave_the_source_whole(self):
        source = decoders.write_folder(self.folder / "float")
        before = {file: file.read_bytes() for file in source.iterdir()}
        other = self.folder / "other"
        for output, options, message in [
            (source, {}, "it is the model"),
            (other, {"keep_float": "nothing"}, "no layer matches 'nothing'"),
            (other, {"keep_float": "*"}, "no product left"),
            (other, {"method": "entropy"}, "excludes"),
        ]:
            with self.assertRaisesRegex(hone.HoneError, message):
                hone.quantize(source, output, weights="int4", **options)
        self.assertEqual({file: file.read_bytes() for file in source.iterdir()}, before)
