// The interpreter and the VM, against results that were worked out from the programs' meaning.
#include <malloc.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/graph/text/printer.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/language/passes.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kHelpers = R"(
def @down(%n: int, %list: List[int]) -> List[int] {
  if (%n == 0) { %list } else { @down(%n - 1, Cons(%n, %list)) }
}
def @digits(%list: List[int]) -> int { @foldl(fn (%a, %b) { %a * 10 + %b }, 0, %list) }
)";

absl::StatusOr<Module> Program(std::string_view body) {
  return ParseRelay(absl::StrCat(kHelpers, "def @main(%n: int) {", body, "}"));
}

Arrays Input(int64_t n) { return {Array::FromInts(DType::kInt32, {}, Ints{n})}; }

void ExpectResults(std::string_view body, int64_t n, const std::vector<double>& expected) {
  SCOPED_TRACE(body);
  ASSERT_OK_AND_ASSIGN(const Module module, Program(body));
  ASSERT_OK_AND_ASSIGN(const Arrays results, interpreter::Interpret(module, Input(n)));
  EXPECT_EQ(Scalars(results), expected);
  EXPECT_EQ(DescribeMismatches(RunCompiled(module, Input(n)), results), "");
  ASSERT_OK_AND_ASSIGN(const Module simple, language::Simplify(module));
  EXPECT_EQ(DescribeMismatches(RunCompiled(simple, Input(n)), results), "");
}

TEST(ExecutionTest, ListFunctions) {
  ExpectResults(R"(let %l = @down(%n, Nil);
      (@hd(%l), @digits(@tl(%l)), @nth(%l, 2), @length(%l), @sum(%l), @digits(@rev(%l)),
       @digits(@update(%l, 1, 9)), @digits(@concat(%l, @tl(%l))),
       @digits(@filter(fn (%x) { %x != 2 }, %l)),
       @digits(@map(fn (%p: (int, int)) { %p.0 + %p.1 }, @zip(%l, @tl(%l)))),
       @foldr(fn (%x, %a) { %a * 10 + %x }, 7, %l), @foldr1(fn (%a, %b) { %a - %b }, %l)))",
                4, {1, 234, 3, 4, 10, 4321, 1934, 1234234, 134, 357, 74321, -2});
}

TEST(ExecutionTest, OtherPreludeFunctions) {
  ExpectResults(R"(let %l = @down(%n, Nil);
      let %count = fn (%i: int) { if (%i > %n) { None } else { Some((%i + 1, %i * 2)) } };
      let %running = fn (%a: int, %x: int) { (%a + %x, %a + %x) };
      let %left = @map_accuml(%running, 0, %l);
      let %right = @map_accumr(%running, 0, %l);
      let %tree = Rose(1, @map(fn (%x: int) { Rose(%x, Nil) }, %l));
      let %twice = fn (%x: int) { %x * 2 };
      (@digits(@unfoldr(%count, 1)), @digits(@unfoldl(%count, 1)), %left.0, @digits(%left.1),
       @digits(%right.1), @size(%tree), @iterate(%twice, %n)(1),
       match? (@tmap(%twice, %tree)) { Rose(%a, Cons(_, Cons(Rose(%b, _), _))) => %a * 10 + %b },
       @compose(%twice, fn (%x: int) { %x + 1 })(%n), @flip(fn (%a, %b) { %a - %b })(1, %n)))",
                3, {246, 642, 6, 631, 653, 4, 8, 24, 8, 2});
}

TEST(ExecutionTest, EffectsGoFromLeftToRight) {
  ExpectResults(R"(let %r = ref(%n);
      let %next = fn () { ref_write(%r, ref_read(%r) + 1); ref_read(%r) };
      (%next(), %next() * 10 - %next(), { %next(); fn (%a: int) { %a } }(%next()), ref_read(%r)))",
                0, {1, 17, 5, 5});
}

TEST(ExecutionTest, ClosuresKeepTheirOwnCaptures) {
  ExpectResults(R"(let %counter = fn (%step: int) {
        let %r = ref(0);
        fn () { ref_write(%r, ref_read(%r) + %step); ref_read(%r) }
      };
      let %a = %counter(%n);
      let %b = %counter(1);
      (%a(), %b(), %a(), @digits(@map(fn (%f) { %f() }, Cons(%b, Cons(%b, Nil))))))",
                5, {5, 1, 10, 23});
}

TEST(ExecutionTest, OperatorsThatGiveTuplesCrossCalls) {
  ExpectResults(R"(let %halves = split(broadcast_to(%n, shape=[4]), indices_or_sections=2);
      let %same = @iterate(@id, %n)(%halves);
      (sum(%same.1), if (%n > 0) { sum(%halves.0 * %same.0) } else { 0 }))",
                3, {6, 18});
}

TEST(ExecutionTest, AMillionElements) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       Program("@length(@map(fn (%x: int) { %x }, @down(%n, Nil)))"));
  ASSERT_OK_AND_ASSIGN(const Arrays results, RunCompiled(module, Input(1'000'000)));
  EXPECT_THAT(Scalars(results), ElementsAre(1'000'000));
}

TEST(ExecutionTest, TailCallsOutlastTheLimitOnDepth) {
  ASSERT_OK_AND_ASSIGN(const Module module, Program("@iterate(fn (%x: int) { %x + 2 }, %n)(0)"));
  ASSERT_OK_AND_ASSIGN(const Arrays results, RunCompiled(module, Input(2'100'000)));
  EXPECT_THAT(Scalars(results), ElementsAre(4'200'000));
}

TEST(ExecutionTest, AHundredThousandBindings) {
  std::string body = "let %r = ref(%n);";
  for (int i = 0; i < 50'000; ++i) body += "let %n = ref_read(%r); ref_write(%r, %n);\n";
  ASSERT_OK_AND_ASSIGN(const Module module, Program(body + "ref_read(%r) + 1"));
  ASSERT_OK_AND_ASSIGN(const Module reread, ParseRelay(PrintModule(module)));
  EXPECT_TRUE(language::AreStructurallyEqual(
      language::EliminateDeadCode(language::ToNormalForm(reread)), module));
  ExpectResults(body + "ref_read(%r) + 1", 4, {5});
}

TEST(ExecutionTest, FailuresAreErrorsAndTheModelStaysUsable) {
  ASSERT_OK_AND_ASSIGN(const Module module, Program(R"(
      let %forever = fn () -> List[int] { Cons(1, %forever()) };
      @hd(if (%n < 0) { %forever() } else { @down(%n, Nil) }))"));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  for (const auto& [n, message] : {std::pair(-1, "recursion may have no end"), {0, "no clause"}}) {
    EXPECT_THAT(interpreter::Interpret(module, Input(n)).status().message(), HasSubstr(message));
    EXPECT_THAT(RunModel(model, module, Input(n)).status().message(), HasSubstr(message));
  }
  EXPECT_EQ(DescribeMismatches(RunModel(model, module, Input(2)), Input(1)), "");
}

TEST(ExecutionTest, TheVmFreesEvenCycles) {
  ASSERT_OK_AND_ASSIGN(const Module module, Program(R"(let %l = @down(%n, Nil);
      let %r = ref(fn () { 0 });
      ref_write(%r, fn () { ref_read(%r); @length(%l) });
      ref_read(%r)())"));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  ASSERT_OK(RunModel(model, module, Input(1)));
  const int before = mallinfo().uordblks;
  EXPECT_EQ(DescribeMismatches(RunModel(model, module, Input(20'000)), Input(20'000)), "");
  EXPECT_LT(mallinfo().uordblks, before + 20'000);
}

}  // namespace
}  // namespace hone
