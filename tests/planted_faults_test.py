"""`hone verify` must catch these faults. A library of a slightly wrong model stands for each."""

import numpy as np

from tests.command import CommandTest

ROUNDED = "q = Round(x) bytes = Cast<to=3>(q)"


class PlantedFaultsTest(CommandTest):
    def verify(self, head, right, wrong, *flags):
        """Gives the report on the faulty library, after making sure that the right one passes."""
        self.write_onnx(f"g {head} {{ {right} }}", "right.onnx")
        self.write_onnx(f"g {head} {{ {wrong} }}", "wrong.onnx")
        for name in "right", "wrong":
            self.hone("compile", f"{name}.onnx", "-o", f"{name}.so", *flags)
        self.assertTrue(self.report("verify", "right.so", "--model", "right.onnx")["matches"])
        self.hone("verify", "right.onnx")
        return self.report("verify", "wrong.so", "--model", "right.onnx", status=1)

    def test_a_rounding_elsewhere_excuses_no_error(self):
        head = "(float[64] x) => (y, bytes) <float off = {1.001}>"
        report = self.verify(
            head, f"y = Relu(x) {ROUNDED}", f"r = Relu(x) y = Mul(r, off) {ROUNDED}"
        )
        self.assertEqual([output["matches"] for output in report["outputs"]], [False, True])
        self.assertEqual([output["tolerance"] for output in report["outputs"]], [1e-4, 1e-2])

        x = np.linspace(-9, 9, 64, dtype=np.float32)
        np.savez(self.folder / "in.npz", x=x)
        for factor, status in (1, 0), (1.17, 1):
            np.savez(
                self.folder / "out.npz",
                y=np.maximum(x, 0) * factor,
                bytes=x.round().astype(np.int8),
            )
            for subject in "right.onnx", "right.so":
                self.hone("verify", subject, "-i", "in.npz", "--expect", "out.npz", status=status)

    def test_a_fault_at_some_sizes_only(self):
        head = """(float[batch,length,4] x) => (y)
            <int64[1] axis = {1}, int64[1] first = {0}, int64[1] most = {64}>"""
        wrong = "part = Slice(x, first, most, axis) y = ReduceSum(part, axis)"
        report = self.verify(head, "y = ReduceSum(x, axis)", wrong)
        self.assertIn("x:[2,67,4]", report["outputs"][0]["run"])

    def test_each_typical_shape_is_checked(self):
        head = "(float[n] x) => (y) <int64[1] first = {0}, int64[1] most = {500}>"
        wrong = "part = Slice(x, first, most) y = ReduceSum(part)"
        self.verify(
            head,
            "y = ReduceSum(x)",
            wrong,
            "--typical-shapes",
            "x:[8]",
            "--typical-shapes",
            "x:[600]",
        )

    def test_a_lost_sign(self):
        self.verify(
            "(int8[64] x) => (y)", "y = Cast<to=6>(x)", "u = Cast<to=2>(x) y = Cast<to=6>(u)"
        )

    def test_a_sum_that_wraps_too_soon(self):
        wide = "w = Cast<to=7>(x) y = Add(w, w)"
        self.verify("(int32[64] x) => (y)", wide, "s = Add(x, x) y = Cast<to=7>(s)")

    def test_a_fault_far_along_an_axis(self):
        head = "(float[1000] x, int64[64] i) => (y) <int64 most = {900}>"
        self.verify(head, "y = Gather(x, i)", "j = Min(i, most) y = Gather(x, j)")

    def test_a_fault_behind_nan(self):
        head = "(float[64] x) => (y) <float off = {1.01}>"
        right = "l = Log(x) y = ReduceSum(l)"
        self.verify(head, right, "l = Log(x) s = ReduceSum(l) y = Mul(s, off)")

    def test_a_library_needs_something_to_agree_with(self):
        self.write_onnx("g (float[4] x) => (y) { y = Relu(x) }")
        self.write_onnx("g (float[4] x) => (z) { z = Relu(x) }", "other.onnx")
        self.hone("compile", "m.onnx", "-o", "m.so")
        self.assertIn("--expect OUT.npz or --model", self.hone("verify", "m.so", status=2).stderr)
        error = self.hone("verify", "m.so", "--model", "other.onnx", status=1).stderr
        self.assertIn("different inputs or outputs", error)
