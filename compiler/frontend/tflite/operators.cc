#include "compiler/frontend/tflite/operators.h"

#include <array>
#include <set>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/tflite/integers.h"

namespace hone::frontend::tflite {
namespace {

struct LiteFamily {
  std::string_view title;
  std::vector<LiteOperator> (*operators)();
};

constexpr auto kLiteFamilies = std::to_array<LiteFamily>({
    {"Layers", Layers},
    {"Arithmetic, logic and activations", Elementwise},
    {"Reductions and normalisations", Reductions},
    {"Shapes and movement", Movement},
    {"Indexing", Indexing},
    {"Images", Images},
    {"Sequences and signals", Sequences},
});

absl::flat_hash_map<std::string_view, LiteOperator> MakeLiteTable() {
  absl::flat_hash_map<std::string_view, LiteOperator> table;
  for (const LiteFamily& family : kLiteFamilies) {
    for (const LiteOperator& op : family.operators()) {
      for (const std::string_view name : absl::StrSplit(op.names, ' ')) table.emplace(name, op);
    }
  }
  return table;
}

// The operator is applied to every byte when compiling.
Term LookUpInTable(const LiteOperator& op, LiteCall& call) {
  constexpr int64_t kBytes = 256;
  const Term bytes = call.In(0);
  const int64_t lowest = Lowest(bytes->dtype()).int_value();
  call.SetInput(
      0, ToReals((Count(call, kBytes) + lowest).Cast(bytes->dtype()), call.input(0).scaling));
  return FromReals(op.convert(call).at(0), call.output())
      .Take(0, bytes.Cast(DType::kInt32) - lowest);
}

Results MoveEachPart(const LiteOperator& op, LiteCall& call) {
  std::vector<Results> parts;
  for (const int part : {0, 1}) {
    LiteCall own = call;
    for (int i = 0; i < call.input_count(); ++i) {
      if (call.Has(i) && call.input(i).is_complex)
        own.SetInput(i, call.In(i).At(RankOf(call.In(i)) - 1, part));
    }
    parts.emplace_back();
    for (const Term& result : op.convert(own)) parts.back().push_back(call.Of(result));
  }
  for (size_t i = 0; Term& real : parts[0]) real = Stack({real, parts[1].at(i++)}, RankOf(real));
  return parts[0];
}

Results ConvertByKind(const LiteOperator& op, LiteCall& call, bool avoids_floats) {
  using enum LiteOperator::Kind;
  if (op.kind == kOwn) return op.convert(call);
  if (op.kind == kMoves && call.output().is_complex) return MoveEachPart(op, call);
  if (op.kind == kTable && avoids_floats && IsPlainBytes(call.input(0)) &&
      IsPlainBytes(call.output()))
    return LookUpInTable(op, call);
  for (int i = 0; i < call.input_count(); ++i) {
    if (!call.Has(i)) continue;
    const TensorInfo& input = call.input(i);
    RefuseIf(input.is_complex, "complex numbers");
    // Indices and sizes may carry a scale that means nothing.
    if (!input.IsQuantized() || ByteWidth(Must(input.type)) > 2 || input.scaling.scales[0] == 0)
      continue;
    if (op.kind != kMoves || !call.output().IsQuantized()) {
      call.SetInput(i, call.Real(i));
    } else if (input.scaling.scales.size() == 1 && input.scaling != call.output().scaling) {
      call.SetInput(i, FromReals(call.Real(i), call.output()));
    }
  }
  return op.convert(call);
}

}  // namespace

const LiteOperator* FindLiteOperator(std::string_view name) {
  static const absl::NoDestructor kTable(MakeLiteTable());
  const auto found = kTable->find(name);
  return found == kTable->end() ? nullptr : &found->second;
}

Values Convert(const LiteOperator& op, LiteCall call, bool avoids_floats) {
  RefuseIf(call.options().FieldCount() > op.options, "an option that is newer than hone");
  const Results results = ConvertByKind(op, call, avoids_floats);
  Values outputs;
  Expect(std::ssize(results) >= call.output_count(), "it has too many outputs");
  for (int i = 0; const Term& result : results) {
    outputs.push_back(Must(i < call.output_count() ? FromReals(result, call.output(i)) : result));
    ++i;
  }
  return outputs;
}

std::string LiteOperatorTable() {
  std::string table;
  for (const LiteFamily& family : kLiteFamilies) {
    std::set<std::string_view> names;
    for (const LiteOperator& op : family.operators())
      names.merge(std::set<std::string_view>(absl::StrSplit(op.names, ' ')));
    absl::StrAppend(&table, "| ", family.title, " | `", absl::StrJoin(names, " "), "` |\n");
  }
  return table;
}

}  // namespace hone::frontend::tflite
