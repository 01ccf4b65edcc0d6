// What untuned products become on each target.
#include <string>
#include <utility>

#include "compiler/codegen/resolve_target.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/instructions/emulated_run.h"

namespace hone {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string ProductOn(const char* cpu, DType data, Precision precision = Precision::kFloat32) {
  const DType sum = IsFloat(data) ? data : DType::kInt32;
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(data, {128, 256});
  const TensorRef w = builder.ConstantInput(IsFloat(data) ? data : DType::kInt8, {192, 256});
  builder.Output(
      builder.Reduce(ExprKind::kAdd, {128, 192}, {256}, [&](const Indices& i, const Indices& r) {
        return Cast(sum, x({i[0], r[0]})) * Cast(sum, w({i[1], r[0]}));
      }));
  const Workload workload = Canonicalize(std::move(builder).Finish());
  const Target target = *codegen::WithPrecision(*codegen::ResolveTarget(cpu, 2), precision);
  return AssemblyOf(workload, *schedule::GuessSchedule(workload, target), target);
}

TEST(AssemblyTest, MatrixUnitsAreUsed) {
  EXPECT_THAT(ProductOn("neoverse-v2", DType::kInt8), HasSubstr("\tsmmla"));
  EXPECT_THAT(ProductOn("neoverse-v2", DType::kUInt8), HasSubstr("\tusmmla"));
  EXPECT_THAT(ProductOn("neoverse-v2", DType::kFloat32, Precision::kBFloat16), HasSubstr("bfmmla"));
  EXPECT_THAT(ProductOn("sapphirerapids", DType::kUInt8), HasSubstr("tdpbusd"));
  EXPECT_THAT(ProductOn("sapphirerapids", DType::kFloat32, Precision::kBFloat16),
              HasSubstr("tdpbf16ps"));
}

TEST(AssemblyTest, NeonMultipliesByEachLaneOfALoad) {
  EXPECT_THAT(ProductOn("neoverse-n1", DType::kFloat32),
              AllOf(ContainsRegex("fmla[^\n]*s\\[1]"), ContainsRegex("fmla[^\n]*s\\[2]"),
                    ContainsRegex("fmla[^\n]*s\\[3]")));
  EXPECT_THAT(ProductOn("neoverse-n1", DType::kInt8), ContainsRegex("sdot[^\n]*4b\\[3]"));
}

TEST(AssemblyTest, FloatsAreRoundedOnlyOnRequest) {
  for (const char* cpu : {"neoverse-v2", "sapphirerapids"})
    EXPECT_THAT(ProductOn(cpu, DType::kFloat32), Not(ContainsRegex("bfmmla|bfdot|tdp|\\.8h")));
  EXPECT_THAT(ProductOn("neoverse-n1", DType::kFloat32, Precision::kFloat16),
              ContainsRegex("fmla[^\n]*8h"));
}

TEST(AssemblyTest, AmxTakesATargetByName) {
  host::MachineDescription machine = codegen::DescribeHost();
  machine.cpu = "sapphirerapids";
  machine.features = codegen::ResolveTarget(machine.cpu)->features;
  EXPECT_THAT(codegen::TargetOfMachine(machine)->features, Not(Contains(HasSubstr("amx"))));
}

}  // namespace
}  // namespace hone
