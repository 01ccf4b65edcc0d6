#include "compiler/frontend/onnx/operators.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/operator_page.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

struct Family {
  std::string_view title;
  std::vector<OnnxOperator> (*operators)();
};

constexpr auto kFamilies = std::to_array<Family>({
    {"Arithmetic, logic and casts", OnnxElementwise},
    {"Activations", OnnxActivations},
    {"Constants and sizes", OnnxConstants},
    {"Shapes", OnnxReshapes},
    {"Cutting and joining", OnnxMovement},
    {"Gathering and scattering", OnnxGathers},
    {"Selecting", OnnxSelections},
    {"Reductions", OnnxReductions},
    {"Normalisations", OnnxNormalizations},
    {"Products", OnnxProducts},
    {"Convolutions", OnnxConvolutions},
    {"Pools", OnnxPools},
    {"Resizing and sampling", OnnxResizes},
    {"Resizing and sampling", OnnxSampling},
    {"Attention", OnnxAttention},
    {"Recurrent layers", OnnxRecurrent},
    {"Recurrent layers", OnnxStateSpaces},
    {"Losses", OnnxLosses},
    {"Quantisation", OnnxQuantization},
    {"Quantisation", OnnxMicrosoftQuantization},
    {"Quantisation", OnnxPacking},
    {"Signals", OnnxSignals},
    {"Random numbers", OnnxRandom},
    {"Control flow", OnnxControlFlow},
    {"Sequences and optional values", OnnxSequences},
    {"ONNX Runtime's fusions", OnnxMicrosoftFusions},
    {"ONNX Runtime's fusions", OnnxMicrosoftAttention},
});

absl::flat_hash_map<std::string_view, OnnxOperator> MakeTable() {
  absl::flat_hash_map<std::string_view, OnnxOperator> table;
  for (const Family& family : kFamilies) {
    for (const OnnxOperator& op : family.operators()) table.emplace(op.name, op);
  }
  return table;
}

absl::Status CheckAttribute(const OnnxAttribute& attribute, const OnnxOperator& op) {
  const auto rule = std::ranges::find(op.attributes, attribute.name, &OnnxAttributeRule::name);
  if (rule == op.attributes.end()) return UnsupportedError("the attribute '", attribute.name, "'");
  if (attribute.value.index() != static_cast<size_t>(rule->kind)) {
    return InvalidError("its attribute '", attribute.name, "' is of the wrong type");
  }
  if (rule->choices.empty()) return absl::OkStatus();
  const auto* number = std::get_if<int64_t>(&attribute.value);
  const std::string value =
      number != nullptr ? absl::StrCat(*number) : std::get<std::string>(attribute.value);
  for (const std::string_view choice : absl::StrSplit(rule->choices, ' ')) {
    if (choice == value) return absl::OkStatus();
  }
  return UnsupportedError(attribute.name, "=", value);
}

absl::Status CheckInputs(const OnnxNode& node, const OnnxOperator& op) {
  auto count = static_cast<int>(node.inputs.size());
  // A later version of the operator may have more inputs, which a file then leaves blank.
  while (count > op.most_inputs && node.inputs[count - 1].empty()) --count;
  if (count > op.most_inputs) {
    return InvalidError("it has ", count, " inputs, but takes at most ", op.most_inputs);
  }
  const bool variadic = op.most_inputs == OnnxOperator::kAnyNumber;
  for (int i = 0; i < std::max(op.required_inputs, variadic && !op.takes_sequences ? count : 0);
       ++i) {
    if (i >= count || node.inputs[i].empty()) return InvalidError("it lacks input ", i);
  }
  return absl::OkStatus();
}

}  // namespace

ValueOr ConvertInFloat32(NodeWriter& node, ValueOr (*convert)(NodeWriter&)) {
  const DType type = node.input(0).dtype();
  if (!IsFloat(type) || ByteWidth(type) != 2) return convert(node);
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.HasInput(i) || node.input(i).dtype() != type) continue;
    HONE_ASSIGN_OR_RETURN(const TypedValue wide, node.In(i).Cast(DType::kFloat32));
    node.SetInput(i, wide);
  }
  const auto narrow = [&](const ValueOr& x) {
    return x.ok() && x->dtype() == DType::kFloat32 ? node.Cast(x, type) : x;
  };
  const ValueOr result = convert(node);
  if (!result.ok() || result->type.IsTensor()) return narrow(result);
  std::vector<ValueOr> fields;
  for (int i = 0; i < std::ssize(result->type.fields()); ++i)
    fields.push_back(narrow(node.Field(result, i)));
  return node.Tuple(fields);
}

std::string OnnxOperatorPage() {
  std::string page = absl::StrCat(
      "# ONNX operators\n\nhone imports these operators, with their meaning in each opset up to ",
      kNewestOpset,
      ". [Models](onnx.md#limits) has the\nlimits. `tools/bazel run "
      "//compiler/frontend:onnx_operator_page` prints this page."
      "\n\n| Family | Operators |\n|---|---|\n");
  std::set<std::string_view> names;
  for (size_t i = 0; i < kFamilies.size(); ++i) {
    for (const OnnxOperator& op : kFamilies[i].operators()) names.insert(op.name);
    if (i + 1 < kFamilies.size() && kFamilies[i + 1].title == kFamilies[i].title) continue;
    absl::StrAppend(&page, "| ", kFamilies[i].title, " | ", absl::StrJoin(names, ", "), " |\n");
    names.clear();
  }
  return page;
}

const OnnxOperator* FindOnnxOperator(std::string_view name) {
  static const absl::NoDestructor kTable(MakeTable());
  const auto found = kTable->find(name);
  return found == kTable->end() ? nullptr : &found->second;
}

std::vector<absl::Status> CheckNode(const OnnxNode& node, const OnnxOperator& op) {
  std::vector<absl::Status> faults = {CheckInputs(node, op)};
  for (const OnnxAttribute& attribute : node.attributes) {
    faults.push_back(CheckAttribute(attribute, op));
  }
  for (size_t i = op.most_outputs; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    faults.push_back(UnsupportedError(node.outputs.size(), " outputs"));
    break;
  }
  std::erase_if(faults, [](const absl::Status& status) { return status.ok(); });
  return faults;
}

}  // namespace hone::frontend
