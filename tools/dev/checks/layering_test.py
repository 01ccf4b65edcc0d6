import unittest

from tools.dev.checks.layering import violations


def check(path: str, header: str) -> list[str]:
    return list(violations(path, f'// A comment.\n  #  include "{header}"\n'))


class LayeringTest(unittest.TestCase):
    def test_accepts_what_the_design_allows(self) -> None:
        for path, header in [
            ("compiler/loop/a.cc", "compiler/loop/a.h"),
            ("compiler/loop/a.cc", "compiler/tensor/expr.h"),
            ("compiler/loop/a_test.cc", "compiler/codegen/cpu/emit.h"),
            ("compiler/codegen/a.cc", "llvm/IR/Module.h"),
            ("runtime/a.cc", "sys/mman.h"),
            ("runtime/a_test.cc", "support/testing.h"),
            ("rpc/worker/a.cc", "support/status.h"),
        ]:
            with self.subTest(path=path, header=header):
                self.assertEqual(check(path, header), [])

    def test_refuses_the_rest(self) -> None:
        for path, header in [
            ("compiler/driver/a.cc", "autotuner/search/a.h"),
            ("compiler/driver/latest.cc", "autotuner/search/a.h"),
            ("compiler/graph/a.h", "compiler/loop/kernel.h"),
            ("compiler/passes/a.cc", "compiler/frontend/a.h"),
            ("compiler/loop/a.cc", "../codegen/emit.h"),
            ("compiler/loop/a_test.cc", "llvm/IR/Module.h"),
            ("support/a.cc", "runtime/hone.h"),
            ("runtime/a.cc", "support/status.h"),
            ("runtime/a.cc", "absl/status/status.h"),
            ("runtime/a.cc", "rpc/worker/a.h"),
        ]:
            with self.subTest(path=path, header=header):
                [violation] = check(path, header)
                self.assertIn(f"{path}:2: includes {header}", violation)

    def test_refuses_a_folder_without_a_layer(self) -> None:
        [violation] = check("compiler/new/a.cc", "vector")
        self.assertIn("is in no layer", violation)
