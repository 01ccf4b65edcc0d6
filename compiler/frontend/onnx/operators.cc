#include "compiler/frontend/onnx/operators.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/onnx/model.h"
#include "support/status.h"

namespace hone {
namespace {

absl::flat_hash_map<std::string_view, OnnxOperator> MakeTable() {
  absl::flat_hash_map<std::string_view, OnnxOperator> table;
  for (const auto family :
       {OnnxActivations, OnnxConstants, OnnxElementwise, OnnxGathers, OnnxMovement,
        OnnxNormalizations, OnnxProducts, OnnxReductions, OnnxReshapes, OnnxResizes, OnnxWindows}) {
    for (const OnnxOperator& op : family()) table.emplace(op.name, op);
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
  const auto count = static_cast<int>(node.inputs.size());
  if (count > op.most_inputs) {
    return InvalidError("it has ", count, " inputs, but takes at most ", op.most_inputs);
  }
  const bool variadic = op.most_inputs == OnnxOperator::kAnyNumber;
  for (int i = 0; i < std::max(op.required_inputs, variadic ? count : 0); ++i) {
    if (i >= count || node.inputs[i].empty()) return InvalidError("it lacks input ", i);
  }
  return absl::OkStatus();
}

}  // namespace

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

}  // namespace hone
