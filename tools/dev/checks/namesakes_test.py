import unittest

from tools.dev.checks.namesakes import clashes


def header(namespace: str, body: str) -> str:
    return f"namespace {namespace} {{\n\n{body}\n\n}}  // namespace {namespace}\n"


class NamesakesTest(unittest.TestCase):
    def test_names_both_headers(self) -> None:
        found = clashes(
            {
                "a.h": header("hone", "struct View {\n};"),
                "b.h": header("hone", "class View final : public Base {\n};"),
            }
        )
        self.assertEqual(found, ["hone::View is defined in a.h and b.h"])

    def test_accepts_declarations_members_and_other_namespaces(self) -> None:
        found = clashes(
            {
                "a.h": header("hone", "struct View {\n};"),
                "b.h": header("hone", "struct View;\nclass Outer {\n  struct View {\n  };\n};"),
                "c.h": header("hone::runtime", "struct View {\n};"),
            }
        )
        self.assertEqual(found, [])
