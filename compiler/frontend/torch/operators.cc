#include "compiler/frontend/torch/operators.h"

#include <array>
#include <ranges>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace hone::frontend::torch {
namespace {

struct AtenFamily {
  std::string_view title;
  std::vector<AtenOperator> (*operators)();
};

constexpr auto kAtenFamilies = std::to_array<AtenFamily>({
    {"Arithmetic and logic", Arithmetic},
    {"Activations", Activations},
    {"Sizes and assertions", Numbers},
    {"New tensors", Creation},
    {"Views", Views},
    {"Movement", Movement},
    {"Indexing", Indexing},
    {"Reductions", Reductions},
    {"Sorting and searching", Ordering},
    {"Normalisations", Normalizations},
    {"Products", Products},
    {"Attention", Attention},
    {"Convolutions", Convolutions},
    {"Pools", Pools},
    {"Resizing and sampling", Resampling},
    {"Recurrent layers", Recurrent},
    {"Losses", Losses},
    {"Complex numbers", ComplexNumbers},
});

// These change no element, or the result's declared type shows what they do.
constexpr std::string_view kIgnoredParameters =
    "dtype layout device pin_memory memory_format non_blocking cudnn_enable cudnn_enabled out";

using AtenTable = absl::flat_hash_map<std::pair<std::string_view, bool>, AtenOperator>;

AtenTable MakeAtenTable() {
  AtenTable table;
  for (const AtenFamily& family : kAtenFamilies) {
    for (const AtenOperator& op : family.operators()) {
      for (const std::string_view name : absl::StrSplit(op.names, ' '))
        table.emplace(std::pair(name, op.kind == AtenOperator::Kind::kComplex), op);
    }
  }
  return table;
}

bool Lists(std::string_view words, std::string_view word) {
  return absl::c_linear_search(absl::StrSplit(words, ' '), word);
}

}  // namespace

const AtenOperator* FindAtenOperator(std::string_view name, bool is_complex) {
  static const absl::NoDestructor kTable(MakeAtenTable());
  for (const bool takes_complex : {is_complex, !is_complex}) {
    if (const auto found = kTable->find(std::pair(name, takes_complex)); found != kTable->end())
      return &found->second;
  }
  return nullptr;
}

void CheckParameters(const AtenOperator& op, const Node& node) {
  for (const auto& [name, argument] : node.arguments | std::views::drop(1)) {
    RefuseIf(argument.kind != Argument::Kind::kNone && !Lists(op.parameters, name) &&
                 !Lists(kIgnoredParameters, name),
             "the argument '", name, "'");
  }
}

std::string AtenOperatorTable() {
  std::string table;
  for (const AtenFamily& family : kAtenFamilies) {
    std::set<std::string_view> names;
    for (const AtenOperator& op : family.operators())
      names.merge(std::set<std::string_view>(absl::StrSplit(op.names, ' ')));
    absl::StrAppend(&table, "| ", family.title, " | `", absl::StrJoin(names, " "), "` |\n");
  }
  return table;
}

}  // namespace hone::frontend::torch
