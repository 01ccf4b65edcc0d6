// Reading guide. A value is *turned* if its growing axis has been moved to the front. @main is
// written again with turned parameters and results. Each other user gets a transpose back, which is
// a view, and a concatenation onto a state becomes an `append`.
#include "compiler/language/state.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "compiler/graph/typing/type_inference.h"
#include "compiler/language/passes.h"
#include "compiler/language/state_gaps.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::language {
namespace {

constexpr std::string_view kStartsName = "hone_starts";

// The order of the axes that turns a tensor, or that turns it back.
Ints Turning(int rank, int axis, bool backwards = false) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + (backwards ? 1 : axis), order.begin() + axis + 1);
  return order;
}

template <typename Items>
Items Turned(Items items, int axis) {
  std::rotate(items.begin(), items.begin() + axis, items.begin() + axis + 1);
  return items;
}

Type Turned(const Type& type, int axis) {
  return Type::Tensor(type.dtype(), Turned(type.sizes(), axis));
}

// The axis along which the binding adds to its first operand.
std::optional<int> GrowingAxis(const Binding& binding) {
  if (binding.AsCall(Op::kUpdateCache) != nullptr) return 2;
  const CallNode* call = binding.AsCall(Op::kConcatenate);
  if (call == nullptr || binding.operands.size() < 2) return std::nullopt;
  const int64_t axis = call->attributes["axis"].IsNone() ? 0 : call->attributes["axis"].AsInt();
  return axis < 0 ? axis + binding.type.rank() : axis;
}

using Field = std::pair<ValueId, int>;  // Of a tuple or a branch.

// The ways by which a result comes out of branches.
struct Origins {
  std::vector<ValueId> values;  // That no branch gives.
  std::vector<Field> fields;
};

bool TraceField(const Function& function, const Field& field, Origins& origins);

void TraceValue(const Function& function, ValueId value, Origins& origins) {
  const auto* projection = function[value].As<ProjectionNode>();
  Origins further = origins;
  if (projection != nullptr &&
      TraceField(function, {function[value].operands[0], projection->index}, further)) {
    origins = std::move(further);
  } else {
    origins.values.push_back(value);
  }
}

bool TraceField(const Function& function, const Field& field, Origins& origins) {
  const Binding& binding = function[field.first];
  origins.fields.push_back(field);
  if (binding.As<TupleNode>() != nullptr) {
    TraceValue(function, binding.operands[field.second], origins);
    return true;
  }
  return binding.As<BranchNode>() != nullptr &&
         std::ranges::all_of(std::span(binding.operands).subspan(1), [&](ValueId arm) {
           return TraceField(function, {function[arm].operands[1], field.second}, origins);
         });
}

class StateWriter {
 public:
  StateWriter(Function main, std::vector<StatePair> pairs)
      : old_(std::move(main)), pairs_(std::move(pairs)), names_(OutputNames(old_)) {
    const Binding& result = old_[old_.result];
    const bool is_flat =
        result.As<TupleNode>() != nullptr && std::ssize(result.operands) == result.type.LeafCount();
    results_ = is_flat ? result.operands : Unpack(old_.result, result.type, old_);
    copies_.resize(old_.size());
    for (const auto [output, input] : pairs_) FindGrowth(results_[output], input);
    std::set<ValueId> growths;
    for (const auto& [value, axis] : turned_) {
      if (old_[value].As<CallNode>() != nullptr) growths.insert(value);
    }
    readers_of_gaps_ = FindReadersOfGaps(old_, growths);
  }

  Function Write() {
    for (ValueId input = 0; input < std::ssize(old_.parameters()); ++input) {
      if (std::ranges::count(pairs_, input, &StatePair::input) == 0) Copy(input);
    }
    input_count_ = new_.size();
    for (const StatePair& pair : pairs_) CopyState(pair.input);
    if (readers_of_gaps_) {
      const Type& starts = old_[old_[*readers_of_gaps_->begin()].operands[3]].type;
      Add({ParameterNode{std::string(kStartsName)}, {}, starts});
    }
    for (auto value = static_cast<ValueId>(old_.parameters().size()); value < old_.size(); ++value)
      Copy(value);
    std::vector<ValueId> results;
    for (int output = 0; output < std::ssize(results_); ++output) {
      if (std::ranges::count(pairs_, output, &StatePair::output) != 0) continue;
      results.push_back(HasRowsOfTokens(old_[results_[output]]) ? LastRows(results_[output])
                                                                : Plain(results_[output]));
      new_.output_names.push_back(names_[output]);
    }
    for (const auto [output, input] : pairs_) {
      results.push_back(turned_.contains(input) ? InTurn(results_[output], turned_.at(input))
                                                : Plain(results_[output]));
      new_.output_names.push_back(names_[output]);
    }
    if (readers_of_gaps_) {
      results.push_back(first_starts_);
      new_.output_names.emplace_back(kStartsName);
    }
    new_.result = new_.Add(TupleNode{}, results);
    return new_;
  }

  // After Write.
  std::vector<KeptTensor> Describe(int64_t context_length) const {
    std::vector<KeptTensor> states;
    for (const StatePair& pair : pairs_) {
      const Binding& state = new_[copies_[pair.input]];
      const bool grows = turned_.contains(pair.input);
      const int64_t most =
          context_length > 0 ? context_length : std::numeric_limits<int64_t>::max();
      states.push_back({state.As<ParameterNode>()->name, state.type.dtype(),
                        FirstShape(state, grows), grows ? most : 0});
    }
    if (readers_of_gaps_) {
      states.push_back({std::string(kStartsName), kIndexType,
                        FirstShape(new_[input_count_ + std::ssize(pairs_)], /*grows=*/false),
                        runtime::VmState::kStarts});
    }
    return states;
  }

 private:
  void FindGrowth(ValueId result, ValueId input) {
    Origins origins;
    TraceValue(old_, result, origins);
    for (const ValueId value : origins.values) {
      const std::optional<int> axis = GrowingAxis(old_[value]);
      if (!axis || old_[value].operands[0] != input ||
          old_[input].type.shape()[*axis] != kOpenSize ||
          turned_.try_emplace(input, *axis).first->second != *axis)
        continue;
      turned_[value] = *axis;
      first_added_[input] = old_[value].operands[1];
      for (const Field& field : origins.fields) turned_fields_[field] = *axis;
    }
  }

  ValueId Transpose(ValueId value, int rank, int axis, bool backwards) {
    return new_.Add(CallNode{Op::kTranspose, {{"axes", Turning(rank, axis, backwards)}}}, {value});
  }
  // These write a call where it is used, so that it lies in its user's segment.
  ValueId Plain(ValueId old) {
    const auto found = turned_.find(old);
    return found == turned_.end()
               ? copies_[old]
               : Transpose(copies_[old], old_[old].type.rank(), found->second, /*backwards=*/true);
  }
  ValueId InTurn(ValueId old, int axis) {
    const auto found = turned_.find(old);
    return found != turned_.end() && found->second == axis
               ? copies_[old]
               : Transpose(Plain(old), old_[old].type.rank(), axis, /*backwards=*/false);
  }

  // The rows that are added say how large it is where the model leaves that open.
  void CopyState(ValueId input) {
    Binding state = old_[input];
    if (const auto found = turned_.find(input); found != turned_.end()) {
      Shape shape = state.type.shape();
      const Shape& added = old_[first_added_.at(input)].type.shape();
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (axis != found->second && shape[axis] == kOpenSize) shape[axis] = added[axis];
      }
      state.type = Turned(Type::Tensor(state.type.dtype(), shape), found->second);
      std::vector<std::string>& names = std::get<ParameterNode>(state.node).size_names;
      if (!names.empty()) names = Turned(names, found->second);
    }
    copies_[input] = Add(std::move(state));
  }

  ValueId Add(Binding binding) {
    new_.bindings.push_back(std::move(binding));
    return new_.size() - 1;
  }

  void Copy(ValueId old) {
    Binding binding = old_[old];
    if (binding.As<CallNode>() != nullptr && turned_.contains(old)) return CopyGrowth(old);
    if (readers_of_gaps_ && readers_of_gaps_->contains(old))
      std::get<CallNode>(binding.node).attributes.Set("gaps", true);
    const auto axis_of = [&](ValueId whole, int field) {
      const auto found = turned_fields_.find({whole, field});
      return found == turned_fields_.end() ? -1 : found->second;
    };
    for (int k = 0; ValueId& operand : binding.operands) {
      const int axis = binding.As<TupleNode>() != nullptr ? axis_of(old, k++) : -1;
      operand = axis >= 0 ? InTurn(operand, axis) : Plain(operand);
    }
    if (const auto* projection = binding.As<ProjectionNode>()) {
      if (const int axis = axis_of(old_[old].operands[0], projection->index); axis >= 0)
        binding.type = Turned(binding.type, turned_[old] = axis);
    } else if (binding.As<BranchNode>() != nullptr && binding.type.IsTuple()) {
      std::vector<Type> fields = binding.type.fields();
      for (int k = 0; k < std::ssize(fields); ++k) {
        if (axis_of(old, k) >= 0) fields[k] = Turned(fields[k], axis_of(old, k));
      }
      binding.type = Type::Tuple(std::move(fields));
    } else if (binding.As<TupleNode>() != nullptr ||
               (binding.As<CloseNode>() != nullptr && !binding.type.IsFunction())) {
      binding.type = Type::Unknown();
    }
    copies_[old] = Add(std::move(binding));
  }

  void CopyGrowth(ValueId old) {
    const Binding& growth = old_[old];
    const CallNode* update = growth.AsCall(Op::kUpdateCache);
    Binding append = {CallNode{Op::kAppend, update != nullptr ? update->attributes : Attributes()},
                      {},
                      Type::Unknown(),
                      growth.sources};
    const std::span<const ValueId> operands = growth.operands;
    for (const ValueId part : operands.first(update != nullptr ? 2 : operands.size()))
      append.operands.push_back(InTurn(part, turned_.at(old)));
    if (update != nullptr) {
      if (update->IsDynamic()) append.operands.push_back(copies_[operands.back()]);
      CheckStarts(operands[2], append.operands[0], growth);
    }
    copies_[old] = Add(std::move(append));
  }

  // New rows go after all the old ones. So each sequence must have used all of those, unless the
  // gaps can be closed, and they are the same in every cache.
  void CheckStarts(ValueId old, ValueId state, const Binding& user) {
    if (!checked_starts_.insert(old).second) return;
    const ValueId starts = copies_[old];
    if (first_starts_ < 0) first_starts_ = starts;
    const auto call = [&](Op op, std::vector<ValueId> operands, Attributes attributes = {}) {
      return new_.Add(CallNode{op, std::move(attributes)}, std::move(operands));
    };
    const ValueId zero = new_.Add(ConstantNode{Array(kIndexType, {})});
    const ValueId expected = readers_of_gaps_
                                 ? call(Op::kMaximum, {first_starts_, zero})
                                 : call(Op::kStridedSlice, {call(Op::kSizesOf, {state})},
                                        {{"begin", Ints{0}}, {"end", Ints{1}}});
    const char* what = readers_of_gaps_
                           ? "the attention mask needs a one for each token, new or old"
                           : "this model's stream takes no padding: its mask must be all ones";
    copies_[old] = Add({CallNode{Op::kCheckAll, {{"what", what}}},
                        {starts, call(Op::kEqual, {starts, expected})},
                        Type::Unknown(),
                        user.sources});
  }

  // As logits have. Out of a branch they could only be cut once they are computed.
  bool HasRowsOfTokens(const Binding& output) const {
    const Shape& shape = output.type.shape();
    return !turned_.empty() && output.As<CallNode>() != nullptr && shape.size() == 3 &&
           shape[1] == kOpenSize && shape[2] != kOpenSize;
  }

  ValueId LastRows(ValueId old) {
    const Ints all = {std::numeric_limits<int32_t>::max()};
    const ValueId wanted =
        new_.Add(CallNode{Op::kOptionalInput, {{"name", std::string(kLastRowsInput)}}},
                 {new_.Add(ConstantNode{Array::FromInts(DType::kInt64, {}, all)})});
    const ValueId sizes =
        new_.Add(CallNode{Op::kConcatenate},
                 {new_.Add(CallNode{Op::kSizesOf}, {Plain(old)}),
                  new_.Add(CallNode{Op::kReshape, {{"newshape", Ints{1}}}}, {wanted})});
    const Size rows = Size::Of(Symbol(1));
    const Size count = Min(Max(Size::Of(Symbol(3, kTypicalSymbol, /*is_signed=*/true)), 1), rows);
    return new_.Add(CallNode{Op::kStridedSlice,
                             {{"axes", Ints{1}},
                              {"begin", Sizes{rows - count}},
                              {"end", Sizes{count}},
                              {"slice_mode", "exact"},
                              {std::string(CallNode::kDynamic), true}}},
                    {Plain(old), sizes});
  }

  // The first open axis of the other inputs that has this name, or with none, of any.
  std::optional<runtime::VmTypicalSize> FindOpenAxis(const std::optional<std::string>& name) const {
    for (int input = 0; input < input_count_; ++input) {
      const std::vector<std::string>& names = new_[input].As<ParameterNode>()->size_names;
      for (int axis = 0; axis < new_[input].type.rank(); ++axis) {
        if (new_[input].type.shape()[axis] == kOpenSize &&
            (!name || (!names.empty() && !name->empty() && names[axis] == *name)))
          return runtime::VmTypicalSize{input, axis, 0};
      }
    }
    return std::nullopt;
  }

  // An open axis follows an input's of its name. Without one it is empty, unless it is the only
  // one, and so the batch.
  std::vector<runtime::VmTypicalSize> FirstShape(const Binding& state, bool grows) const {
    const Shape& shape = state.type.shape();
    const std::vector<std::string>& names = state.As<ParameterNode>()->size_names;
    const bool has_one_open = std::ranges::count(shape, kOpenSize) == (grows ? 2 : 1);
    std::vector<runtime::VmTypicalSize> axes;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      std::optional<runtime::VmTypicalSize> like;
      if (shape[axis] == kOpenSize && (axis > 0 || !grows)) {
        if (!names.empty()) like = FindOpenAxis(names[axis]);
        if (!like && has_one_open) like = FindOpenAxis(std::nullopt);
      }
      axes.push_back(
          like.value_or(runtime::VmTypicalSize{-1, 0, std::max<int64_t>(shape[axis], 0)}));
    }
    return axes;
  }

  Function old_;
  std::vector<StatePair> pairs_;
  std::vector<std::string> names_;
  std::vector<ValueId> results_;
  Function new_;
  int input_count_ = 0;  // That are no state.
  ValueId first_starts_ = -1;
  // By old value.
  std::vector<ValueId> copies_;
  std::map<ValueId, int> turned_;  // The growing axis, if the copy is turned.
  std::map<ValueId, ValueId> first_added_;
  std::set<ValueId> checked_starts_;
  std::optional<std::set<ValueId>> readers_of_gaps_;
  std::map<Field, int> turned_fields_;
};

}  // namespace

absl::StatusOr<StatefulModule> KeepState(Module module, const StateOptions& options) {
  HONE_ASSIGN_OR_RETURN(std::vector<StatePair> pairs, MatchStatePairs(module.main(), options));
  if (pairs.empty()) return StatefulModule{std::move(module), {}};
  StateWriter writer(module.main(), std::move(pairs));
  module.main() = writer.Write();
  HONE_ASSIGN_OR_RETURN(module, InferTypes(module, ops::CheckCall));
  return StatefulModule{EliminateDeadCode(std::move(module)),
                        writer.Describe(options.context_length)};
}

}  // namespace hone::language
