// Rearrangements that the code generator does with shuffles, against the interpreter.
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"

namespace hone {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// The transpose of a matrix, with `border` columns of zeros after it.
Workload Transposition(DType type, int64_t rows, int64_t columns, int64_t border = 0) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(type, {rows, columns});
  builder.Output(builder.Compute({columns, rows + border}, [&](const Indices& i) {
    return Select(Less(i[1], rows), x({i[1], i[0]}), Constant(type, 0));
  }));
  return Canonicalize(std::move(builder).Finish());
}

void ExpectTransposes(DType type, int64_t rows, int64_t columns, int64_t border,
                      const Target& target) {
  SCOPED_TRACE(absl::StrCat(DTypeName(type), " ", rows, "x", columns, " + ", border));
  const Workload workload = Transposition(type, rows, columns, border);
  std::vector<Array> inputs = {Array(type, {rows, columns})};
  for (int64_t i = 0; i < inputs[0].byte_size(); ++i)
    inputs[0].mutable_data()[i] = static_cast<std::byte>(i % 113);
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs, {}));
  ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, driver::HostExecutor::Create(target));
  for (const int axis : {0, 1}) {
    const schedule::Choices choices = {{"map0.vector", axis}, {"pad0.vector", axis}};
    ASSERT_OK_AND_ASSIGN(const schedule::Trace trace,
                         schedule::DeriveSchedule(workload, target, choices));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                         executor.Run(workload, trace, inputs, {}));
    EXPECT_EQ(std::memcmp(actual[0].data(), expected[0].data(), expected[0].byte_size()), 0);
  }
}

TEST(TransposeTest, MovesEachElementToItsPlace) {
  ASSERT_OK_AND_ASSIGN(Target target, codegen::ResolveTarget("", 2));
  for (const int vector_bytes : {16, 32, 64}) {
    target.vector_bytes = vector_bytes;
    ExpectTransposes(DType::kFloat32, 44, 38, 0, target);
    ExpectTransposes(DType::kInt32, 37, 41, 11, target);
    for (const int64_t planes : {2, 3, 4}) {
      ExpectTransposes(DType::kFloat32, planes, 75, 0, target);
      ExpectTransposes(DType::kUInt8, planes, 75, 0, target);
    }
  }
}

std::string Assembly(const Workload& workload, int vector_axis) {
  const Target target = *codegen::ResolveTarget("x86-64-v4", 2);
  const schedule::Trace trace =
      *schedule::DeriveSchedule(workload, target, {{"map0.vector", vector_axis}});
  return *codegen::EmitKernel(schedule::Lower(workload, trace)->kernel, target, "k",
                              codegen::CodeForm::kAssembly);
}

TEST(TransposeTest, MovesNoSingleElements) {
  EXPECT_THAT(Assembly(Transposition(DType::kFloat32, 64, 128), 1),
              AllOf(HasSubstr("vunpcklps"), Not(HasSubstr("vinsertps"))));
  EXPECT_THAT(Assembly(Transposition(DType::kFloat32, 3, 128), 0),
              AllOf(HasSubstr("vperm"), Not(HasSubstr("vextractps"))));
}

}  // namespace
}  // namespace hone
