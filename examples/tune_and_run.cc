// Tunes a model, checks the library and times it, with hone as a C++ library.
// Usage: tune_and_run MODEL OUT.so
#include <iostream>
#include <string>
#include <string_view>

#include "api/program.h"
#include "api/run.h"
#include "api/tune.h"
#include "api/verify.h"
#include "support/status.h"

namespace {

class Warnings final : public hone::api::Listener {
 public:
  void Warn(std::string_view message) override { std::cerr << message << "\n"; }
};

absl::Status TuneAndRun(const std::string& model, const std::string& library) {
  Warnings warnings;
  hone::api::TuneOptions tune;
  tune.model = model;
  tune.output = library;
  tune.trials = 20;
  tune.listener = &warnings;
  HONE_ASSIGN_OR_RETURN(const hone::api::TuneResult tuned, hone::api::Tune(tune));
  std::cout << tuned.summary.trials << " trials\n";

  hone::api::VerifyOptions verify;
  verify.model = library;
  verify.source = model;
  HONE_ASSIGN_OR_RETURN(const hone::api::VerifyResult verified, hone::api::Verify(verify));
  if (!verified.Matches()) return absl::DataLossError("the library is wrong");

  hone::api::RunOptions run;
  run.model = library;
  run.repeat = 100;
  HONE_ASSIGN_OR_RETURN(const hone::api::RunResult ran, hone::api::Run(run));
  std::cout << ran.outputs[0].name << " starts with " << ran.outputs[0].array.GetFloat(0)
            << ", after " << ran.latency->median_seconds * 1e3 << " ms\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  hone::api::StartProgram(argc, argv);
  const absl::Status status = argc == 3
                                  ? TuneAndRun(argv[1], argv[2])
                                  : absl::InvalidArgumentError("usage: tune_and_run MODEL OUT.so");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
