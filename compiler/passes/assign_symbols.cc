#include "compiler/passes/assign_symbols.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/ops/size_arithmetic.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

using enum SymbolSource::Kind;

// A larger formula gets a symbol of its own, or formulas would double with each operator.
constexpr int kLargestFormula = 40;

bool HasSymbol(const Size& size, absl::FunctionRef<bool(const Expr&)> matches) {
  return Contains(size, [&](const Expr& e) { return e.Is(ExprKind::kSymbol) && matches(e); });
}

// A symbol for each axis of each parameter, and for each element of those that can hold sizes.
class InputSymbols {
 public:
  InputSymbols(const Function& function, const SizeAssumptions& assumed) {
    std::map<std::string, Size> named;
    for (int input = 0; const Binding& parameter : function.parameters()) {
      const Type& type = parameter.type;
      const std::vector<std::string>& names = parameter.As<ParameterNode>()->size_names;
      first_.push_back(std::ssize(sources_));
      const Shape typical = assumed.typical_shapes.empty() ? TypicalShape(type.shape())
                                                           : assumed.typical_shapes[input];
      for (int axis = 0; axis < type.rank(); ++axis) {
        Add({kDimension, input, axis}, typical[axis]);
        if (type.shape()[axis] != kOpenSize) {
          values_.back() = type.shape()[axis];
        } else if (assumed.trusts_names && !names.empty() && !names[axis].empty()) {
          values_.back() = named.try_emplace(names[axis], values_.back()).first->second;
        }
      }
      for (int64_t k = 0; ops::CanHoldSizes(type) && k < ElementCount(type.shape()); ++k)
        Add({kElement, input, k, type.dtype()}, assumed.typical_element);
      ++input;
    }
    first_.push_back(std::ssize(sources_));
    reasons_.resize(values_.size(), "a tensor of a declared shape");
    Sizes replacements = symbols_;
    for (const int symbol : assumed.ones) replacements[symbol] = 1;
    for (Size& value : values_) value = value.Substituted(replacements);
  }

  // Its sizes, and then its elements.
  Sizes Of(int input) const {
    return {values_.begin() + first_[input], values_.begin() + first_[input + 1]};
  }

  // Uses a check to do without a symbol, if it can.
  bool Learn(const SizeCheck& check) {
    const auto is_formula = [&](const Expr& symbol) { return symbol.id() >= std::ssize(values_); };
    const Size difference = check.left - check.right;
    if (check.relation != SizeCheck::Relation::kEquals || HasSymbol(difference, is_formula))
      return false;
    const std::optional<Size::Solution> solution = difference.Substituted(values_).Solve();
    if (!solution || !solution->atom.Is(ExprKind::kSymbol) || IsSignedSymbol(solution->atom) ||
        HasSymbol(solution->value, IsSignedSymbol)) {
      return false;
    }
    Sizes replacements = symbols_;
    replacements[solution->atom.id()] = solution->value;
    reasons_[solution->atom.id()] = check.place;
    for (Size& value : values_) value = value.Substituted(replacements);
    return true;
  }

  // With a check for all that is assumed.
  SymbolTable Table() const {
    SymbolTable table{.sources = sources_};
    for (size_t id = 0; id < values_.size(); ++id) {
      if (values_[id] != symbols_[id])
        table.checks.push_back(
            {symbols_[id], SizeCheck::Relation::kEquals, values_[id], reasons_[id]});
    }
    return table;
  }

 private:
  void Add(const SymbolSource& source, int64_t typical) {
    symbols_.push_back(
        Size::Of(Symbol(static_cast<int>(sources_.size()), typical, source.kind == kElement)));
    values_.push_back(symbols_.back());
    sources_.push_back(source);
  }

  std::vector<int64_t> first_;  // By input.
  std::vector<SymbolSource> sources_;
  Sizes symbols_;
  Sizes values_;  // In the symbols that remain.
  std::vector<std::string> reasons_;
};

// The values that the last operands of dynamic calls are computed from.
std::vector<bool> FindNeededValues(const Function& function) {
  std::vector<bool> needed(function.size());
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const Binding& binding = function[value];
    const auto* call = binding.As<CallNode>();
    if (call != nullptr && call->IsDynamic()) needed[binding.operands.back()] = true;
    if (!needed[value] || binding.AsCall(Op::kSizesOf) != nullptr) continue;
    for (const ValueId operand : binding.operands) needed[operand] = true;
  }
  return needed;
}

class Rewriter {
 public:
  Rewriter(const Function& function, const InputSymbols& inputs)
      : function_(function),
        inputs_(inputs),
        needed_(FindNeededValues(function)),
        elements_(function.size()),
        table_(inputs.Table()) {}

  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, Binding binding, ValueId old) {
    if (binding.As<ParameterNode>() != nullptr) {
      const Sizes values = inputs_.Of(old);
      const auto elements = values.begin() + binding.type.rank();
      elements_[old] = Sizes(elements, values.end());
      binding.type = Type::Tensor(binding.type.dtype(), Sizes(values.begin(), elements));
    }
    HONE_ASSIGN_OR_RETURN(const ValueId value, binding.As<CallNode>() != nullptr
                                                   ? AddCall(builder, std::move(binding), old)
                                                   : builder.Add(std::move(binding)));
    if (needed_[old] && !elements_[old]) elements_[old] = Evaluate(builder, builder[value], old);
    return value;
  }

  SymbolTable TakeTable() { return std::move(table_); }

 private:
  Size Name(const Size& size, bool is_signed) {
    const auto id = static_cast<int>(table_.sources.size());
    const auto [entry, is_new] = names_.try_emplace({size, is_signed});
    if (!is_new) return entry->second;
    table_.sources.push_back({.kind = kFormula, .formula = size});
    return entry->second =
               Size::Of(Symbol(id, std::clamp<int64_t>(size.Typical(), 1, 1 << 20), is_signed));
  }

  Size Shorten(const Size& size) {
    return size.Complexity() > kLargestFormula ? Name(size, !size.IsAtLeast(0)) : size;
  }

  std::optional<Sizes> Evaluate(const ops::GraphBuilder& builder, const Binding& binding,
                                ValueId old) {
    if (binding.AsCall(Op::kSizesOf) != nullptr) return builder[binding.operands[0]].type.sizes();
    Sizes elements;
    if (const Array* constant = ConstantOf(binding);
        constant != nullptr && ops::CanHoldSizes(binding.type)) {
      for (int64_t k = 0; k < constant->size(); ++k) elements.emplace_back(constant->GetInt(k));
      return elements;
    }
    if (!ops::IsSizeArithmetic(function_, function_[old])) return std::nullopt;
    std::vector<Sizes> operands;
    for (const ValueId operand : function_[old].operands) {
      const std::optional<Sizes>& known = elements_[operand];
      if (!known) return std::nullopt;
      operands.push_back(*known);
    }
    return ops::EvaluateSizes(builder.function(), binding, operands,
                              [&](const Size& size) { return Shorten(size); });
  }

  void Record(std::span<const SizeCheck> checks, const Binding& binding) {
    for (SizeCheck check : checks) {
      if (!recorded_.emplace(check.left, check.relation, check.right).second) continue;
      check.place = OpName(binding.As<CallNode>()->op);
      if (!binding.sources.empty())
        absl::StrAppend(&check.place, " at node '", binding.sources.front(), "'");
      table_.checks.push_back(std::move(check));
    }
  }

  absl::StatusOr<ValueId> AddCall(ops::GraphBuilder& builder, Binding binding, ValueId old) {
    auto& call = std::get<CallNode>(binding.node);
    if (call.IsDynamic()) {
      const std::optional<Sizes>& values = elements_[function_[old].operands.back()];
      if (!values)
        return BugError("the sizes of a dynamic call do not follow from its function's inputs");
      SizeChecks checks;
      HONE_ASSIGN_OR_RETURN(call, ops::BindDynamicCall(call, *values, checks));
      Record(checks.list(), binding);
      binding.operands.pop_back();
    }
    std::vector<Type> operands;
    for (const ValueId operand : binding.operands) operands.push_back(builder.TypeOf(operand));
    HONE_ASSIGN_OR_RETURN(const std::vector<SizeCheck> checks, ops::ChecksOfCall(call, operands));
    Record(checks, binding);
    HONE_ASSIGN_OR_RETURN(const Type type, ops::CheckCall(call, operands));
    // The checks above make sure that the result's sizes are not negative.
    const Sizes& result = type.sizes();
    call.attributes = call.attributes.MapSizes([&](const Size& size) {
      const bool needs_name =
          size.Complexity() > kLargestFormula || HasSymbol(size, IsSignedSymbol);
      return needs_name && std::ranges::count(result, size) != 0 ? Name(size, /*is_signed=*/false)
                                                                 : Shorten(size);
    });
    HONE_RETURN_IF_ERROR(SettleBroadcasts(builder, binding, result));
    HONE_ASSIGN_OR_RETURN(const ValueId value, builder.Add(std::move(binding)));
    return NameSizes(builder, value);
  }

  static absl::Status SettleBroadcasts(ops::GraphBuilder& builder, Binding& binding,
                                       const Sizes& result) {
    const bool is_product = IsCallOf(binding, ops::OpFamily::kProduct);
    if (!is_product && !IsCallOf(binding, ops::OpFamily::kElementwise)) return absl::OkStatus();
    const auto is_vector = [&](ValueId operand) { return builder[operand].type.rank() == 1; };
    if (is_product && std::ranges::any_of(binding.operands, is_vector)) return absl::OkStatus();
    for (ValueId& operand : binding.operands) {
      Sizes wanted = builder[operand].type.sizes();
      for (int64_t back = is_product ? 3 : 1; back <= std::ssize(wanted); ++back) {
        if (wanted.end()[-back] != 1) wanted.end()[-back] = result.end()[-back];
      }
      if (wanted == builder[operand].type.sizes()) continue;
      HONE_ASSIGN_OR_RETURN(operand,
                            builder.Call(Op::kBroadcastTo, {operand}, {{"shape", wanted}}));
    }
    return absl::OkStatus();
  }

  // A reshape takes a signed size for a code, so no type keeps one.
  absl::StatusOr<ValueId> NameSizes(ops::GraphBuilder& builder, ValueId value) {
    const Type type = builder.TypeOf(value);
    if (type.IsTuple()) {
      if (!type.HasOpenSize()) return value;
      std::vector<ValueId> fields;
      for (int field = 0; field < std::ssize(type.fields()); ++field) {
        HONE_ASSIGN_OR_RETURN(const ValueId part, builder.Projection(value, field));
        HONE_ASSIGN_OR_RETURN(fields.emplace_back(), NameSizes(builder, part));
      }
      return builder.Tuple(fields);
    }
    Sizes sizes = type.sizes();
    for (Size& size : sizes) {
      if (size.Complexity() > kLargestFormula || HasSymbol(size, IsSignedSymbol))
        size = Name(size, /*is_signed=*/false);
    }
    return sizes == type.sizes() ? value
                                 : builder.Call(Op::kStridedSlice, {value},
                                                {{"end", sizes}, {"slice_mode", "exact"}});
  }

  const Function& function_;
  const InputSymbols& inputs_;
  std::vector<bool> needed_;
  std::vector<std::optional<Sizes>> elements_;  // By old value.
  SymbolTable table_;
  absl::flat_hash_map<std::pair<Expr, bool>, Size> names_;
  absl::flat_hash_set<std::tuple<Expr, SizeCheck::Relation, Expr>> recorded_;
};

}  // namespace

absl::StatusOr<SymbolicFunction> AssignSymbols(const Function& function,
                                               const SizeAssumptions& assumptions) {
  // What one round learns, such as that two lengths are equal, may simplify the next one's checks.
  constexpr int kMostRounds = 8;
  InputSymbols inputs(function, assumptions);
  for (int round = 1;; ++round) {
    Rewriter rewriter(function, inputs);
    HONE_ASSIGN_OR_RETURN(Function rewritten,
                          ops::RewriteFunction(function, [&](ops::GraphBuilder& builder,
                                                             const Binding& binding, ValueId old) {
                            return rewriter.Rewrite(builder, binding, old);
                          }));
    SymbolTable table = rewriter.TakeTable();
    const auto learn = [&](const SizeCheck& check) { return inputs.Learn(check); };
    if (round == kMostRounds || std::ranges::count_if(table.checks, learn) == 0)
      return SymbolicFunction{std::move(rewritten), std::move(table)};
  }
}

}  // namespace hone::passes
