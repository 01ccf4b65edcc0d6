
#include "models/zoo.h"

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/op.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::models {
namespace {

using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::AllOf;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;

// The trained ones, so not the scalars or a batch norm's running statistics.
int64_t CountWeights(const Function& function) {
  int64_t count = 0;
  for (const Binding& binding : function.bindings) {
    const auto* constant = binding.As<ConstantNode>();
    if (constant != nullptr && binding.type.rank() > 0) count += constant->value.size();
    if (binding.AsCall(Op::kBatchNorm) != nullptr)
      count -= 2 * function[binding.operands[1]].type.shape()[0];
  }
  return count;
}

std::vector<Array> RandomInputs(const Module& module) {
  Random random(7);
  std::vector<Array> inputs;
  for (const Binding& input : module.main().parameters()) {
    inputs.push_back(RandomArray(input.type.dtype(), input.type.shape(), random));
  }
  return inputs;
}

TEST(ZooTest, HasAsManyWeightsAsTheOriginals) {
  // From torchvision and transformers, the encoders without their poolers.
  for (const auto& [name, count] : {std::pair{"resnet18", 11'689'512},
                                    {"resnet50", 25'557'032},
                                    {"mobilenetv2", 3'504'872},
                                    {"minilm", 22'565'376}}) {
    ASSERT_OK_AND_ASSIGN(const Module module, BuildZooModel(name));
    EXPECT_EQ(CountWeights(module.main()), count) << name;
  }
}

TEST(ZooTest, TinyNetworksGiveOutputsOfOrderOne) {
  for (const char* name : {"tiny-cnn", "tiny-bert"}) {
    ASSERT_OK_AND_ASSIGN(const Module module, BuildZooModel(name));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs,
                         interpreter::Interpret(module, RandomInputs(module)));
    const Array& output = outputs.front();
    double squares = 0;
    for (int64_t i = 0; i < output.size(); ++i) squares += output.GetFloat(i) * output.GetFloat(i);
    EXPECT_THAT(std::sqrt(squares / output.size()), AllOf(Gt(0.2), Lt(5))) << name;
  }
}

TEST(ZooTest, MaskedTokensDoNotReachTheOthers) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       BuildZooModel("tiny-bert", {.input_shapes = {{"input_ids", {1, 2}}}}));
  const auto first_token = [&](int64_t second_id, int64_t second_mask) {
    const auto row = [](const Ints& values) {
      return Array::FromInts(DType::kInt64, {1, 2}, values);
    };
    const std::vector<Array> inputs = {row({5, second_id}), row({1, second_mask}), row({0, 0})};
    return interpreter::Interpret(module, inputs).value().front().GetFloat(0);
  };
  EXPECT_EQ(first_token(6, 0), first_token(7, 0));
  EXPECT_NE(first_token(6, 1), first_token(7, 1));
}

TEST(ZooTest, IsTheSameEachTime) {
  EXPECT_TRUE(BuildZooModel("tiny-cnn").value() == BuildZooModel("tiny-cnn").value());
}

TEST(ZooTest, TakesOtherSizes) {
  ASSERT_OK_AND_ASSIGN(const Module images,
                       BuildZooModel("tiny-cnn", {.input_shapes = {{"input", {3, 3, 17, 9}}}}));
  EXPECT_EQ(images.main().result_type().shape(), Shape({3, 10}));
  ASSERT_OK_AND_ASSIGN(const Module text,
                       BuildZooModel("tiny-bert", {.input_shapes = {{"attention_mask", {2, 5}}}}));
  EXPECT_EQ(text.main().result_type().shape(), Shape({2, 5, 32}));
}

TEST(ZooTest, RefusesWhatItCannotBuild) {
  EXPECT_THAT(BuildZooModel("resnet19"), StatusIs(_, HasSubstr("zoo:resnet18, zoo:resnet50")));
  EXPECT_THAT(BuildZooModel("tiny-cnn", {.input_shapes = {{"input", {1, 1, 8, 8}}}}),
              StatusIs(_, HasSubstr("dimension 1 is fixed at 3")));
  EXPECT_THAT(BuildZooModel("tiny-bert", {.input_shapes = {{"input_ids", {1, 513}}}}),
              StatusIs(_, HasSubstr("at most 512 tokens")));
}

}  // namespace
}  // namespace hone::models
