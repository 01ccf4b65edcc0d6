"""Archives of torch.export against eager mode, and damaged ones."""

import json
import pickle
import random
import zipfile
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils import _pytree as pytree

from tests.command import HONE, CommandTest
from tests.importers.newest_archive import Network
from tools.bench.pytorch import networks
from tools.bench.pytorch.archives import Verdict, check_case

NEWEST = Path("tests/data/newest.pt2").resolve()


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def written_through_views(x):
    y = x.clone()
    y.transpose(1, 2)[0, 1:3].mul_(2)
    row = y[1]
    y.view(-1)[::5] = 7
    return y, row


def functions():
    """For an input of 2 x 4 x 8."""
    yield nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    yield from (nn.GRU(8, 5, 2), nn.RMSNorm(8))
    yield nn.Sequential(nn.ConvTranspose1d(4, 6, 3, 2), nn.GroupNorm(2, 6), nn.AdaptiveAvgPool1d(5))
    yield nn.Sequential(nn.LSTM(8, 5, bidirectional=True), Calling(lambda results: results[0]))
    yield written_through_views
    yield lambda x: functional.scaled_dot_product_attention(
        x.view(1, 4, 2, 8), x[None, :, :2], x[None, :, 2:], enable_gqa=True
    )
    yield lambda x: functional.interpolate(x[None], (7, 5), mode="bicubic")
    yield lambda x: (*x.topk(3), *x.sort(1, descending=True), x.cumsum(2), x[x > 0])
    yield lambda x: torch.fft.rfft(x).abs() + torch.einsum("abc,abd->ab", x, x)[..., None]
    yield lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
    yield lambda x: (x.long() // 2, x % 0.7, x.clamp(min=0).to(torch.uint8), x.var(1))


class ArchiveTest(CommandTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.enterContext(torch.no_grad())

    def export(self, function, x, decomposed=False, **settings):
        program = torch.export.export(Calling(function).eval(), (x,), **settings)
        program = program.run_decompositions() if decomposed else program
        torch.export.save(program, self.folder / "m.pt2")
        return "m.pt2"

    def assert_matches(self, model, function, x):
        actual = [torch.from_numpy(array) for array in self.outputs_of(model, x=x.numpy())]
        assert_close(actual, pytree.tree_leaves(function(x)), rtol=1e-4, atol=1e-4)

    def test_layers_as_exported_and_as_core_aten(self):
        for number, function in enumerate(functions()):
            for decomposed in (False, True):
                with self.subTest(number=number, decomposed=decomposed):
                    x = torch.randn(2, 4, 8)
                    self.assert_matches(self.export(function, x, decomposed), function, x)

    def test_networks(self):
        for name in ("squeezenet1_1", "bert", "vit"):
            networks.export_network(name, self.folder / name)
            self.assertEqual(check_case(HONE, self.folder / name), Verdict("right"))

    def test_the_newest_archive_keeps_its_sizes_open(self):
        self.hone("compile", NEWEST, "-o", "m.so")
        outputs = self.report("inspect", "m.so")["outputs"]
        self.assertEqual([output["name"] for output in outputs], ["rows", "top"])
        for rows in (1, 2, 11):
            self.assert_matches("m.so", Network(), torch.randn(rows, 4))

    def test_a_size_outside_its_range_fails_the_run(self):
        shapes = {"x": {0: torch.export.Dim("n", min=3, max=9)}}
        self.hone(
            "compile", self.export(torch.neg, torch.ones(4), dynamic_shapes=shapes), "-o", "m.so"
        )
        self.assertIn("at most 9", self.error_of("m.so", x=torch.ones(10).numpy()))

    def test_names_every_operator_that_it_lacks(self):
        model = self.export(lambda x: torch.linalg.inv(x).lgamma(), torch.eye(2))
        self.assertRegex(self.hone("run", model, status=1).stderr, "(?s)lgamma.*linalg_inv")

    def changed(self, ending, change):
        with zipfile.ZipFile(NEWEST) as old, zipfile.ZipFile(self.folder / "bad", "w") as new:
            for name in old.namelist():
                new.writestr(
                    name, change(old.read(name)) if name.endswith(ending) else old.read(name)
                )
        return "bad"

    def test_bad_archives(self):
        def refuses(model, words):
            self.assertRegex(self.hone("run", model, status=1).stderr, words)

        refuses(self.changed("archive_version", lambda _: b"1"), "upgrade hone")
        refuses(
            self.changed("model.json", lambda j: j.replace(b'"major": 8', b'"major": 9')), "upgrade"
        )
        refuses(self.changed("model.json", lambda j: j[:900]), "damaged")
        refuses(self.changed("model.json", lambda _: b"[" * 10**6), "nested more than 200")
        refuses(self.changed("weight_0", lambda data: data[:-4]), "has only")
        pickled = b'"use_pickle": false', b'"use_pickle": true'
        refuses(self.changed("weights_config.json", lambda j: j.replace(*pickled)), "pickled")
        (self.folder / "cut").write_bytes(NEWEST.read_bytes()[:3000])
        refuses("cut", "damaged|cut")
        torch.save(Network().state_dict(), self.folder / "weights.pt")
        refuses("weights.pt", "torch.export.save")

    def test_a_complex_scalar_from_an_operator_that_it_lacks(self):
        def function(x):
            return torch.view_as_real(torch.linalg.det(torch.fft.fft(x)).clone())

        model = self.export(function, torch.eye(2))
        self.assertIn("linalg_det", self.hone("run", model, status=1).stderr)

    def test_unpickles_nothing(self):
        class Trap:
            def __reduce__(trap):  # noqa: N805
                return open, (str(self.folder / "sprung"), "w")

        self.hone("compile", self.changed(".pt", lambda _: pickle.dumps(Trap())), "-o", "m.so")
        self.assertFalse((self.folder / "sprung").exists())

    def test_damage_is_never_a_crash(self):
        chance = random.Random(0)

        def damage(text):
            leaves, tree = pytree.tree_flatten(json.loads(text))
            for place in chance.sample(range(len(leaves)), 3):
                leaves[place] = chance.choice([chance.choice(leaves), -1, 0, 2**62, [], None])
            return json.dumps(pytree.tree_unflatten(leaves, tree))

        for number in range(150):
            run = self.hone("inspect", self.changed("model.json", damage), status=None)
            self.assertIn(run.returncode, (0, 1), number)
