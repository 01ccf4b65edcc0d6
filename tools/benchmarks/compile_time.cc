// From a loaded module to a library's bytes, without tuning records.
#include <string_view>

#include "absl/strings/str_cat.h"
#include "models/zoo.h"
#include "support/files.h"
#include "support/status.h"
#include "tools/benchmarks/groups.h"

namespace hone {
namespace {

absl::Status Compile(const Workbench& workbench, const Module& module) {
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(module));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(workbench.folder + "/compiled.so"));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> no_records,
                        OpenDatabase(workbench.folder + "/empty.db", DatabaseAccess::kWrite));
  return workbench.Compile(network, *no_records, file);
}

}  // namespace

void AddCompileTimeBenchmarks(Workbench& workbench) {
  for (const std::string_view name : {"resnet18", "mobilenetv2", "minilm"}) {
    workbench.Add(absl::StrCat("compile/", name), benchmark::kMillisecond,
                  [&workbench, name](benchmark::State& state) -> absl::Status {
                    HONE_ASSIGN_OR_RETURN(const Module module, BuildZooModel(name));
                    absl::Status status;
                    for ([[maybe_unused]] const auto iteration : state) {
                      status.Update(Compile(workbench, module));
                    }
                    return status;
                  });
  }
}

}  // namespace hone
