#include "compiler/graph/printer.h"

#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/metadata.h"
#include "compiler/graph/spelling.h"

namespace hone {
namespace {

// Nothing, if Relay has no literal with exactly these bits.
std::optional<std::string> SpellLiteral(const Array& array) {
  if (!array.shape().empty() || std::isnan(array.GetFloat(0))) return std::nullopt;
  switch (array.type()) {
    case DType::kBool:
      return array.GetInt(0) != 0 ? "True" : "False";
    case DType::kInt16:
      return absl::StrCat(array.GetInt(0), "i16");
    case DType::kInt32:
      return absl::StrCat(array.GetInt(0));
    case DType::kInt64:
      return absl::StrCat(array.GetInt(0), "i64");
    case DType::kFloat16:
      return SpellFloat(static_cast<float>(array.GetFloat(0))) + "f16";
    case DType::kFloat32:
      return SpellFloat(static_cast<float>(array.GetFloat(0))) + "f";
    case DType::kFloat64:
      return SpellFloat(array.GetFloat(0)) + "f64";
    default:
      return std::nullopt;
  }
}

std::string SpellStrings(std::span<const std::string> strings) {
  return absl::StrJoin(
      strings, ", ", [](std::string* out, const std::string& text) { *out += QuoteString(text); });
}

std::string SpellSources(const Binding& binding) {
  return binding.sources.empty() ? ""
                                 : absl::StrCat(" /* from ", SpellStrings(binding.sources), " */");
}

std::string SpellTuple(std::span<const std::string> fields) {
  return absl::StrCat("(", absl::StrJoin(fields, ", "), fields.size() == 1 ? ",)" : ")");
}

std::string SpellCall(const CallNode& call, std::vector<std::string> arguments) {
  if (call.op == Op::kConcatenate) arguments = {SpellTuple(arguments)};
  for (const auto& [name, value] : call.attributes) {
    arguments.push_back(absl::StrCat(name, "=", ToString(value)));
  }
  return absl::StrCat(OpName(call.op), "(", absl::StrJoin(arguments, ", "), ")");
}

// The constants that can be written in their user's place: the parser would bind them in the same
// order.
std::vector<bool> FindInlineConstants(const Function& function) {
  const std::vector<int> uses = CountUses(function);
  std::vector<bool> inlined(function.size());
  for (ValueId user = 0; user < function.size(); ++user) {
    ValueId previous = user - 1;
    for (const ValueId operand : std::views::reverse(function[user].operands)) {
      if (operand == previous && uses[operand] == 1 &&
          function[operand].As<ConstantNode>() != nullptr) {
        inlined[previous--] = true;
      }
    }
  }
  return inlined;
}

class Printer {
 public:
  std::string Print(const Module& module, const PrintOptions& options) && {
    out_ = "#[version = \"0.0.5\"]";
    for (const Function& function : module.functions) {
      spellings_.clear();
      PrintSignature(function);
      PrintBody(function);
    }
    if (options.metadata && !constants_.empty()) {
      out_ += "\n#[metadata]\n";
      AppendMetadata(constants_, out_);
    }
    return std::move(out_);
  }

 private:
  void PrintSignature(const Function& function) {
    std::vector<std::string> items;
    for (const Binding& parameter : function.parameters()) {
      spellings_.push_back("%" + SpellName(parameter.As<ParameterNode>()->name));
      items.push_back(
          absl::StrCat(spellings_.back(), ": ", ToString(parameter.type), SpellSources(parameter)));
    }
    if (!function.output_names.empty()) {
      items.push_back(
          absl::StrCat("output_tensor_names=[", SpellStrings(function.output_names), "]"));
    }
    absl::StrAppend(&out_, "\ndef @", SpellName(function.name), "(", absl::StrJoin(items, ", "),
                    ") -> ", ToString(function.result_type()), " {\n");
  }

  void PrintBody(const Function& function) {
    std::vector<bool> inlined = FindInlineConstants(function);
    if (function.result == function.size() - 1) inlined[function.result] = true;
    for (auto value = static_cast<ValueId>(spellings_.size()); value < function.size(); ++value) {
      std::string spelling = SpellValue(function[value]) + SpellSources(function[value]);
      if (!inlined[value]) {
        std::string name = absl::StrCat("%", next_number_++);
        absl::StrAppend(&out_, "  ", name, " = ", spelling, ";\n");
        spelling = std::move(name);
      }
      spellings_.push_back(std::move(spelling));
    }
    absl::StrAppend(&out_, "  ", spellings_[function.result], "\n}\n");
  }

  std::string SpellValue(const Binding& binding) {
    std::vector<std::string> operands;
    for (const ValueId operand : binding.operands) operands.push_back(spellings_[operand]);
    if (const auto* call = binding.As<CallNode>()) return SpellCall(*call, std::move(operands));
    if (const auto* projection = binding.As<ProjectionNode>()) {
      return absl::StrCat(operands[0], ".", projection->index);
    }
    const auto* constant = binding.As<ConstantNode>();
    if (constant == nullptr) return SpellTuple(operands);
    if (std::optional<std::string> literal = SpellLiteral(constant->value)) return *literal;
    constants_.push_back(constant->value);
    return absl::StrCat("meta[relay.Constant][", constants_.size() - 1, "]");
  }

  std::string out_;
  std::vector<Array> constants_;
  std::vector<std::string> spellings_;  // How to refer to each binding of this function.
  int next_number_ = 0;                 // TVM's parser keeps one table for the whole file.
};

}  // namespace

std::string PrintModule(const Module& module, const PrintOptions& options) {
  return Printer().Print(module, options);
}

}  // namespace hone
