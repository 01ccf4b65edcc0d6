
#include "compiler/frontend/input_shapes.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"
#include "support/testing.h"

namespace hone::frontend {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ParseInputShapesTest, TakesTheSpellingsPeopleType) {
  for (const char* text :
       {"x:[1,3] y:[8]", " x: [1, 3],\r\n y : [ 8 ] ", "x=(1,3);y=(8,)", "x[1,3],y[8]", "x:1x3,y:8",
        "x:1,3 y:8", "x:[1 3] y:[8],", R"({"x": [1, 3], 'y': [8]})"}) {
    EXPECT_THAT(ParseInputShapes(text),
                IsOkAndHolds(ElementsAre(NamedShape{"x", {1, 3}}, NamedShape{"y", {8}})))
        << text;
  }
}

TEST(ParseInputShapesTest, TakesAwkwardNamesAndScalars) {
  EXPECT_THAT(ParseInputShapes("input:0:[2] args[0]:[] my mask:[0]"),
              IsOkAndHolds(ElementsAre(NamedShape{"input:0", {2}}, NamedShape{"args[0]", {}},
                                       NamedShape{"my mask", {0}})));
  EXPECT_THAT(ParseInputShapes("input:0:2x4"),
              IsOkAndHolds(ElementsAre(NamedShape{"input:0", {2, 4}})));
  EXPECT_THAT(ParseInputShapes("[2,4]"), IsOkAndHolds(ElementsAre(NamedShape{"", {2, 4}})));
}

TEST(ParseInputShapesTest, RefusesTheRest) {
  for (const char* text : {"x", "x:", "x:[1,3", "x:[1,,3]", "x:[-1,3]", "x:[batch,3]", "x:[1.5]",
                           "x:[99999999999999999999]", "x:[1] y", "x:[1] x:[1]"}) {
    EXPECT_THAT(ParseInputShapes(text), StatusIs(_, HasSubstr("--input-shapes: '"))) << text;
  }
}

absl::StatusOr<std::vector<Shape>> Resolve(const LoadOptions& options) {
  const DeclaredDimension batch = {.symbol = "batch"};
  const std::vector<DeclaredInput> inputs = {{"ids", std::vector<DeclaredDimension>{batch, {}}},
                                             {"state", std::vector<DeclaredDimension>{batch, {4}}}};
  return ResolveInputShapes(inputs, options);
}

TEST(ResolveInputShapesTest, ASymbolHoldsForEveryInput) {
  const auto expected = IsOkAndHolds(ElementsAre(Shape{2, 7}, Shape{2, 4}));
  EXPECT_THAT(Resolve({.input_shapes = {{"ids", {2, 7}}}}), expected);
  EXPECT_THAT(Resolve({.array_shapes = {{"ids", {2, 7}}}}), expected);
  EXPECT_THAT(Resolve({.input_shapes = {{"ids", {2, 7}}}, .array_shapes = {{"ids", {3, 3}}}}),
              expected);
}

TEST(ResolveInputShapesTest, LeavesOpenWhatNothingFixes) {
  EXPECT_THAT(Resolve({}), IsOkAndHolds(ElementsAre(Shape{-1, -1}, Shape{-1, 4})));
  EXPECT_THAT(Resolve({.input_shapes = {{"state", {3, 4}}}}),
              IsOkAndHolds(ElementsAre(Shape{3, -1}, Shape{3, 4})));
}

TEST(ResolveInputShapesTest, ListsTheInputsOnAConflict) {
  const std::vector<std::pair<NamedShape, std::string>> cases = {
      {{"id", {2, 7}}, "'id', which is not an input"},
      {{"", {2, 7}}, "with no name"},
      {{"state", {2}}, "its rank is 2"},
      {{"state", {2, 5}}, "dimension 1 is fixed at 4"},
  };
  for (const auto& [given, message] : cases) {
    EXPECT_THAT(
        Resolve({.input_shapes = {{"ids", {2, 7}}, given}}),
        StatusIs(_, HasSubstr(message + "; the model's inputs are ids:[batch,?] state:[batch,4]")));
  }
}

}  // namespace
}  // namespace hone::frontend
