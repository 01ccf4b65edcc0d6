// Simulates a model on more cores than this machine has. See docs/many-cores.md.
#include <CLI/CLI.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/frontend/load_model.h"
#include "support/status.h"
#include "tools/replay/timed_build.h"

namespace hone::replay {
namespace {

absl::Status Replay(const std::string& model, std::vector<int> cores, int rounds) {
  HONE_ASSIGN_OR_RETURN(Module module, frontend::LoadModel(model));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  std::erase(cores, 1);
  cores.insert(cores.begin(), 1);
  std::vector<TimedBuild> builds;
  for (const int count : cores) {
    HONE_ASSIGN_OR_RETURN(const Target target, codegen::ResolveTarget("host", count));
    HONE_ASSIGN_OR_RETURN(TimedBuild build, TimedBuild::Create(network, target));
    builds.push_back(std::move(build));
  }
  for (int round = 0; round < rounds; ++round) {
    for (TimedBuild& build : builds) HONE_RETURN_IF_ERROR(build.TimeOnce());
  }
  absl::PrintF(
      "| Cores | Simulated ms | Efficiency | With barriers alone | Busy | Measured ms |\n"
      "|--:|--:|--:|--:|--:|--:|\n");
  for (size_t i = 0; i < builds.size(); ++i) {
    const double seconds = builds[i].ReplayedSeconds();
    const double ideal = builds[0].ReplayedSeconds() / cores[i];
    const std::optional<double> measured = builds[i].MeasuredSeconds();
    absl::PrintF(
        "| %d | %.2f | %.0f%% | %.0f%% | %.0f%% | %s |\n", cores[i], 1e3 * seconds,
        100 * ideal / seconds, 100 * ideal / builds[i].ReplayedSeconds(/*with_barriers=*/true),
        100 * builds[i].BusyShare(), measured ? absl::StrFormat("%.2f", 1e3 * *measured) : "");
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app("Times a model's tasks here, and replays them through a model of many cores");
  std::string model;
  std::vector<int> cores = {2, 16};
  int rounds = 7;
  app.add_option("MODEL", model, "With fixed sizes")->required();
  app.add_option("--cores", cores, "Beside 1")->capture_default_str();
  app.add_option("--rounds", rounds)->check(CLI::Range(1, 999))->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  const absl::Status status = Replay(model, cores, rounds);
  if (!status.ok()) absl::FPrintF(stderr, "replay: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace hone::replay

int main(int argc, char** argv) { return hone::replay::Main(argc, argv); }
