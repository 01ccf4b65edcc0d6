"""The backend of torch.compile against eager mode, and hone beside other libraries."""

import sys
import warnings
from unittest import mock

import torch
import transformers
from torch import nn
from torch.testing import assert_close

from tests.packages.installed import DENSE, InFolder, import_hone

hone = import_hone()


def small_network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 5)]
    return nn.Sequential(*layers).eval()


class BackendTest(InFolder):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        torch.compiler.reset()
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", hone.HoneWarning)
        self.enterContext(torch.no_grad())

    def assert_matches(self, compiled, eager, *inputs):
        assert_close(compiled(*inputs), eager(*inputs), rtol=1e-4, atol=1e-4, check_stride=True)

    def test_follows_the_weights(self):
        first, second = small_network(), small_network()
        compiled = torch.compile(first, backend="hone")
        for _ in range(2):
            self.assert_matches(compiled, first, torch.randn(2, 3, 8, 8))
        self.assertEqual(len(self.cached_libraries()), 1)
        first[1].running_mean.add_(1)
        self.assert_matches(compiled, first, torch.randn(2, 3, 8, 8))
        self.assert_matches(torch.compile(second, backend="hone"), second, torch.randn(2, 3, 8, 8))
        self.assertEqual(len(self.cached_libraries()), 1)

    def test_new_weights_need_no_new_code(self):
        reports, run = [], hone.program.run

        def recording(*arguments):
            reports.append(run(*arguments))
            return reports[-1]

        model = small_network()
        compiled = torch.compile(model, backend="hone")
        with mock.patch.object(hone.program, "run", recording):
            for _ in range(3):
                self.assert_matches(compiled, model, torch.randn(2, 3, 8, 8))
                model[0].weight.normal_()
        emitted = [r["emitted_kernels"] for r in reports if "emitted_kernels" in r]
        self.assertEqual([count > 0 for count in emitted], [True, False, False])

    def test_notices_any_changed_element_of_a_large_weight(self):
        layer, x = nn.Linear(700, 301, bias=False), torch.ones(1, 700)
        compiled = torch.compile(nn.Sequential(layer), backend="hone")
        for place in (0, 1023, 65536, -1):
            layer.weight.data.view(-1)[place] += 1
            self.assert_matches(compiled, layer, x)

    def test_follows_changes_that_pytorch_does_not_count(self):
        def swap_rows(layer):
            array = layer.weight.detach().numpy()
            array[[0, 1]] = array[[1, 0]]

        layer, x = nn.Linear(4, 3), torch.randn(2, 4)
        compiled = torch.compile(nn.Sequential(layer), backend="hone")
        for change in (lambda _: None, lambda layer: layer.bias.data.add_(1), swap_rows):
            change(layer)
            self.assert_matches(compiled, layer, x)
        with torch.inference_mode():
            layer = nn.Linear(4, 3)
            compiled = torch.compile(nn.Sequential(layer), backend="hone")
            for _ in range(2):
                self.assert_matches(compiled, layer, x)
                layer.weight[2, 3] += 1

    def test_freezes_the_weights_if_asked(self):
        layer, x = nn.Linear(4, 3), torch.randn(2, 4)
        compiled = torch.compile(nn.Sequential(layer), backend="hone", options={"freezing": True})
        before = compiled(x)
        layer.bias.data += 1
        assert_close(compiled(x), before)

    def test_an_index_out_of_range_is_an_error(self):
        table = nn.Sequential(nn.Embedding(10, 4))
        compiled = torch.compile(table, backend="hone")
        self.assert_matches(compiled, table, torch.tensor([0, 9]))
        for index in (10, -1):
            with self.assertRaisesRegex(
                hone.ArgumentError, f"node .* index {index} is .* below 10"
            ):
                compiled(torch.tensor([0, index]))

        def from_the_end(x, index):
            return x[index] + x.gather(0, index.abs())

        compiled = torch.compile(from_the_end, backend="hone")
        self.assert_matches(compiled, from_the_end, torch.randn(5), torch.tensor([-1, 2]))

    def test_a_transformer_takes_one_library_for_all_lengths(self):
        sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 100}
        config = transformers.BertConfig(**sizes, num_hidden_layers=1, num_attention_heads=2)
        model = transformers.BertModel(config).eval()
        compiled = torch.compile(model, backend="hone", dynamic=True)
        with torch.inference_mode():
            for length in (5, 17, 40):
                ids = torch.randint(100, (2, length))
                assert_close(compiled(ids)[0], model(ids)[0], rtol=1e-4, atol=1e-4)
        self.assertEqual(len(self.cached_libraries()), 1)

    def test_keeps_eager_modes_strides_and_types(self):
        def function(x, unused, scale):
            return (x.T * scale).tanh(), x > 0, x.to(torch.bfloat16)

        compiled = torch.compile(function, backend="hone")
        for scale in (2, 3, 4):
            self.assert_matches(compiled, function, torch.randn(6, 8)[:, ::2], torch.ones(1), scale)

    def test_leaves_to_pytorch_only_what_it_lacks(self):
        for words, function in {
            "lgamma": lambda x: (x @ x.T).T.lgamma().view(4, 2, 2).sum(1) + x[:, :2].exp(),
            "eigh": lambda x: torch.linalg.eigh(x @ x.T)[0].tanh(),
            "random numbers": lambda x: (x.sin() + torch.rand(4)) * torch.randn(4),
        }.items():
            x, libraries = torch.randn(4, 4), len(self.cached_libraries())
            torch.manual_seed(1)
            with self.assertWarnsRegex(hone.HoneWarning, words):
                actual = torch.compile(function, backend="hone")(x)
            torch.manual_seed(1)
            assert_close(actual, function(x), rtol=1e-4, atol=1e-4, check_stride=True)
            self.assertGreater(len(self.cached_libraries()), libraries)
        with self.assertRaisesRegex(hone.HoneError, "digamma"):
            torch.compile(torch.digamma, backend="hone", options={"fallback": False})(x)

    def test_views_and_changes_of_inputs(self):
        def function(x, y):
            x[1].mul_(y)
            return x[1:], x + 1

        x, y = torch.randn(3, 4), torch.randn(4)
        copy = x.clone()
        view, result = torch.compile(function, backend="hone")(x, y)
        assert_close((view, result, x), (*function(copy, y), copy))
        self.assertEqual(view.data_ptr(), x[1].data_ptr())

    def test_awkward_arguments(self):
        def rotate(x):
            return torch.view_as_real(torch.view_as_complex(x) * torch.polar(x[:, 0], x[:, 1]))

        def strided(x):
            return x.as_strided((2, 2), (1, 2), 3) + 1

        for function, calls in (
            (lambda x, scale: x * scale, [(torch.randn(3), scale) for scale in (0.5, 0.7, 0.9)]),
            (strided, [(torch.randn(9),), (torch.randn(12)[2:11],)]),
            (rotate, [(torch.rand(5, 2),)]),
            (lambda x: x + 1, [(torch.ones(0, 3),)]),
        ):
            compiled = torch.compile(function, backend="hone")
            for inputs in calls:
                self.assert_matches(compiled, function, *inputs)

    def test_a_buffer_that_keeps_changing(self):
        model, x = small_network(), torch.randn(2, 3, 8, 8)
        compiled = torch.compile(model, backend="hone")
        for _ in range(6):
            model[1].running_mean.add_(1)
            self.assert_matches(compiled, model, x)
        self.assertEqual(len(self.cached_libraries()), 1)

    def test_generates_eager_modes_tokens_with_either_cache(self):
        sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 100}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
        config = transformers.LlamaConfig(**sizes, **heads, num_hidden_layers=1)
        for cache in ("dynamic", "static"):
            torch.compiler.reset()
            model, ids = transformers.LlamaForCausalLM(config).eval(), torch.randint(3, 99, (1, 5))
            settings = {"max_new_tokens": 6, "do_sample": False, "cache_implementation": cache}
            expected = model.generate(ids, **settings)
            model.forward = torch.compile(model.forward, backend="hone")
            assert_close(model.generate(ids, **settings), expected)

    def test_compiles_a_module_or_its_program(self):
        model, x = small_network(), torch.randn(5, 3, 8, 8)
        shapes = ({0: torch.export.Dim("batch")},)
        for compiled in (
            hone.compile(model, example_inputs=(x[:2],), dynamic_shapes=shapes),
            hone.tune(torch.export.export(model, (x,)), trials=2, progress=False),
        ):
            assert_close(torch.from_numpy(compiled(x)), model(x), rtol=1e-4, atol=1e-4)
        with self.assertRaisesRegex(hone.ArgumentError, "example_inputs"):
            hone.compile(model)

    def test_a_changed_buffer_is_a_streams_state(self):
        class Total(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("total", torch.tensor([1.0, 2.0]))

            def forward(self, x):
                return self.total.add_(x) * 2

        x = torch.ones(2)
        model = hone.compile(Total(), example_inputs=(x,))
        stream = model.stream()
        self.assertEqual([stream(x).tolist() for _ in range(2)], [[4, 6], [6, 8]])
        self.assertEqual(model(x).tolist(), [4, 6])

    def test_gradients_stay_with_autograd(self):
        layer = nn.Linear(3, 1)
        with torch.enable_grad(), self.assertWarnsRegex(hone.HoneWarning, "gradients"):
            torch.compile(nn.Sequential(layer), backend="hone")(torch.ones(3)).backward()
        assert_close(layer.weight.grad, torch.ones(1, 3))

    def test_tunes(self):
        model = small_network()
        options = {"tune": "1s", "db": self.folder / "new.db"}
        compiled = torch.compile(model, backend="hone", options=options)
        self.assert_matches(compiled, model, torch.randn(2, 3, 8, 8))
        [library] = self.cached_libraries()
        self.assertIn('"from_estimate": 0', library.with_suffix(".json").read_text())

    def test_a_model_takes_and_fills_torch_tensors(self):
        model = hone.compile(DENSE.encode())
        x, w, y = torch.randn(96, 48).T, nn.Parameter(torch.randn(64, 96)), torch.empty(48, 64)
        model.run({"x": x, "w": w}, {"output": y})
        assert_close(y, (x @ w.T).relu(), rtol=1e-4, atol=1e-4)


class NeighboursTest(InFolder):
    def test_imports_in_either_order(self):
        ours = f"""
import hone, hone.ort, numpy
model = hone.tune({DENSE.encode()}, trials=2, progress=False)
"""
        theirs = """
import grpc, onnx, onnxruntime, torch, xgboost
"""
        together = """
x, w = torch.randn(48, 96), torch.randn(64, 96)
torch.testing.assert_close(torch.from_numpy(model(x, w)), (x @ w.T).relu(), rtol=1e-4, atol=1e-4)
text = '<ir_version: 9, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
session = hone.ort.session(onnx.parser.parse_model(text).SerializeToString())
assert session.run(None, {"x": numpy.float32([1, 2])})[0].tolist() == [-1, -2]
xgboost.train({}, xgboost.DMatrix(x.numpy(), x[:, 0].numpy()), 2)
server = grpc.server(None)
server.add_insecure_port("127.0.0.1:0")
server.start()
server.stop(0).wait()
print([line for line in open("/proc/self/maps") if "/lib/hone/" in line])
"""
        for code in (ours + theirs, theirs + ours):
            self.assertEqual(self.output_of(sys.executable, "-c", code + together), "[]\n")
