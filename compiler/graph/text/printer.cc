#include "compiler/graph/text/printer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/graph/text/metadata.h"
#include "compiler/graph/text/spelling.h"
#include "compiler/graph/typing/patterns.h"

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

std::string SpellApplication(std::string_view callee, std::span<const std::string> arguments) {
  return absl::StrCat(callee, "(", absl::StrJoin(arguments, ", "), ")");
}

std::string SpellCall(const CallNode& call, std::vector<std::string> arguments) {
  if (call.op == Op::kConcatenate) arguments = {SpellTuple(arguments)};
  for (const auto& [name, value] : call.attributes) {
    arguments.push_back(absl::StrCat(name, "=", ToString(value)));
  }
  return SpellApplication(OpName(call.op), arguments);
}

bool IsAtom(const Binding& binding) {
  return binding.As<ConstantNode>() != nullptr || binding.As<GlobalNode>() != nullptr ||
         (binding.As<ConstructNode>() != nullptr && binding.operands.empty());
}

// The values that can be written in their user's place: the parser would bind them in the same
// order. These are atoms, and the last value of a block.
std::vector<bool> FindInlineValues(const Function& function) {
  const std::vector<int> uses = CountUses(function);
  std::vector<bool> inlined(function.size());
  const auto inline_last = [&](ValueId result, ValueId end) {
    const Binding& last = function[result];
    const bool is_recursive = last.As<CloseNode>() != nullptr && uses[last.operands[0]] > 1;
    const bool is_named = last.As<ArgumentNode>() != nullptr || last.As<OpenNode>() != nullptr;
    if (result == end - 1 && !is_recursive && !is_named) inlined[result] = true;
  };
  for (ValueId user = 0; user < function.size(); ++user) {
    if (function[user].As<CloseNode>() != nullptr) inline_last(function[user].operands[1], user);
    ValueId previous = user - 1;
    for (const ValueId operand : std::views::reverse(function[user].operands)) {
      if (operand == previous && uses[operand] == 1 && IsAtom(function[operand])) {
        inlined[previous--] = true;
      }
    }
  }
  inline_last(function.result, function.size());
  return inlined;
}

// One with which no parameter's name starts, before a digit.
std::string FreePrefix(const Function& function) {
  std::string prefix = "v";
  const auto clashes = [&](const Binding& parameter) {
    const std::string& name = parameter.As<ParameterNode>()->name;
    return name.starts_with(prefix) && absl::ascii_isdigit(name[prefix.size()]);
  };
  while (std::ranges::any_of(function.parameters(), clashes)) prefix += '_';
  return "%" + prefix;
}

class Printer {
 public:
  std::string Print(const Module& module, const PrintOptions& options) && {
    out_ = "#[version = \"0.0.5\"]";
    for (const DataDefinition& data : module.data_types) PrintDataType(data);
    for (const Function& function : module.functions) {
      spellings_.clear();
      uses_lets_ = options.lets || !IsDataflow(function);
      prefix_ = FreePrefix(function);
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
  void PrintDataType(const DataDefinition& data) {
    absl::StrAppend(&out_, "\ntype ", data.name, SpellVariables(data.variables), " {\n");
    for (const auto& [name, fields] : data.constructors) {
      std::vector<std::string> types;
      for (const Type& field : fields) types.push_back(ToString(field));
      absl::StrAppend(&out_, "  ", types.empty() ? name : SpellApplication(name, types), ",\n");
    }
    out_ += "}\n";
  }

  void PrintSignature(const Function& function) {
    std::vector<std::string> items;
    for (const Binding& parameter : function.parameters()) {
      spellings_.push_back("%" + SpellName(parameter.As<ParameterNode>()->name));
      items.push_back(
          absl::StrCat(spellings_.back(), ": ", ToString(parameter.type), SpellSources(parameter)));
    }
    std::vector<std::string> size_names;
    for (const Binding& parameter : function.parameters())
      size_names.push_back(
          absl::StrCat("[", SpellStrings(parameter.As<ParameterNode>()->size_names), "]"));
    if (std::ranges::count(size_names, "[]") != std::ssize(size_names))
      items.push_back(absl::StrCat("size_names=[", absl::StrJoin(size_names, ", "), "]"));
    if (!function.output_names.empty()) {
      items.push_back(
          absl::StrCat("output_tensor_names=[", SpellStrings(function.output_names), "]"));
    }
    absl::StrAppend(&out_, "\ndef @", SpellName(function.name),
                    SpellVariables(function.type_variables), SpellApplication("", items), " -> ",
                    ToString(function.result_type()), " ");
  }

  std::string Indent() const { return std::string(2 * blocks_.size(), ' '); }
  std::string NewName() { return absl::StrCat(uses_lets_ ? prefix_ : "%", next_number_++); }

  void PrintBody(const Function& function) {
    const std::vector<bool> inlined = FindInlineValues(function);
    const std::vector<int> uses = CountUses(function);
    blocks_ = {"{\n"};
    for (auto value = static_cast<ValueId>(spellings_.size()); value < function.size(); ++value) {
      const Binding& binding = function[value];
      if (binding.As<OpenNode>() != nullptr) blocks_.emplace_back("{\n");
      if (binding.As<OpenNode>() != nullptr || binding.As<ArgumentNode>() != nullptr) {
        spellings_.push_back(binding.As<OpenNode>() != nullptr && uses[value] == 1 ? ""
                                                                                   : NewName());
        continue;
      }
      std::string spelling = SpellValue(function, binding) + SpellSources(binding);
      const bool closes = binding.As<CloseNode>() != nullptr;
      if (!inlined[value] &&
          (!closes || function[binding.operands[0]].As<OpenNode>()->is_function)) {
        std::string name = closes ? spellings_[binding.operands[0]] : "";
        if (name.empty()) name = NewName();
        absl::StrAppend(&blocks_.back(), Indent(), uses_lets_ ? "let " : "", name, " = ", spelling,
                        ";\n");
        spelling = std::move(name);
      }
      spellings_.push_back(std::move(spelling));
    }
    absl::StrAppend(&out_, EndBlock(function.result), "\n");
  }

  std::string EndBlock(ValueId result) {
    std::string text = absl::StrCat(blocks_.back(), Indent(), spellings_[result], "\n");
    blocks_.pop_back();
    return absl::StrCat(text, Indent(), "}");
  }

  // With what comes before its braces.
  std::string SpellBlock(const Function& function, ValueId open, ValueId result) {
    const Type& type = function[open].type;
    const OpenNode& node = *function[open].As<OpenNode>();
    if (!node.is_function) return EndBlock(result);
    std::vector<std::string> parameters;
    while (function[++open].As<ArgumentNode>() != nullptr) {
      parameters.push_back(absl::StrCat(spellings_[open], ": ", ToString(function[open].type)));
    }
    return absl::StrCat("fn ", SpellVariables(type.variables()), SpellApplication("", parameters),
                        " -> ", ToString(type.result()), " ", EndBlock(result));
  }

  std::string SpellBranch(const Function& function, const Binding& binding,
                          std::span<const std::string> operands) const {
    const BranchNode::Kind kind = binding.As<BranchNode>()->kind;
    if (kind == BranchNode::Kind::kIf)
      return absl::StrCat("if (", operands[0], ") ", operands[1], " else ", operands[2]);
    std::string text = absl::StrCat(kind == BranchNode::Kind::kMatch ? "match (" : "match? (",
                                    operands[0], ") {\n");
    for (size_t arm = 1; arm < operands.size(); ++arm) {
      ValueId next = function[binding.operands[arm]].operands[0];
      const std::string pattern =
          SpellPattern(function[next].As<OpenNode>()->pattern, [&] { return spellings_[++next]; });
      absl::StrAppend(&text, Indent(), "  ", pattern, " => ",
                      absl::StrReplaceAll(operands[arm], {{"\n", "\n  "}}), ",\n");
    }
    return absl::StrCat(text, Indent(), "}");
  }

  std::string SpellValue(const Function& function, const Binding& binding) {
    if (binding.As<CloseNode>() != nullptr)
      return SpellBlock(function, binding.operands[0], binding.operands[1]);
    std::vector<std::string> operands;
    for (const ValueId operand : binding.operands) operands.push_back(spellings_[operand]);
    if (const auto* call = binding.As<CallNode>()) return SpellCall(*call, std::move(operands));
    if (const auto* projection = binding.As<ProjectionNode>()) {
      return absl::StrCat(operands[0], ".", projection->index);
    }
    if (binding.As<BranchNode>() != nullptr) return SpellBranch(function, binding, operands);
    if (const auto* global = binding.As<GlobalNode>()) return "@" + SpellName(global->name);
    if (binding.As<ApplyNode>() != nullptr)
      return SpellApplication(operands[0], std::span(operands).subspan(1));
    if (const auto* node = binding.As<ConstructNode>()) {
      return operands.empty() ? node->constructor : SpellApplication(node->constructor, operands);
    }
    if (const auto* node = binding.As<ReferenceNode>()) {
      return SpellApplication(kReferenceWords[static_cast<size_t>(node->action)], operands);
    }
    const auto* constant = binding.As<ConstantNode>();
    if (constant == nullptr) return SpellTuple(operands);
    if (std::optional<std::string> literal = SpellLiteral(constant->value)) return *literal;
    constants_.push_back(constant->value);
    return absl::StrCat("meta[relay.Constant][", constants_.size() - 1, "]");
  }

  std::string out_;
  std::vector<Array> constants_;
  int next_number_ = 0;  // TVM's parser keeps one table for the whole file.

  // Of this function.
  std::vector<std::string> spellings_;  // How to refer to each binding.
  std::vector<std::string> blocks_;     // The text of those that are open.
  bool uses_lets_ = false;
  std::string prefix_;
};

}  // namespace

std::string PrintModule(const Module& module, const PrintOptions& options) {
  return Printer().Print(module, options);
}

}  // namespace hone
