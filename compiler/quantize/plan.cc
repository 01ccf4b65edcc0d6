#include "compiler/quantize/plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/graph/blocks.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

constexpr ValueId kNone = -1;

// What a call does to quantised values.
enum class Role : uint8_t {
  kOther,
  kLayer,
  kLinear,    // Adds, or scales by a constant. It folds into the next quantisation.
  kBound,     // So does one of these, at the end.
  kChoice,    // Moves elements or takes the largest, which bytes can do too.
  kFunction,  // Any other elementwise call.
  kAverage,
};

std::vector<std::string> UniqueNames(const Function& function) {
  std::vector<std::string> names;
  std::map<std::string, int> counts;
  for (const Binding& binding : function.bindings) {
    std::string name = "value";
    const auto* call = binding.As<CallNode>();
    if (call != nullptr) name = OpName(call->op);
    if (const auto* parameter = binding.As<ParameterNode>()) name = parameter->name;
    if (!binding.sources.empty()) name = binding.sources.front();
    // A node's own name goes to its product, and to no call that only prepares one.
    const bool is_product =
        call != nullptr && (ops::FamilyOf(call->op) == ops::OpFamily::kProduct ||
                            ops::FamilyOf(call->op) == ops::OpFamily::kConvolution);
    if (call != nullptr && !is_product && !binding.sources.empty())
      absl::StrAppend(&name, ":", OpName(call->op));
    const int count = ++counts[name];
    names.push_back(count == 1 ? name : absl::StrCat(name, "#", count));
  }
  return names;
}

// With open sizes, attributes may still lack their defaults.
LayerAxes AxesOf(const Function& function, const Binding& layer) {
  const CallNode& call = *layer.As<CallNode>();
  if (ops::FamilyOf(call.op) == ops::OpFamily::kConvolution) {
    const auto find = [&](const char* attribute, char axis, int64_t fallback) {
      const auto* layout = call.attributes[attribute].As<std::string>();
      return layout == nullptr || layout->empty() ? fallback
                                                  : static_cast<int64_t>(layout->find(axis));
    };
    return {find("data_layout", 'C', 1), find("kernel_layout", 'I', 1),
            find("kernel_layout", 'O', 0)};
  }
  const auto is_set = [&](const char* flag) {
    return call.attributes[flag] == true || call.attributes[flag] == 1;
  };
  const auto last = [&](int operand) { return function[layer.operands[operand]].type.rank() - 1; };
  const int swap = call.op == Op::kDense || is_set("transpose_b") ? 1 : 0;
  return {last(0) - (is_set("transpose_a") && last(0) > 0 ? 1 : 0), last(1) - 1 + swap,
          last(1) - swap};
}

class Planner {
 public:
  Planner(const Function& function, const PlanOptions& options)
      : function_(function),
        options_(options),
        names_(UniqueNames(function)),
        is_constant_(function.size()),
        roles_(function.size()),
        uses_(CountUses(function)) {
    const BlockTree blocks(function);
    for (ValueId value = 0; value < function.size(); ++value) {
      const Binding& binding = function[value];
      const bool is_pure =
          binding.As<CallNode>() != nullptr || binding.As<ConstantNode>() != nullptr;
      is_constant_[value] =
          is_pure && !binding.type.HasOpenSize() &&
          std::ranges::all_of(binding.operands, [&](ValueId v) -> bool { return is_constant_[v]; });
      if (!is_constant_[value] && blocks.BlockOf(value) == kWholeBody)
        roles_[value] = RoleOf(binding);
    }
  }

  absl::StatusOr<QuantizationPlan> Run() && {
    HONE_RETURN_IF_ERROR(ChooseLayers());
    if (options_.for_integers_only) {
      StoreEverything();
    } else {
      StoreWhatConvolutionsGive();
    }
    FindChannels();
    return std::move(plan_);
  }

 private:
  bool IsActivation(ValueId value) const {
    const Type& type = function_[value].type;
    return !is_constant_[value] && type.IsTensor() && type.dtype() == DType::kFloat32;
  }

  Role RoleOf(const Binding& binding) const {
    if (const auto* field = binding.As<ProjectionNode>()) {
      return field->index == 0 ? roles_[binding.operands[0]] : Role::kOther;
    }
    const auto* call = binding.As<CallNode>();
    if (call == nullptr || binding.operands.empty()) return Role::kOther;
    const std::vector<ValueId>& operands = binding.operands;
    const auto constants =
        std::ranges::count_if(operands, [&](ValueId v) -> bool { return is_constant_[v]; });
    switch (call->op) {
      case Op::kAdd:
      case Op::kSubtract:
      case Op::kBiasAdd:
      case Op::kBatchNorm:
        return Role::kLinear;
      case Op::kMultiply:
        return constants > 0 ? Role::kLinear : Role::kFunction;
      case Op::kRelu:
      case Op::kClip:
        return Role::kBound;
      case Op::kMaximum:
      case Op::kMinimum:
        return constants > 0 ? Role::kBound : Role::kFunction;
      case Op::kCopy:
      case Op::kDropout:
      case Op::kMaxPool1d:
      case Op::kMaxPool2d:
      case Op::kMaxPool3d:
        return Role::kChoice;
      case Op::kMean:
        return Role::kAverage;
      default:
        break;
    }
    switch (ops::FamilyOf(call->op)) {
      case ops::OpFamily::kProduct:
      case ops::OpFamily::kConvolution: {
        const Type& weights = function_[operands[1]].type;
        return IsActivation(operands[0]) && is_constant_[operands[1]] && weights.rank() >= 2 &&
                       weights.dtype() == DType::kFloat32 && binding.type.dtype() == DType::kFloat32
                   ? Role::kLayer
                   : Role::kOther;
      }
      case ops::OpFamily::kReshape:
      case ops::OpFamily::kMovement:
        return Role::kChoice;
      case ops::OpFamily::kElementwise:
        return Role::kFunction;
      default:
        return ops::FamilyOf(call->op) == ops::OpFamily::kPool ? Role::kAverage : Role::kOther;
    }
  }

  bool IsQuantizedLayer(ValueId value) const {
    return roles_[value] == Role::kLayer && !plan_.layers.at(value).stays_float;
  }
  bool IsConvolution(ValueId value) const {
    return ops::FamilyOf(function_[value].As<CallNode>()->op) == ops::OpFamily::kConvolution;
  }

  void Store(ValueId value, bool replaces_floats) {
    if (!IsActivation(value)) return;
    QuantizationPlan::Tensor& tensor = plan_.tensors[value];
    tensor = {names_[value], tensor.replaces_floats || replaces_floats};
  }

  absl::Status ChooseLayers() {
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (roles_[value] != Role::kLayer) continue;
      plan_.layers[value] = {names_[value], AxesOf(function_, function_[value])};
    }
    if (plan_.layers.empty()) {
      return InvalidError("it has no convolution or matrix product with constant float32 weights");
    }
    for (const std::string& pattern : options_.keep_float) {
      bool matches = false;
      for (auto& [value, layer] : plan_.layers) {
        if (layer.name != pattern && fnmatch(pattern.c_str(), layer.name.c_str(), 0) != 0) continue;
        layer.stays_float = matches = true;
      }
      if (!matches) {
        return InvalidError("no layer matches '", pattern, "'; their names are like '",
                            plan_.layers.begin()->second.name, "', and the report lists them");
      }
    }
    for (const auto& [value, layer] : plan_.layers) {
      if (!layer.stays_float) Store(function_[value].operands[0], /*replaces_floats=*/false);
    }
    return plan_.tensors.empty() ? InvalidError("every layer is kept in float") : absl::OkStatus();
  }

  void FindChannels() {
    std::map<ValueId, std::vector<ValueId>> readers;
    for (const auto& [value, layer] : plan_.layers)
      readers[function_[value].operands[0]].push_back(value);
    for (auto& [value, tensor] : plan_.tensors) {
      const std::vector<ValueId>& layers = readers[value];
      const auto axis = [&](ValueId layer) { return plan_.layers.at(layer).axes.data; };
      const auto agrees = [&](ValueId layer) {
        return !IsConvolution(layer) && axis(layer) == axis(layers[0]);
      };
      if (!layers.empty() && !tensor.replaces_floats && std::ranges::all_of(layers, agrees))
        tensor.uneven_axis = axis(layers[0]);
    }
  }

  // Their activations are large, and bear rounding well. A transformer's residual sums do not.
  void StoreWhatConvolutionsGive() {
    std::vector<ValueId> origins(function_.size(), kNone);  // The convolution whose epilogue it is.
    std::vector<bool> follows(function_.size());            // Whether any came before.
    for (ValueId value = 0; value < function_.size(); ++value) {
      const Role role = roles_[value];
      const std::vector<ValueId>& operands = function_[value].operands;
      if (role == Role::kLayer) {
        follows[value] = IsQuantizedLayer(value) && IsConvolution(value);
        if (follows[value]) origins[value] = value;
      } else if (role != Role::kOther) {
        for (const ValueId operand : operands) {
          follows[value] = follows[value] || follows[operand];
          if (!plan_.tensors.contains(operand))
            origins[value] = std::max(origins[value], origins[operand]);
        }
        // Only the latest joins this call in one kernel. The others are stored anyway.
        for (const ValueId operand : operands) {
          const bool is_stored = role == Role::kAverage ||
                                 (role != Role::kChoice && origins[operand] != origins[value]);
          if (origins[operand] != kNone && is_stored) Store(operand, /*replaces_floats=*/true);
        }
        if (role == Role::kAverage) origins[value] = kNone;
      }
      if (origins[value] == value && follows[operands[0]])
        Store(operands[0], /*replaces_floats=*/true);
    }
  }

  void StoreEverything() {
    const auto gives_sum = [&](ValueId v) {
      return roles_[v] == Role::kLinear || roles_[v] == Role::kLayer;
    };
    for (ValueId value = 0; value < function_.size(); ++value) {
      const Role role = roles_[value];
      if (role == Role::kOther || (role == Role::kLayer && !IsQuantizedLayer(value))) continue;
      for (const ValueId operand : function_[value].operands) {
        const bool continues_bound = role == Role::kBound && roles_[operand] == Role::kBound;
        const bool folds =
            role == Role::kChoice
                ? roles_[operand] != Role::kOther
                : continues_bound ||
                      ((role == Role::kLinear || role == Role::kBound) && gives_sum(operand));
        if (!folds || uses_[operand] != 1) Store(operand, /*replaces_floats=*/true);
      }
    }
    // A result that is a sum is dequantised straight from its int32s.
    const Binding& result = function_[function_.result];
    for (const ValueId output :
         result.As<TupleNode>() != nullptr ? result.operands : std::vector{function_.result}) {
      if (IsActivation(output) && roles_[output] != Role::kOther && !gives_sum(output)) {
        Store(output, /*replaces_floats=*/true);
        plan_.tensors[output].replaces_output = true;
      }
    }
  }

  const Function& function_;
  const PlanOptions& options_;
  std::vector<std::string> names_;
  std::vector<bool> is_constant_;
  std::vector<Role> roles_;
  std::vector<int> uses_;
  QuantizationPlan plan_;
};

}  // namespace

absl::StatusOr<QuantizationPlan> PlanQuantization(const Function& function,
                                                  const PlanOptions& options) {
  return Planner(function, options).Run();
}

}  // namespace hone::quantize
