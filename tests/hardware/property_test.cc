// Random graphs under random schedules, against the interpreter.
#include <array>
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "compiler/codegen/c/outside_programs.h"
#include "compiler/interpreter/interpreter.h"
#include "hardware/timing.h"
#include "hardware/tools.h"
#include "support/files.h"
#include "support/temporary_folder.h"
#include "support/testing.h"
#include "tests/hardware/random_graph.h"

namespace hone::hardware {
namespace {

constexpr int kInferences = 3;

Schedule RandomSchedule(const Dataflow& dataflow, Random& random) {
  Schedule schedule = {.luts_for_block = random.Pick(std::array{0, 30, 1000})};
  for (const Unit& unit : dataflow.units) {
    schedule.units.push_back({random.Pick(UnrollOptions(unit, 24)),
                              random.Pick(std::array{1, 2, 3, 12, 12}), 1 + random.Below(4),
                              random.Chance(0.6)});
  }
  return schedule;
}

class RandomDesigns : public ::testing::Test {
 protected:
  struct Case {
    std::string label;
    Dataflow dataflow;
    Design design = {};
    std::vector<Inference> expected = {};
  };

  void SetUp() override {
    const char* tools = std::getenv("HARDWARE_PATH");
    ASSERT_NE(tools, nullptr);
    ASSERT_OK_AND_ASSIGN(const FileContents file, ReadFile(tools));
    setenv("PATH", std::string(file.bytes.substr(0, file.bytes.find('\n'))).c_str(), 1);
  }

  // $HARDWARE_CASES takes the place of `count`.
  void Draw(int first_seed, int count) {
    if (const char* text = std::getenv("HARDWARE_CASES"))
      ASSERT_TRUE(absl::SimpleAtoi(text, &count));
    for (int seed = first_seed; seed < first_seed + count; ++seed) {
      Random random(seed);
      const auto [text, module] = DrawGraph(random);
      SCOPED_TRACE(text);
      ASSERT_OK_AND_ASSIGN(const driver::Network network,
                           driver::BuildNetwork(module, {}, {}, /*saves_memory=*/true));
      ASSERT_OK_AND_ASSIGN(Dataflow dataflow, PlanDataflow(network));
      Case& drawn = cases_.emplace_back("", std::move(dataflow));
      const std::string trace = ToString(RandomSchedule(drawn.dataflow, random));
      ASSERT_OK_AND_ASSIGN(const Schedule schedule, ParseSchedule(trace, drawn.dataflow));
      drawn.label = absl::StrCat("seed ", seed, "\n", text, ToString(drawn.dataflow), trace);
      drawn.design = BuildDesign(drawn.dataflow, schedule);
      Trial& trial = trials_.emplace_back(&drawn.design, std::vector<Inference>(kInferences));
      for (Inference& inputs : trial.inputs) {
        for (const passes::Port& port : network.graph.inputs)
          inputs.push_back(RandomIntegers(port.type, port.shape.values(), random));
        ASSERT_OK_AND_ASSIGN(drawn.expected.emplace_back(), interpreter::Interpret(module, inputs));
      }
    }
  }

  void Check(Simulator simulator) {
    ASSERT_OK_AND_ASSIGN(const auto runs, Simulate(trials_, {{0, 50}}, simulator));
    for (size_t i = 0; i < cases_.size(); ++i) {
      const Case& drawn = cases_[i];
      SCOPED_TRACE(drawn.label);
      EXPECT_TRUE(runs[0][i].outputs == drawn.expected) << "back to back";
      EXPECT_TRUE(runs[1][i].outputs == drawn.expected) << "with stalls";
      EXPECT_EQ(runs[0][i].finishes,
                PredictFinishes(drawn.dataflow, drawn.design.circuits, kInferences));
      stalled_ += runs[1][i].finishes.back() > runs[0][i].finishes.back() ? 1 : 0;
    }
    EXPECT_GT(stalled_, std::ssize(cases_) / 2);
  }

  std::deque<Case> cases_;
  std::vector<Trial> trials_;
  int stalled_ = 0;
};

TEST_F(RandomDesigns, AreRightAndOnTimeInVerilator) {
  ASSERT_NO_FATAL_FAILURE(Draw(0, 40));
  Check(Simulator::kVerilator);
}

// It has four values, and so shows any use of what was never written.
TEST_F(RandomDesigns, AreRightAndOnTimeInIcarus) {
  ASSERT_NO_FATAL_FAILURE(Draw(1000, 30));
  Check(Simulator::kIcarus);
}

TEST_F(RandomDesigns, KeepTheirInterval) {
  ASSERT_NO_FATAL_FAILURE(Draw(2000, 100));
  int faster = 0;
  for (const Case& drawn : cases_) {
    const Shape finishes = PredictFinishes(drawn.dataflow, drawn.design.circuits, 200);
    const auto interval = static_cast<double>(drawn.design.interval);
    const double predicted = static_cast<double>(finishes[199] - finishes[99]) / 100;
    EXPECT_LE(predicted, 1.02 * interval) << drawn.label;
    faster += predicted < 0.98 * interval ? 1 : 0;
  }
  // The slowest unit may be one that no output depends on.
  EXPECT_LE(faster, std::ssize(cases_) / 20);
}

TEST_F(RandomDesigns, MapToNoMoreSlicesAndBlocksThanEstimated) {
  ASSERT_NO_FATAL_FAILURE(Draw(3000, 2));
  for (const Case& drawn : cases_) {
    SCOPED_TRACE(drawn.label);
    ASSERT_OK_AND_ASSIGN(const Resources cells, Synthesize(drawn.design));
    EXPECT_LE(cells.dsp, drawn.design.estimate.dsp);
    EXPECT_LE(cells.bram, drawn.design.estimate.bram);
    EXPECT_GT(cells.lut, 0);
  }
}

TEST_F(RandomDesigns, PassTheLinter) {
  ASSERT_NO_FATAL_FAILURE(Draw(0, 40));
  ASSERT_OK_AND_ASSIGN(const std::string verilator, FindTool("verilator"));
  for (const Case& drawn : cases_) {
    ASSERT_OK_AND_ASSIGN(const TemporaryFolder folder, TemporaryFolder::Create());
    ASSERT_OK(WriteFiles(folder.path(), WriteDesign(drawn.design, "linted")));
    ASSERT_OK(codegen::RunProgram(folder.path(), {verilator, "--lint-only", "-Wall", "-y",
                                                  folder.path(), folder.path() + "/hone_linted.v"}))
        << drawn.label;
  }
}

}  // namespace
}  // namespace hone::hardware
