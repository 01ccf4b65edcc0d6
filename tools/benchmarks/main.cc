// Microbenchmarks of generated kernels, the thread pool and the compiler. See docs/benchmarks.md.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/worker/worker_main.h"
#include "support/status.h"
#include "tools/benchmarks/groups.h"

namespace hone {
namespace {

constexpr std::string_view kFlags = "[--target=CPU] [--threads=N] [--tuning_seconds=N]";

void PrintHelp() {
  benchmark::PrintDefaultHelp();
  absl::PrintF("          %s\n", kFlags);
}

absl::StatusOr<Workbench> ReadFlags(std::span<char*> arguments) {
  std::string_view target;
  int threads = 0;
  int seconds = 0;
  for (const std::string_view argument : arguments) {
    std::string_view value = argument;
    const auto read_count = [&](std::string_view flag, int& count) {
      value = argument;
      return absl::ConsumePrefix(&value, flag) && absl::SimpleAtoi(value, &count) && count > 0;
    };
    if (absl::ConsumePrefix(&value, "--target=")) {
      target = value;
    } else if (!read_count("--threads=", threads) && !read_count("--tuning_seconds=", seconds)) {
      return InvalidError("'", argument, "' is not one of ", kFlags, "; see --help");
    }
  }
  Workbench workbench;
  workbench.tuning_seconds = seconds;
  HONE_ASSIGN_OR_RETURN(workbench.target, ResolveTarget(target, threads));
  HONE_RETURN_IF_ERROR(CheckHostCanRun(workbench.target));
  return workbench;
}

absl::Status RunBenchmarks(std::span<char*> arguments) {
  HONE_ASSIGN_OR_RETURN(Workbench workbench, ReadFlags(arguments));
  std::error_code ignored;
  workbench.folder = std::filesystem::temp_directory_path(ignored) / "hone-XXXXXX";
  if (mkdtemp(workbench.folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", workbench.folder));
  }
  benchmark::AddCustomContext("target", workbench.target.cpu);
  benchmark::AddCustomContext("threads", absl::StrCat(workbench.target.threads));
  benchmark::AddCustomContext("tuning_seconds", absl::StrCat(workbench.tuning_seconds));
  AddProductBenchmarks(workbench);
  AddConvolutionBenchmarks(workbench);
  AddThreadPoolBenchmarks(workbench);
  AddCompileTimeBenchmarks(workbench);
  AddProgramBenchmarks(workbench);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  std::filesystem::remove_all(workbench.folder, ignored);
  return workbench.failed ? absl::UnknownError("a benchmark failed") : absl::OkStatus();
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == hone::kWorkerArgument) return hone::RunWorker();
  benchmark::Initialize(&argc, argv, hone::PrintHelp);
  const absl::Status status = hone::RunBenchmarks({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "benchmarks: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
