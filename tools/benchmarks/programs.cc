// How the time for long lists and long functions grows with their length.
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/graph/parser.h"
#include "compiler/ops/ops.h"
#include "support/status.h"
#include "tools/benchmarks/groups.h"

namespace hone {
namespace {

absl::StatusOr<LoadedModel> Load(const Workbench& workbench, std::string_view text) {
  HONE_ASSIGN_OR_RETURN(Module module, ParseModule(text, CheckCall));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(std::move(module)));
  return workbench.Load(network);
}

// Builds a list, maps it and counts it, in compiled code.
absl::Status RunList(const Workbench& workbench, int32_t length, benchmark::State& state) {
  HONE_ASSIGN_OR_RETURN(LoadedModel model, Load(workbench, R"(
      def @down(%n: int, %list: List[int]) -> List[int] {
        if (%n == 0) { %list } else { @down(%n - 1, Cons(%n, %list)) }
      }
      def @main(%n: int) { @length(@map(fn (%x: int) { %x + 1 }, @down(%n, Nil))) })"));
  absl::Status status = model.SetInput(model.description().inputs[0], &length);
  for ([[maybe_unused]] const auto iteration : state) status.Update(model.Run());
  state.SetItemsProcessed(state.iterations() * length);
  return status;
}

// From the text of a chain of operators to its loaded library.
absl::Status CompileChain(const Workbench& workbench, int bindings, benchmark::State& state) {
  std::string text = "def @main(%x: Tensor[(4), float32], %y: Tensor[(4), float32]) {";
  for (int i = 0; i < bindings; ++i)
    text += i % 2 == 0 ? "let %x = %x + %y;\n" : "let %x = abs(%x);\n";
  text += "%x }";
  absl::Status status;
  for ([[maybe_unused]] const auto iteration : state) status.Update(Load(workbench, text).status());
  state.SetItemsProcessed(state.iterations() * bindings);
  return status;
}

}  // namespace

void AddProgramBenchmarks(Workbench& workbench) {
  for (const int count : {1'000, 10'000, 100'000}) {
    workbench.Add(absl::StrCat("program/list/", 10 * count), benchmark::kMillisecond,
                  [&workbench, count](benchmark::State& state) {
                    return RunList(workbench, 10 * count, state);
                  });
    workbench.Add(absl::StrCat("program/bindings/", count), benchmark::kMillisecond,
                  [&workbench, count](benchmark::State& state) {
                    return CompileChain(workbench, count, state);
                  });
  }
}

}  // namespace hone
