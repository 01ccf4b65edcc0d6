"""C on emulated Cortex-M boards, against LiteRT."""

import os
import subprocess
from pathlib import Path

from tests.importers import lite_models as models
from tests.importers.lite_reference import LiteTest

PATH = Path(os.environ["CORTEX_M_PATH"]).read_text().strip()
M4, M55 = (("--target", f"c -mcpu=cortex-{name}") for name in ("m4", "m55"))


def small_network():
    """Three layers of 9 x 7 x 8 bytes each."""
    m = models.Model()
    x = m.input("int8", (1, 9, 7, 8))
    for _ in range(3):
        weights = models.weights(m, "int8", (8, 3, 3, 8))
        y = m.tensor("int8", (), 0.03, -9)
        m.call("CONV_2D", [x, *weights], y, "Conv2D", strideH=1, strideW=1)
        x = y
    return m


class CortexTest(LiteTest):
    search_path = PATH

    def test_operators(self):
        for dtype, target in (("int8", M4), ("uint8", M55)):
            for number, model in enumerate(models.exact_models(dtype)):
                with self.subTest(dtype=dtype, number=number):
                    self.assert_matches(model, *target)
        self.assert_matches(models.with_dead_channels(), *M4)
        self.assert_matches(models.convolution("float32"), *M4)
        self.assert_matches(models.unary("float32", "TANH"), *M55)

    def test_counts_agree_between_boards_and_with_the_work(self):
        model = self.write(models.dense("int8", depth=256))
        m4, m55 = (self.report("run", model, *target) for target in (M4, M55))
        products = 30 * 50 * 256
        self.assertTrue(products / 2 < m4["instructions"] < 2 * products, m4)
        self.assertAlmostEqual(m55["instructions"] / m4["instructions"], 1, delta=0.15)
        self.assertTrue(50 * 256 < m4["flash_bytes"] < 1.5 * 50 * 256, m4)

    def test_tuning_takes_fewer_instructions_for_the_same_answer(self):
        model = self.write(small_network())
        before = self.report("run", model, *M4)
        self.assertLessEqual(before["arena_bytes"], 2 * 512 + 256)
        self.assertIn(
            "no record", self.hone("compile", model, *M4, "--strict", "-o", "m.c", status=1).stderr
        )
        tuned = self.report("tune", model, *M4, "--trials", "60", "-o", "m.c")
        self.assertLess(tuned["after_instructions"], tuned["before_instructions"])
        self.assertEqual(sum(tuned["failures"].values()), 0)
        after = self.report("run", model, *M4)
        self.assertAlmostEqual(after["instructions"], tuned["after_instructions"], delta=200)
        self.assertLessEqual(after["arena_bytes"], before["arena_bytes"])
        self.assert_matches(small_network(), *M4)
        again = self.report("tune", model, *M4, "--trials", "1")
        self.assertLessEqual(again["after_instructions"], tuned["after_instructions"] + 20)
        self.hone("compile", model, *M4, "--strict", "-o", "m.c")

    def test_integers_need_no_floats_and_no_heap(self):
        for model in (
            small_network(),
            models.pool("int8", "AVERAGE_POOL_2D"),
            *models.close_models("int8"),
        ):
            if (
                model.model.operatorCodes[0].builtinCode
                == models.schema.BuiltinOperator.RESIZE_BILINEAR
            ):
                continue
            self.hone("compile", self.write(model), *M4, "-o", "m.c")
            flags = [
                "-mcpu=cortex-m4",
                "-mthumb",
                "-mfloat-abi=soft",
                "-O2",
                "-std=c99",
                "-nostdlib",
            ]
            given = [f"-Wl,--defsym={name}=0" for name in ("memset", "memcpy", "_start")]
            command = ["arm-none-eabi-gcc", *flags, *given, "m.c"]
            subprocess.run(command, cwd=self.folder, env={"PATH": PATH}, check=True)

    def test_says_what_it_needs(self):
        model = self.write(small_network())
        self.assertIn("-mcpu=cortex-m4", self.hone("tune", model, "--target", "c", status=1).stderr)
        error = self.hone("run", model, *M4, status=1, env={"PATH": str(self.folder)}).stderr
        self.assertIn("arm-none-eabi-gcc", error)
