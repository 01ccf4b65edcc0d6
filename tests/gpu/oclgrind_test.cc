// PoCL runs a block's threads in order, which hides races. Oclgrind reports them, and any use of
// an uninitialised value or of memory out of bounds. $OCLGRIND_CASES asks for more schedules.
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "support/testing.h"
#include "tests/gpu/opencl_runner.h"
#include "tests/gpu/random_cases.h"

namespace hone {
namespace {

// What Oclgrind has to say of a run.
std::string Complaints(const GpuCase& drawn, const SourceEdit& edit = {}) {
  for (const char* name : {"OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES",
                           "OCLGRIND_UNINITIALIZED", "OCLGRIND_CHECK_API"})
    setenv(name, "1", 1);
  setenv("OCLGRIND_LOCAL_MEM_SIZE", "131072", 1);
  // Oclgrind 21.10 silently misreads what its own optimiser writes.
  setenv("OCLGRIND_BUILD_OPTIONS", "-O0 -fno-caret-diagnostics", 1);
  testing::internal::CaptureStderr();
  const absl::StatusOr<std::vector<Array>> outputs =
      RunOnOpenCl(drawn.example, drawn.trace, drawn.target, edit);
  return testing::internal::GetCapturedStderr() +
         (outputs.ok() ? CompareWithInterpreter(drawn, *outputs) : outputs.status().ToString());
}

class UnderOclgrind : public testing::TestWithParam<int> {};

TEST_P(UnderOclgrind, AScheduleIsClean) {
  // It is an interpreter.
  constexpr double kMostFlops = 1e5;
  constexpr int kFarAhead = 9600;  // To a case of the same kind.
  GpuCase drawn = RandomGpuCase(GetParam());
  for (int number = GetParam();
       CountFlops(drawn.example.workload, drawn.example.symbols) > kMostFlops;)
    drawn = RandomGpuCase(number += kFarAhead);
  EXPECT_EQ(Complaints(drawn).substr(0, 3000), "") << drawn.Describe();
}

int CountCases() {
  const char* asked = std::getenv("OCLGRIND_CASES");
  return asked == nullptr ? 48 : std::stoi(asked);
}

INSTANTIATE_TEST_SUITE_P(Seeds, UnderOclgrind, testing::Range(0, CountCases()));

TEST(OclgrindTest, CatchesABarrierThatIsRemoved) {
  GpuCase product = RandomGpuCase(1);
  product.trace =
      *schedule::ParseTrace("hone-trace 1\nfuse 2\nlaunch 32 1\ntile 2 8 1 1 8 1 0 0\n");
  EXPECT_EQ(Complaints(product), "");
  // The second of each slice, after which the next slice may overwrite it.
  EXPECT_TRUE(absl::StrContains(Complaints(product, {"BARRIER;\n  }", "}"}), "data race"));
}

}  // namespace
}  // namespace hone
