#include "compiler/tensor/routine.h"

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/parse_workload.h"
#include "support/testing.h"

namespace hone {
namespace {

// Has a step of every kind.
std::string RoutineText() {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kFloat32, {4, 8});
  RoutineWriter writer(builder);
  const TensorRef y = writer.Shared(x.type, x.shape);
  writer.Tasks(4, 8, [&](const Expr& row) {
    writer.Lanes(8, [&](const Expr& k) { writer.Set(y({row, k}), x({row, k})); });
    const Expr left = writer.Local(row);
    writer.While(Less(0, left), [&] {
      writer.For(2, [&](const Expr& k) {
        writer.If(Less(k, left), [&] { writer.Set(y({row, k}), x({left, k})); });
      });
      writer.Set(left, left - 1);
    });
  });
  writer.Finish();
  builder.Output(y);
  return ToString(std::move(builder).Finish());
}

TEST(RoutineTest, ItsTextReadsBack) {
  ASSERT_OK_AND_ASSIGN(const Workload workload, ParseWorkload(RoutineText()));
  EXPECT_EQ(ToString(workload), RoutineText());
}

TEST(RoutineTest, OnlyTasksAreOutermost) {
  EXPECT_FALSE(ParseWorkload(absl::StrReplaceAll(RoutineText(), {{"tasks", "set"}})).ok());
}

}  // namespace
}  // namespace hone
