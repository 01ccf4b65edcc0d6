// A network must give the same bits when each task runs as early as its waits allow.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "host/loaded_model.h"
#include "models/zoo.h"
#include "runtime/pool.h"
#include "runtime/processor.h"
#include "support/status.h"
#include "support/testing.h"

namespace hone {
namespace {

using runtime::TaskRange;

// The rules' own tiles, in tasks that are drawn at random.
class RandomTasks final : public driver::ScheduleSource {
 public:
  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override {
    const schedule::Trace plain = schedule::QuickSchedule(workload, target);
    schedule::Choices choices = schedule::ChoicesOf(plain);
    Random random(ToString(workload).size() + target.threads);
    std::erase_if(choices, [&](const auto& choice) {
      return (schedule::ShapesTasks(choice.first) || schedule::ConcernsNeighbours(choice.first)) &&
             random.Chance(0.4);
    });
    HONE_ASSIGN_OR_RETURN(const schedule::Trace trace,
                          schedule::DeriveSchedule(workload, target, choices, &random));
    return driver::ChosenSchedule{schedule::Lower(workload, trace).ok() ? trace : plain};
  }
};

// On one thread. A phase's tasks run only once a task of the next needs them, or that phase is
// over.
struct HastyPool : HonePool {
  std::vector<std::vector<TaskRange>> waits;  // By phase.
  size_t parity = 0;                          // Of the phases that are put off.
  bool ignores_waits = false;

  HastyPool()
      : HonePool{runtime::kPoolVersion, 1,
                 [](HonePool* pool, const runtime::Job& job) {
                   static_cast<HastyPool*>(pool)->Run(job);
                 },
                 [](HonePool* /*pool*/) {}} {}

  void Run(const runtime::Job& job) const {
    const runtime::KernelFloatMode mode;
    std::vector<std::vector<bool>> has_run;
    for (size_t i = 0; i < job.phase_count; ++i) has_run.emplace_back(job.phases[i].tasks);
    const auto run = [&](size_t index, int64_t begin, int64_t end) {
      const runtime::Phase& phase = job.phases[index];
      for (int64_t task = begin; task < end; ++task) {
        if (!has_run[index][task])
          phase.function(phase.arguments, phase.symbols, job.scratch, task);
        has_run[index][task] = true;
      }
    };
    for (size_t i = 0; i < job.phase_count; ++i) {
      for (int64_t task = 0;
           i % 2 == parity && i + 1 < waits.size() && task < std::ssize(waits[i + 1]); ++task) {
        if (!ignores_waits) run(i, waits[i + 1][task].begin, waits[i + 1][task].end);
        run(i + 1, task, task + 1);
      }
      run(i, 0, job.phases[i].tasks);
    }
  }
};

class TaskWaitsTest : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  // On a real pool if `pool` is null.
  absl::StatusOr<std::vector<std::byte>> Run(const std::shared_ptr<HonePool>& pool,
                                             int threads = 1) {
    HONE_ASSIGN_OR_RETURN(host::LoadedModel model, host::LoadedModel::Load(path_, threads, pool));
    Random random(1);
    std::vector<Array> inputs;
    for (const host::TensorDescription& input : model.description().inputs) {
      inputs.push_back(RandomArray(*codegen::FromApiType(input.type), input.shape, random));
      HONE_RETURN_IF_ERROR(model.SetInput(input, inputs.back().data()));
    }
    HONE_RETURN_IF_ERROR(model.Run());
    return std::vector(model.Output(0).begin(), model.Output(0).end());
  }

  std::string path_ = testing::TempDir() + "waits.so";
};

TEST_P(TaskWaitsTest, NoOrderThatTheyAllowChangesTheResult) {
  const auto [name, threads] = GetParam();
  ASSERT_OK_AND_ASSIGN(Module module, models::BuildZooModel(name));
  ASSERT_OK_AND_ASSIGN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget("", threads));
  ASSERT_OK_AND_ASSIGN(const codegen::ModelImage image,
                       driver::CompileImage(network.graph, network.names, target, RandomTasks()));
  ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(path_));
  ASSERT_OK(codegen::WriteModel(image, file));
  ASSERT_OK(file.Commit());
  ASSERT_OK_AND_ASSIGN(const std::vector<std::byte> in_order, Run(nullptr));

  EXPECT_TRUE(Run(nullptr, threads).value() == in_order);
  const auto pool = std::make_shared<HastyPool>();
  for (const codegen::ModelStep& step : image.steps)
    pool->waits.insert(pool->waits.end(), step.waits.begin(), step.waits.end());
  bool order_matters = false;
  for (const size_t parity : {0, 1}) {
    pool->parity = parity;
    pool->ignores_waits = false;
    EXPECT_TRUE(Run(pool).value() == in_order) << parity;
    pool->ignores_waits = true;
    order_matters |= Run(pool).value() != in_order;
  }
  EXPECT_TRUE(order_matters) << "no phase overlaps another, so the test shows nothing";
}

INSTANTIATE_TEST_SUITE_P(Networks, TaskWaitsTest,
                         testing::Combine(testing::Values("tiny-bert", "resnet18", "mobilenetv2"),
                                          testing::Values(16, 64)));

}  // namespace
}  // namespace hone
