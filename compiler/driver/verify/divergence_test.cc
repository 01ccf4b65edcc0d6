#include "compiler/driver/verify/divergence.h"

#include <string_view>
#include <utility>
#include <vector>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/workload_size.h"
#include "compiler/graph/text/parser.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/ops.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::driver {
namespace {

absl::StatusOr<Module> Parse(std::string_view function) {
  return ParseModule(absl::StrCat("#[version = \"0.0.5\"]\n", function), ops::CheckCall, {});
}

std::vector<Array> RandomInputs(const Module& module) {
  Random random(1);
  std::vector<Array> inputs;
  for (const Binding& parameter : module.main().parameters()) {
    inputs.push_back(RandomArray(parameter.type.dtype(), parameter.type.shape(), random));
  }
  return inputs;
}

// Claims a record for one workload, with a trace that the runner below can recognise.
class OneRecord final : public ScheduleSource {
 public:
  explicit OneRecord(const Workload* recorded) : recorded_(recorded) {}

  absl::StatusOr<ChosenSchedule> Choose(const Workload& workload, const Target&) const override {
    if (&workload != recorded_) return ChosenSchedule();
    return ChosenSchedule{.trace = {.decisions = {{.name = "planted"}}},
                          .origin = ScheduleOrigin::kRecord};
  }

 private:
  const Workload* recorded_;
};

TEST(DivergenceTest, BlamesExactlyThePlantedKernel) {
  // Two kernels write interleaved parts of the concatenation.
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(R"(
      def @main(%x: Tensor[(5, 7), float32], %a: Tensor[(3, 7), float32],
                %b: Tensor[(6, 5), float32], %c: Tensor[(4, 9), float32],
                %y: Tensor[(5, 5), float32]) {
        nn.dense(concatenate((nn.relu(nn.dense(%x, %a)), nn.dense(%y, %b)), axis=1), %c)
      })"));
  const std::vector<Array> inputs = RandomInputs(module);
  ASSERT_OK_AND_ASSIGN(const Network network, BuildNetwork(module));
  const passes::KernelGraph& graph = network.graph;
  ASSERT_GE(graph.calls.size(), 3);
  ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget("host", 1));
  ASSERT_OK_AND_ASSIGN(HostExecutor executor, HostExecutor::Create(target));
  ASSERT_OK_AND_ASSIGN(Reference reference, Reference::Create());
  const auto run = [&](const Workload& workload, const schedule::Trace& trace,
                       std::span<const Array> in) {
    absl::StatusOr<std::vector<Array>> out = executor.Run(workload, trace, in);
    if (out.ok() && !trace.decisions.empty()) out->front().SetFloat(0, 100);
    return out;
  };
  const auto find = [&](const Workload* planted) {
    return FindDivergence(graph, inputs, target, OneRecord(planted), run, reference);
  };

  ASSERT_OK_AND_ASSIGN(std::optional<Divergence> found, find(nullptr));
  EXPECT_FALSE(found.has_value());
  Divergence last;
  for (int call = 0; call < std::ssize(graph.calls); ++call) {
    ASSERT_OK_AND_ASSIGN(found, find(&graph.workloads[graph.calls[call].workload]));
    ASSERT_TRUE(found.has_value());
    last = found.value_or(Divergence());
    EXPECT_EQ(last.call, call);
    EXPECT_EQ(last.schedule.origin, ScheduleOrigin::kRecord);
    EXPECT_EQ(last.actual.at(0).GetFloat(0), 100);
  }
  // The last kernel was given what the earlier ones really computed.
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, interpreter::Interpret(module, inputs));
  EXPECT_EQ(DescribeMismatch(last.expected.at(0).Reshaped({5, 4}), outputs.at(0)), "");
}

TEST(ReferenceTest, CompilesOnlyWhatIsLarge) {
  for (const auto& [rows, compiles] : {std::pair(2, false), {110, true}}) {
    ASSERT_OK_AND_ASSIGN(
        const Module module,
        Parse(absl::StrCat("def @main(%x: Tensor[(", rows, ", 100), float32], ",
                           "%w: Tensor[(100, 100), float32]) {", "nn.relu(nn.dense(%x, %w)) }")));
    const std::vector<Array> inputs = RandomInputs(module);
    ASSERT_OK_AND_ASSIGN(Reference reference, Reference::Create());
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, reference.Run(module, inputs));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected, interpreter::Interpret(module, inputs));
    EXPECT_EQ(DescribeMismatch(actual.at(0), expected.at(0)), "");
    EXPECT_EQ(reference.used_compiled_code(), compiles);
  }
}

TEST(WorkloadSizeTest, AGatherCountsOnlyTheRowsThatItReads) {
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(R"(
      def @main(%table: Tensor[(1000, 8), float32], %rows: Tensor[(3), int64]) {
        take(%table, %rows, axis=0)
      })"));
  ASSERT_OK_AND_ASSIGN(const Network network, BuildNetwork(module));
  ASSERT_EQ(network.graph.workloads.size(), 1);
  EXPECT_EQ(CountBytes(network.graph.workloads[0]), 2 * 3 * 8 * 4 + 3 * 8);
}

}  // namespace
}  // namespace hone::driver
