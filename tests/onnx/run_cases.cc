// Runs folders of ONNX test cases, and prints a line for each.
// Usage: run_cases [--open-sizes] [--in-norm] FOLDER...
#include <algorithm>
#include <array>
#include <iostream>
#include <span>
#include <string>

#include "tests/onnx/cases.h"

int main(int argc, char** argv) {
  constexpr std::array kKinds = {"passed", "specialised", "refused", "FAILED"};
  hone::CaseOptions options;
  bool failed = false;
  for (const std::string folder : std::span(argv + 1, argc - 1)) {
    if (folder == "--open-sizes" || folder == "--in-norm") {
      (folder == "--in-norm" ? options.in_norm : options.open_sizes) = true;
      continue;
    }
    hone::CaseOutcome outcome = hone::RunOnnxCase(folder, options);
    std::ranges::replace(outcome.message, '\n', ' ');
    std::cout << kKinds[static_cast<int>(outcome.kind)] << '\t'
              << (outcome.is_plain ? "plain" : "other") << '\t' << folder << '\t' << outcome.message
              << '\n'
              << std::flush;
    failed = failed || outcome.kind == hone::CaseOutcome::Kind::kFailed;
  }
  return failed ? 1 : 0;
}
