// Links with the C that hone packed from embedded.relay.
#include <vector>

#include "compiler/frontend/load_model.h"
#include "compiler/interpreter/interpreter.h"
#include "support/testing.h"
#include "tests/language/tvmgen_default.h"

namespace hone {
namespace {

TEST(EmbeddedCTest, MatchesTheInterpreterOnEachCall) {
  ASSERT_OK_AND_ASSIGN(const Module module, frontend::LoadModel("tests/language/whole.relay"));
  for (const int seed : {1, 2}) {
    Random random(seed);
    Array input = RandomArray(DType::kFloat32, {1, 9, 7, 3}, random);
    ASSERT_EQ(input.byte_size(), TVMGEN_DEFAULT_IN_0_SIZE);
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                         interpreter::Interpret(module, {&input, 1}));
    std::vector<Array> actual;
    for (const Array& array : expected) actual.emplace_back(array.type(), array.shape());

    tvmgen_default_inputs inputs = {.in_0 = input.mutable_data()};
    tvmgen_default_outputs outputs = {.output0 = actual[0].mutable_data(),
                                      .output1 = actual[1].mutable_data(),
                                      .output2 = actual[2].mutable_data()};
    ASSERT_EQ(tvmgen_default_run(&inputs, &outputs), 0);
    EXPECT_EQ(DescribeMismatch(actual[0], expected[0]), "");
    EXPECT_EQ(DescribeMismatch(actual[1], expected[1]), "");
    EXPECT_EQ(DescribeMismatch(actual[2], expected[2], 0x1p-8), "");
  }
}

}  // namespace
}  // namespace hone
