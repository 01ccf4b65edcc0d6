// AArch64 code, run by a real agent under QEMU. Its timings mean nothing.
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/sandbox.h"
#include "tests/test_agent.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Aarch64Test : public Sandbox {
 protected:
  std::unique_ptr<TestAgent> Agent() {
    return std::make_unique<TestAgent>(
        std::vector<std::string>{Runfile("external/emulator/emulate"),
                                 Runfile("rpc/agent/hone-agent-aarch64"), "--cache-folder", "."});
  }

  void ExpectRightAnswer(const std::string& model, const TestAgent& agent) {
    const std::vector<frontend::NamedArray> inputs = RandomParameters(model, 1);
    WriteArrays("in.npz", inputs);
    const json run =
        Report({"run", model, "-i", "in.npz", "-o", "out.npz", "--device", agent.url()});
    EXPECT_EQ(run["emulated"], true);
    ExpectInterpretersResult(model, inputs, "out.npz");
  }
};

TEST_F(Aarch64Test, TunesANetworkAndRunsItCorrectly) {
  const auto agent = Agent();
  const Finished finished = Hone(
      {"tune", "cnn.relay", "--trials", "18", "-o", "m.so", "--json", "--device", agent->url()});
  ASSERT_THAT(finished, Succeeds());
  EXPECT_THAT(finished.err, HasSubstr("emulated"));
  const json tuned = json::parse(finished.out);
  EXPECT_EQ(tuned["target"], "aarch64-emulated");
  EXPECT_EQ(tuned["trials"], 18);
  EXPECT_EQ(tuned["failures"], json::object());
  ExpectRightAnswer("cnn.relay", *agent);

  // Neither its timings nor its records pass for a real processor's.
  ExpectRefusal({"bench", "cnn.relay", "--device", agent->url()}, {"emulated"});
  EXPECT_EQ(Report({"compile", "cnn.relay", "--target", "aarch64", "-o", "m.so"})["from_related"],
            0);
  ExpectRefusal({"run", "m.so"}, {"AArch64", "--device"});
  ExpectRefusal({"tune", "cnn.relay", "--target", "cortex-a76"}, {"AArch64", "--device"});
  ExpectRefusal({"run", "cnn.relay", "--target", "x86-64-v3", "--device", agent->url()}, {"lacks"});
}

TEST_F(Aarch64Test, OtherOperatorsAndTypesAreRight) {
  const auto agent = Agent();
  ExpectRightAnswer("attention.relay", *agent);
  Write("types.relay", R"(def @main(%x: Tensor[(5, 37), float32], %n: Tensor[(5, 37), int8]) {
    %half = cast(cast(%x, dtype="float16"), dtype="float32");
    %brain = cast(cast(%x, dtype="bfloat16"), dtype="float32");
    (%half, %brain, erf(%x), tanh(%x), floor(multiply(%x, 9f)), maximum(%n, negative(%n)),
     cast(multiply(%x, 1e10f), dtype="int32"), argmax(%x, axis=[1]))
  })");
  ExpectRightAnswer("types.relay", *agent);
  for (const char* network : {"zoo:tiny-cnn", "zoo:tiny-bert"}) {
    EXPECT_THAT(Hone({"verify", network, "--device", agent->url()}), Succeeds());
  }
}

TEST_F(Aarch64Test, BytesAreSummedExactlyBySdot) {
  const auto agent = Agent();
  Write("bytes.relay", R"(def @main(%x: Tensor[(9, 70), float32], %y: Tensor[(21, 70), float32]) {
    %u = cast(%x * 200f + 128f, dtype="uint8");
    (nn.dense(%u, cast(%y * 200f, dtype="int8"), out_dtype="int32"),
     nn.dense(%u, cast(%y * 256f, dtype="uint8"), out_dtype="int32"))
  })");
  const Finished listing =
      Hone({"compile", "bytes.relay", "--emit", "asm", "--device", agent->url()});
  EXPECT_THAT(listing.out, AllOf(HasSubstr("sdot"), HasSubstr("udot")));
  ExpectRightAnswer("bytes.relay", *agent);
}

TEST_F(Aarch64Test, AProductsInnerLoopIsFmlaWithoutSpills) {
  // An odd number of steps rules out Strassen's algorithm, whose other loops do multiply.
  Write("m.relay",
        "def @main(%x: Tensor[(120, 385), float32], %w: Tensor[(384, 385), float32]) {"
        "  nn.dense(%x, %w) }");
  for (const char* target : {"aarch64", "cortex-a53", "cortex-a76", "neoverse-v1"}) {
    const Finished listing = Hone({"compile", "m.relay", "--random-params", "--target", target,
                                   "--threads", "4", "--emit", "asm"});
    ASSERT_THAT(listing, Succeeds());
    int loops = 0;
    for (const std::string_view block : absl::StrSplit(listing.out, "\n.LBB")) {
      // A block that branches to its own start is an inner loop.
      const size_t branch =
          block.find(absl::StrCat(".LBB", block.substr(0, block.find(':')), "\n"));
      const std::string_view loop = block.substr(0, branch);
      if (branch == std::string_view::npos || !absl::StrContains(loop, "fmla")) continue;
      ++loops;
      EXPECT_FALSE(absl::StrContains(loop, "[sp") || absl::StrContains(loop, "fmul")) << loop;
    }
    EXPECT_GT(loops, 0) << listing.out;
  }
}

}  // namespace
}  // namespace hone
