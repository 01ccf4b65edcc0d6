// Reading, typing and printing the language beyond dataflow.
#include <string>
#include <utility>
#include <vector>

#include "compiler/graph/text/printer.h"
#include "compiler/language/passes.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(TypesTest, InfersWhatIsNotDeclared) {
  for (const auto& [text, signature] : Cases{
           {"def @f(%x) { %x }", "@f[T0](%x: T0) -> T0"},
           {"def @f(%g, %x) { %g(%g(%x)) }", "@f[T0](%g: fn (T0) -> T0, %x: T0) -> T0"},
           {"def @f(%r) { ref_write(%r, 1f) }", "@f(%r: ref(float32)) -> ()"},
           {"def @f() { (@id(1), @id(Some(True))) }", "@f() -> (int32, Option[bool])"},
           {"def @f(%l) { @map(fn (%x: int32) { %x < 1 }, %l) }", "List[int32]) -> List[bool]"},
           {"def @f(%x) { exp(%x) } def @g() { @f(1f) }", "@f(%x: float32) -> float32"},
           {"def @f() { let %i = fn [A](%x: A) { %x }; (%i(1), %i(1f)) }", "(int32, float32)"},
           {"def @f(%n: int) { if (%n == 0) { True } else { @g(%n - 1) } } def @g(%n) { @f(%n) }",
            "@g(%n: int32) -> bool"},
           {"def @f(%x: Tensor[(?, 4), float32], %w: Tensor[(3, 4), float32]) { nn.dense(%x, %w) }",
            "-> Tensor[(?, 3), float32]"},
           {"def @f(%x: Tensor[(?, 4), int8]) { sum(%x, axis=0) }", "-> Tensor[(4), int8]"},
           {"type A { Leaf, Fork(B) } type B { Pair(A, A) } def @f() { Fork(Pair(Leaf, Leaf)) }",
            "@f() -> A"},
       }) {
    SCOPED_TRACE(text);
    ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(text));
    const std::string printed = PrintModule(module);
    EXPECT_THAT(printed, HasSubstr(signature));
    ASSERT_OK_AND_ASSIGN(const Module reread, ParseRelay(printed));
    EXPECT_TRUE(language::AreStructurallyEqual(module, reread)) << printed;
  }
}

TEST(TypesTest, ErrorsShowThePlace) {
  EXPECT_EQ(ParseRelay("def @f(%x: int32) { %x }\ndef @g() {\n  @f(1f)\n}").status().message(),
            "m.relay:3:3: argument 1 of the function must be int32, not float32\n"
            "    @f(1f)\n    ^");
}

TEST(TypesTest, SaysWhatIsWrong) {
  std::string doubling = "def @f(%x: int) {";
  for (int i = 0; i < 40; ++i) doubling += "let %x = (%x, %x);";
  std::string nested = "def @f() {";
  for (int i = 0; i < 100000; ++i) nested += "fn () { if (True) {";
  for (const auto& [text, message] : Cases{
           {"def @f() { if (1) { 1 } else { 2 } }", "the condition must be bool, not int32"},
           {"def @f() { if (True) { 1 } else { 2f } }", "branch 2 must be int32, not float32"},
           {"def @f(%x) { %x(%x) }", "what is called must be"},
           {"def @f() { @g() }", "@g is not defined"},
           {"def @f() { @id(1, 2) }", "takes 1 argument, not 2"},
           {"def @f() { Cons(1, Cons(1f, Nil)) }", "argument 2 of Cons must be List[int32]"},
           {"def @f() { Leaf(1) } type T { Leaf(int) }", "Leaf is not defined above"},
           {"def @f(%x: List) { %x }", "List takes 1 type arguments, not 0"},
           {"def @f[A](%x: A) -> int { %x }", "declared as int32, but the value is A"},
           {"def @f[A](%x: A) { exp(%x) }", "exp takes tensors, not A"},
           {"def @f() { let %r = ref(Nil); ref_write(%r, Cons(1, Nil)); @hd(ref_read(%r)) + 1f }",
            "int32"},
           {"def @f() { ref_read(1) }", "the operand must be ref("},
           {"def @f(%x) { exp(%x) }", "declare the parameter"},
           {"def @f() { if (True) { let %y = 1; %y } else { %y } }", "%y is not defined"},
           {doubling + "%x }", "65536"},
           {nested, "nested more than 200 deep"},
       }) {
    EXPECT_THAT(ParseRelay(text).status().message(), HasSubstr(message)) << text.substr(0, 200);
  }
}

TEST(TypesTest, NamesTheMissingPatterns) {
  for (const auto& [clauses, missing] : Cases{
           {"Nil => 0", "Cons(_, _)"},
           {"Cons(None, _) => 0, Nil => 0", "Cons(Some(_), _)"},
           {"Cons(_, Cons(_, _)) => 0", "Cons(_, Nil) and Nil"},
           {"Cons(Some((Nil, _)), _) => 0, Cons(None, _) => 0, Nil => 0",
            "Cons(Some((Cons(_, _), _)), _)"},
       }) {
    const auto parse = [&](std::string_view word, std::string_view last) {
      return ParseRelay(absl::StrCat("def @f(%x) { ", word, " (%x) { ", clauses, last, " } }"));
    };
    EXPECT_THAT(parse("match", "").status().message(), HasSubstr("misses " + missing + ";"));
    EXPECT_OK(parse("match?", ""));
    EXPECT_OK(parse("match", ", _ => 1"));
  }
}

TEST(TypesTest, ReadsWhatOnlyTvmsPrinterWrites) {
  for (const char* text : {
           "def @f(%r: ref(int32), %g: fn [A](A) -> A) { %g(ref_read(%r)) }",
           "def @f(%l: List[int]) { %0 = match (%l) { _ => 1 }; %0 }",
           "def @f(%c: bool, %x: float32) { if (%c) { %0 = exp(%x); %0 } else { log(%0) } }",
           "extern type Storage def @f(%s: Storage) { %s }",
           "def @f() { %0 = fn (%x: int, Primitive=1, Composite=\"a.b\") { (%x,) }; %0(1).0 }",
       }) {
    EXPECT_OK(ParseRelay(text));
  }
}

}  // namespace
}  // namespace hone
