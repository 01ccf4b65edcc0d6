#include "compiler/ops/ops.h"

#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/graph_builder.h"
#include "support/testing.h"

namespace hone::ops {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Type Floats(const Shape& shape) { return Type::Tensor(DType::kFloat32, shape); }

absl::StatusOr<Module> ParseBody(std::string_view body) {
  return ParseModule(
      absl::StrCat("def @main(%x: Tensor[(1, 4, 5, 6), float32], ",
                   "%w: Tensor[(2, 4, 3, 3), float32], %i: Tensor[(3), int32]) {", body, "}"),
      CheckCall);
}

TEST(OpsTest, EveryOperatorRefusesOrDefinesAnyOperands) {
  constexpr std::array kAll = {
#define HONE_ENUMERATOR(op, name, fewest, most) Op::op,
      HONE_OPS(HONE_ENUMERATOR)
#undef HONE_ENUMERATOR
  };
  const std::vector<const char*> names = {
      "axis",      "axes",     "newshape",    "shape",      "reps",
      "begin",     "end",      "strides",     "dilation",   "padding",
      "pool_size", "groups",   "output_size", "pad_width",  "dtype",
      "layout",    "keepdims", "ceil_mode",   "batch_dims", "indices_or_sections"};
  const std::vector<Attribute> values = {0,
                                         1,
                                         -1,
                                         2,
                                         INT64_MAX,
                                         INT64_MIN,
                                         true,
                                         0.5,
                                         "int8",
                                         Ints{},
                                         Ints{0},
                                         Ints{2},
                                         Ints{-1, 2},
                                         Ints{-4, -1, -1},
                                         Ints{INT64_MAX, INT64_MIN}};
  Random random(1);
  int defined = 0;
  for (int trial = 0; trial < 40000; ++trial) {
    CallNode call{.op = random.Pick(kAll)};
    if (random.Chance(0.7)) call.attributes.Set(random.Pick(names), random.Pick(values));
    const auto type = static_cast<DType>(random.Below(13));
    const int64_t rank = random.Below(5);
    std::vector<Type> operands;
    for (int k = 0; k < OperandCountOf(call.op).fewest; ++k) {
      Shape shape(random.Chance(0.7) ? rank : random.Below(5));
      for (int64_t& size : shape) size = random.Below(3);
      operands.push_back(Type::Tensor(random.Chance(0.8) ? type : DType::kInt64, shape));
    }
    if (!CheckCall(call, operands).ok()) continue;
    ++defined;
    std::vector<Array> arrays;
    for (const Type& operand : operands) {
      arrays.push_back(RandomArray(operand.dtype(), operand.shape(), random));
    }
    // This verifies the definition, and fails on any read out of bounds.
    const absl::Status status = interpreter::InterpretCall(call, arrays).status();
    const bool fails_its_check =
        absl::IsInvalidArgument(status) &&
        (absl::StrContains(status.message(), "is out of range: it must be") ||
         call.op == Op::kCheckAll);
    ASSERT_TRUE(status.ok() || fails_its_check) << OpName(call.op) << ": " << status;
  }
  EXPECT_GT(defined, 2000);
}

TEST(OpsTest, SaysWhatIsWrongWithACall) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"add(%x)", "add: it takes 2 operands, not 1"},
      {"%x + %w", "the shapes (1, 4, 5, 6) and (2, 4, 3, 3) do not broadcast"},
      {"%x * 2", "the operands mix float32 and int32"},
      {"exp(%i)", "operand 1 must hold floats, not int32"},
      {"exp((%x, %x))", "operand 1 is a tuple"},
      {"nn.softmax(%x, dim=1)", "unknown attribute dim; it takes axis"},
      {"nn.softmax(%x, axis=\"1\")", "attribute axis must be an integer, not \"1\""},
      {"nn.softmax(%x, axis=4)", "axis 4 is out of range for 4 dimensions"},
      {"cast(%x)", "attribute dtype is missing"},
      {"transpose(%x, axes=[0, 1, 2, -2])", "repeats axis 2"},
      {"reshape(%x, newshape=[7, -1])", "cannot reshape (1, 4, 5, 6) to (7, -1)"},
      {"split(%x, indices_or_sections=2, axis=2)", "cannot split 5 elements into 2"},
      {"concatenate((%x, %w))", "operand 2 must have shape (2, 4, 5, 6)"},
      {"tile(%x, reps=[9223372036854775807])", "too large"},
      {"nn.matmul(%x, %x)", "the summed axes have sizes 6 and 5"},
      {"nn.conv2d(%x, %w, groups=2)", "2 channels in a group, but the weight takes 4"},
      {"nn.conv2d(%x, %w, channels=3)", "channels is 3, but the operands make it 2"},
      {"nn.conv2d(%x, %w, strides=[0, 1])", "strides must be 1 to"},
      {"nn.conv2d(%x, %w, dilation=3)", "spans 7 does not fit a padded input of 5"},
      {"nn.conv2d(%x, %w, data_layout=\"NCHW8c\")", "an order of the letters NCHW"},
  };
  for (const auto& [body, message] : cases) {
    EXPECT_THAT(ParseBody(body).status().message(), HasSubstr(message));
  }
}

TEST(OpsTest, EqualCallsHaveEqualAttributes) {
  ASSERT_OK_AND_ASSIGN(const Module brief, ParseBody("sum(nn.conv2d(%x, %w, padding=1), axis=-1)"));
  ASSERT_OK_AND_ASSIGN(const Module verbose, ParseBody(R"(
      sum(nn.conv2d(%x, %w, padding=[1, 1, 1, 1], strides=[1, 1], channels=2, out_dtype="float32"),
          axis=[0, 1, 2], exclude=True))"));
  EXPECT_TRUE(brief == verbose);
}

TEST(GraphBuilderTest, SurvivesAFailureAndMovesParametersFirst) {
  GraphBuilder builder;
  const ValueId two = builder.Scalar(DType::kFloat32, 2);
  const ValueId x = builder.Parameter("x", Floats({3}));
  EXPECT_FALSE(builder.Call(Op::kLogicalNot, {x}).ok());
  builder.SetSources({"scale"});
  ASSERT_OK_AND_ASSIGN(const ValueId product, builder.Call(Op::kMultiply, {x, two}));
  ASSERT_OK_AND_ASSIGN(const Function function, std::move(builder).Finish(product, {"y"}));
  EXPECT_OK(Verify(function, CheckCall));
  EXPECT_THAT(function[function.result].operands, ElementsAre(0, 1));
  EXPECT_THAT(function[function.result].sources, ElementsAre("scale"));
  EXPECT_THAT(CountUses(function), ElementsAre(1, 1, 1));
}

TEST(GraphBuilderTest, RefusesTwoInputsOfOneName) {
  GraphBuilder builder;
  builder.Parameter("x", Floats({}));
  const ValueId x = builder.Parameter("x", Floats({}));
  EXPECT_THAT(std::move(builder).Finish(x).status().message(), HasSubstr("two inputs"));
}

TEST(RewriteFunctionTest, ReplacesValuesAndDropsTheUnused) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseBody("exp(maximum(%x, log(%x)))"));
  ASSERT_OK_AND_ASSIGN(const Module expected, ParseBody("exp(%x)"));
  const auto keep_first = [](GraphBuilder& builder, const Binding& binding,
                             ValueId /*old*/) -> absl::StatusOr<ValueId> {
    if (binding.AsCall(Op::kMaximum) != nullptr) return binding.operands[0];
    return builder.Add(binding);
  };
  ASSERT_OK_AND_ASSIGN(const Function rewritten, RewriteFunction(module.main(), keep_first));
  EXPECT_TRUE(rewritten == expected.main());
}

TEST(VerifyTest, FindsWhatAPassCouldBreak) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseBody("sum(exp(%x))"));
  const auto verify_after = [&](auto change) {
    Module changed = module;
    change(changed.main());
    return std::string(Verify(changed, CheckCall).message());
  };
  EXPECT_EQ(verify_after([](Function&) {}), "");
  EXPECT_THAT(verify_after([](Function& f) { f.bindings[4].type = Floats({1}); }),
              HasSubstr("its type is float32"));
  EXPECT_THAT(verify_after([](Function& f) { f.bindings[3].operands = {4}; }),
              HasSubstr("not an earlier binding"));
  EXPECT_THAT(verify_after([](Function& f) { f.bindings[4].node = CallNode{.op = Op::kSum}; }),
              HasSubstr("checked form"));
  EXPECT_THAT(verify_after([](Function& f) { f.output_names = {"a", "b"}; }),
              HasSubstr("2 names for 1 outputs"));
  EXPECT_THAT(verify_after([](Function& f) { f.name = "other"; }), HasSubstr("no @main"));
}

}  // namespace
}  // namespace hone::ops
