// The interpreter and compiled code agree on random programs, before and after each pass.
#include "tests/language/random_program.h"

#include <string>
#include <utility>
#include <vector>

#include "compiler/graph/text/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/language/passes.h"
#include "compiler/ops/ops.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

// Compiling takes far longer than interpreting.
constexpr int kPrograms = 150;
constexpr int kCompiledPrograms = 12;

void ExpectMeaning(const absl::StatusOr<Module>& module, const Arrays& inputs,
                   const Arrays& expected, bool compiles) {
  ASSERT_OK(module);
  const std::string text = PrintModule(*module);
  ASSERT_OK(Verify(*module, ops::CheckCall)) << text;
  ASSERT_EQ(DescribeMismatches(interpreter::Interpret(*module, inputs), expected), "") << text;
  ASSERT_OK_AND_ASSIGN(const Module reread, ParseRelay(text));
  ASSERT_TRUE(language::AreStructurallyEqual(*module, reread)) << text << PrintModule(reread);
  if (compiles) ASSERT_EQ(DescribeMismatches(RunCompiled(*module, inputs), expected), "") << text;
}

void ExpectPassesKeepMeaning(const Module& module, const Arrays& inputs, bool compiles) {
  ASSERT_OK_AND_ASSIGN(const Arrays expected, interpreter::Interpret(module, inputs));
  ExpectMeaning(module, inputs, expected, compiles);
  ExpectMeaning(language::ToNormalForm(module), inputs, expected, compiles);
  ExpectMeaning(language::EliminateDeadCode(module), inputs, expected, compiles);
  ExpectMeaning(language::PartiallyEvaluate(module), inputs, expected, compiles);
  ExpectMeaning(language::Simplify(module), inputs, expected, compiles);
}

TEST(RandomProgramTest, PassesAndCompilingKeepTheMeaning) {
  for (int seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    Random random(seed);
    const std::string text = RandomProgram(random);
    SCOPED_TRACE(absl::StrCat("seed ", seed, text));
    ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(text));
    const Arrays inputs = RandomInputs(module, random);
    ExpectPassesKeepMeaning(module, inputs, seed < kCompiledPrograms);
    if (seed % 4 != 0) continue;
    ASSERT_OK_AND_ASSIGN(const Module gradient, language::Gradient(module));
    ExpectPassesKeepMeaning(gradient, inputs, seed < kCompiledPrograms);
  }
}

}  // namespace
}  // namespace hone
