// The passes on text. random_program_test.cc checks them by evaluation.
#include "compiler/language/passes.h"

#include <string>
#include <utility>

#include "compiler/graph/text/printer.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

using Pass = absl::FunctionRef<absl::StatusOr<Module>(Module)>;

std::string Main(std::string_view body) {
  return absl::StrCat("def @main(%x: float32, %c: bool) { ", body, " }");
}

void ExpectRewrite(Pass pass, std::string_view before, std::string_view after) {
  ASSERT_OK_AND_ASSIGN(Module module, ParseRelay(Main(before)));
  ASSERT_OK_AND_ASSIGN(const Module expected, ParseRelay(Main(after)));
  ASSERT_OK_AND_ASSIGN(module, pass(std::move(module)));
  module.data_types = expected.data_types;
  EXPECT_TRUE(language::AreStructurallyEqual(module, expected)) << before << "\n"
                                                                << PrintModule(module);
}

TEST(NormalFormTest, NamesOperandsFirst) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(Main("%0 = exp(%x); log(%0) + %0")));
  EXPECT_THAT(PrintModule(language::ToNormalForm(module), {.lets = true}),
              ::testing::HasSubstr("  let %v0 = exp(%x);\n  let %v1 = log(%v0);\n  add(%v1, %v0)"));
}

TEST(NormalFormTest, BindsInTheInnermostArm) {
  ExpectRewrite(language::ToNormalForm,
                "let %a = exp(%x); let %b = log(%x); if (%c) { %a + %b } else { %b }",
                "let %b = log(%x); if (%c) { exp(%x) + %b } else { %b }");
  for (const char* stays : {"let %a = exp(%x); fn () { %a }",
                            "let %r = ref(%x); let %a = ref_read(%r); if (%c) { %a } else { %x }"})
    ExpectRewrite(language::ToNormalForm, stays, stays);
}

TEST(DeadCodeTest, DropsWhatIsPure) {
  for (const char* dead : {
           "let %a = exp(%x); let %b = (%a, %a);",
           "let %f = fn (%y: int) -> int { %f(%y) }; let %a = %f(1);",
           "let %r = ref(%x); ref_write(%r, %x);",
           "let %a = if (%c) { exp(%x) } else { %x };",
           "let %r = ref(1); let %f = fn () { ref_read(%r) };",
       }) {
    ExpectRewrite(language::EliminateDeadCode, absl::StrCat(dead, "log(%x)"), "log(%x)");
  }
}

TEST(DeadCodeTest, KeepsEffects) {
  for (const char* live : {
           "let %r = ref(1); ref_write(%r, 2); ref_read(%r)",
           "let %r = ref(1); let %f = fn () { ref_write(%r, 2) }; %f(); ref_read(%r)",
           "let %r = ref(1); if (%c) { ref_write(%r, 2) } else { () }; ref_read(%r)",
           "let %r = ref(1); let %s = (%r,); ref_write(%s.0, 2); ref_read(%r)",
           "let %a = match? (Some(1)) { None => 1 }; %x",
       }) {
    ExpectRewrite(language::EliminateDeadCode, live, live);
  }
}

TEST(PartialEvaluationTest, RunsWhatIsKnown) {
  ExpectRewrite(language::Simplify, "@iterate(fn (%y) { %y * %x }, 1 + 1)(%x)", "%x * %x * %x");
  ExpectRewrite(language::Simplify, "@foldl(fn (%a, %b) { %a - %b }, %x, Cons(1f, Cons(%x, Nil)))",
                "%x - 1f - %x");
  ExpectRewrite(language::Simplify, "let %r = ref(1f); ref_write(%r, exp(%x)); log(ref_read(%r))",
                "log(exp(%x))");
  ExpectRewrite(language::Simplify, "match (Some(%x)) { None => 0f, Some(%y) => exp(%y) }",
                "exp(%x)");
  ExpectRewrite(language::Simplify, "let %f = fn () { 2 * 3 }; if (%c) { %f() } else { 1 }",
                "if (%c) { 6 } else { 1 }");
}

TEST(PartialEvaluationTest, ForgetsCellsThatUnknownCodeMayWrite) {
  constexpr std::string_view kBody =
      "let %r = ref(%x); if (%c) { ref_write(%r, exp(%x)) } else { () }; ref_read(%r)";
  ExpectRewrite(language::Simplify, kBody, kBody);
}

TEST(PartialEvaluationTest, EndsOnRecursionThatDoesNot) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseRelay(Main("let %f = fn (%n: int) -> int { %f(%n + 1) }; %f(0)")));
  ASSERT_OK_AND_ASSIGN(const Module simple, language::Simplify(module));
  EXPECT_LT(simple.main().size(), 20);
}

TEST(StructuralEqualityTest, IgnoresOnlyNamesAndTheOrderOfDefinitions) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseRelay("def @f[A, B](%a: A, %b: B) { fn (%x: int) { (%a, %x + 1) } }"
                                  "type T[A] { Box(A) }"));
  const auto equals = [&](std::string_view data, std::string_view types, std::string_view body) {
    const absl::StatusOr<Module> other = ParseRelay(absl::StrCat(
        "type T[Z] {", data, "} def @f[P, Q](", types, ") { fn (%y: int) {", body, "} }"));
    EXPECT_OK(other);
    return other.ok() && language::AreStructurallyEqual(module, *other);
  };
  EXPECT_TRUE(equals("Box(Z)", "%p: Q, %q: P", "let %n = %y + 1; (%p, %n)"));
  EXPECT_FALSE(equals("Box(int)", "%p: P, %q: Q", "(%p, %y + 1)"));
  EXPECT_FALSE(equals("Box(Z)", "%p: P, %q: P", "(%p, %y + 1)"));
  EXPECT_FALSE(equals("Box(Z)", "%p: P, %q: Q", "(%q, %y + 1)"));
  EXPECT_FALSE(equals("Box(Z)", "%p: P, %q: Q", "(%p, %y + 2)"));
}

}  // namespace
}  // namespace hone
